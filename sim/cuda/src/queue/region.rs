//! The bytes that one side of a copy or fill covers.

use std::ops::Range;

/// Rows of equal width, in slices. Rows do not overlap, and come in order of address.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub start: u64,
    /// Bytes in a row, rows in a slice, and slices. None is 0.
    pub extent: [u64; 3],
    /// The distances between rows and between slices.
    pub pitches: [u64; 2],
}

impl Region {
    pub fn contiguous(start: u64, size: u64) -> Self {
        Self {
            start,
            extent: [size, 1, 1],
            pitches: [size; 2],
        }
    }

    /// The distance from its first byte to past its last.
    pub fn span(&self) -> u64 {
        let [width, rows, slices] = self.extent;
        let last_row = (rows - 1)
            .saturating_mul(self.pitches[0])
            .saturating_add((slices - 1).saturating_mul(self.pitches[1]));
        last_row.saturating_add(width)
    }

    pub fn rows(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let Self {
            start,
            extent: [width, rows, slices],
            pitches,
        } = *self;
        let starts = (0..slices).flat_map(move |slice| {
            (0..rows).map(move |row| start + slice * pitches[1] + row * pitches[0])
        });
        starts.map(move |start| start..start + width)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        if self.start >= other.start + other.span() || other.start >= self.start + self.span() {
            return false;
        }
        let mut others = other.rows().peekable();
        self.rows().any(|row| {
            while others.next_if(|other| other.end <= row.start).is_some() {}
            others.peek().is_some_and(|other| other.start < row.end)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use omptarget_sim_core::Rng;

    #[test]
    fn overlap_agrees_with_comparing_bytes() {
        let mut rng = Rng::new(1);
        let mut region = || {
            let mut up_to = |bound| 1 + rng.below(bound) as u64;
            let extent = [up_to(3), up_to(3), up_to(3)];
            let pitch = extent[0] + up_to(6) - 1;
            Region {
                start: up_to(40),
                extent,
                pitches: [pitch, pitch * (extent[1] + up_to(3) - 1)],
            }
        };
        for _ in 0..5000 {
            let (a, b) = (region(), region());
            let shared = a
                .rows()
                .flatten()
                .any(|byte| b.rows().any(|row| row.contains(&byte)));
            assert_eq!(a.overlaps(&b), shared, "{a:?} {b:?}");
        }
    }
}

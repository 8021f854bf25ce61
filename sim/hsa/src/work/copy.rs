//! Copies of up to three dimensions.

use omptarget_sim_core::memory::{Allocation, Memory};

use crate::status::{Result, Status};

#[derive(Clone, Copy)]
pub struct Side {
    pub address: u64,
    /// Bytes from one row to the next, and from one slice to the next.
    pub strides: [u64; 2],
}

pub struct Copy {
    pub to: Side,
    pub from: Side,
    /// Bytes in a row, rows in a slice, and slices. None is zero.
    pub extent: [u64; 3],
}

impl Copy {
    pub fn linear(to: u64, from: u64, size: u64) -> Self {
        let side = |address| Side {
            address,
            strides: [0; 2],
        };
        Self {
            to: side(to),
            from: side(from),
            extent: [size, 1, 1],
        }
    }

    /// Bytes from a side's first to its last.
    fn span(&self, side: Side) -> u64 {
        let [width, rows, slices] = self.extent;
        let before_last_row = side.strides[0]
            .saturating_mul(rows - 1)
            .saturating_add(side.strides[1].saturating_mul(slices - 1));
        before_last_row.saturating_add(width)
    }

    fn allocation<'a>(&self, side: Side, memory: &'a Memory) -> Result<&'a Allocation> {
        let unknown =
            !memory.is_device_address(side.address) && memory.find(side.address).is_none();
        if unknown {
            let reason = format!(
                "{:#x} is not from a pool; other host memory needs the address that hsa_amd_memory_lock gives",
                side.address
            );
            return Err(Status::InvalidArgument.because(reason));
        }
        memory
            .locate(side.address, self.span(side))
            .map_err(|reason| Status::InvalidArgument.because(reason))?;
        Ok(memory.find(side.address).expect("just located"))
    }

    /// Checks that each of `gpus` reaches both sides, and that they do not overlap.
    pub fn check(&self, memory: &Memory, gpus: impl Iterator<Item = usize>) -> Result {
        let sides = [
            self.allocation(self.to, memory)?,
            self.allocation(self.from, memory)?,
        ];
        for gpu in gpus {
            if let Some(closed) = sides
                .iter()
                .find(|side| side.reachable_from >> gpu & 1 == 0)
            {
                return Err(Status::InvalidArgument
                    .because(format!("GPU {gpu} has no access to {}", closed.title())));
            }
        }
        let overlaps = self.extent[1..] == [1, 1]
            && self.to.address.abs_diff(self.from.address) < self.extent[0];
        Status::InvalidArgument.unless(!overlaps, "the source and the destination overlap")
    }

    /// Returns the owner of the source.
    pub fn perform(&self, memory: &Memory) -> Result<usize> {
        let (target, source) = (
            self.allocation(self.to, memory)?,
            self.allocation(self.from, memory)?,
        );
        let [width, rows, slices] = self.extent;
        for slice in 0..slices {
            for row in 0..rows {
                let start =
                    |side: Side| side.address + row * side.strides[0] + slice * side.strides[1];
                // SAFETY: each row lies within its side's span, which lies within the allocation.
                unsafe {
                    std::ptr::copy(
                        source.host(start(self.from)),
                        target.host(start(self.to)),
                        width as usize,
                    )
                };
            }
        }
        Ok(source.device())
    }
}

//! Which constructs were in progress at the same time, and so have no order.
//!
//! That is decided by the clock: a construct that began before another had ended cannot have waited
//! for it. [`crate::tasks`] sees to it that those without an order do overlap.

use std::ops::Range;

use omptarget_findings::hooks::{ConstructId, Operation, Site};
use omptarget_findings::runtime::{Directive, Item, Stream};
use rustc_hash::FxHashMap;

use crate::moves::Suspects;
use crate::places::Place;

pub struct Construct {
    pub directive: Directive,
    pub place: Place,
    pub is_nowait: bool,
    /// By host address, until it has ended.
    pub items: Vec<Item>,
    /// Its kernel's number among all launches.
    pub launch: u64,
    /// Its kernel may be ordered against another by them.
    pub uses_atomics: bool,
    pub suspects: Suspects,
    began: u64,
    ended: u64,
}

impl Construct {
    /// The items that start in the host's range.
    pub fn items_in(&self, host: Range<usize>) -> &[Item] {
        let [first, end] = [host.start, host.end]
            .map(|bound| self.items.partition_point(|item| item.host < bound));
        &self.items[first..end]
    }
}

/// A range of device memory that a construct copies.
pub struct CopiedRange {
    pub construct: ConstructId,
    pub range: Range<usize>,
    pub is_written: bool,
}

#[derive(Default)]
pub struct Constructs {
    /// An id is a position here, from 1.
    all: Vec<Construct>,
    in_progress: FxHashMap<Stream, ConstructId>,
    clock: u64,
    pub launches: u64,
    /// Those of the constructs that may overlap one in progress.
    copies: Vec<CopiedRange>,
}

impl Constructs {
    pub fn begin(
        &mut self,
        stream: Stream,
        directive: Directive,
        is_nowait: bool,
        place: Place,
        mut items: Vec<Item>,
    ) -> ConstructId {
        items.sort_by_key(|item| item.host);
        self.clock += 1;
        let (began, ended) = (self.clock, u64::MAX);
        self.all.push(Construct {
            directive,
            place,
            is_nowait,
            items,
            launch: 0,
            uses_atomics: false,
            suspects: Suspects::default(),
            began,
            ended,
        });
        let id = ConstructId(self.all.len() as u32);
        self.in_progress.insert(stream, id);
        id
    }

    pub fn end(&mut self, stream: Stream) {
        let Some(id) = self.in_progress.remove(&stream) else {
            return;
        };
        self.clock += 1;
        let construct = &mut self.all[id.0 as usize - 1];
        (construct.ended, construct.items) = (self.clock, Vec::new());
        if self.in_progress.is_empty() {
            self.copies.clear();
        }
        // Nothing refers to the host device's, of which there can be very many.
        if stream.is_on_host && id.0 as usize == self.all.len() {
            self.all.pop();
        }
    }

    /// Zero in a routine.
    pub fn of(&self, stream: Stream) -> ConstructId {
        self.in_progress.get(&stream).copied().unwrap_or_default()
    }

    pub fn get(&self, id: ConstructId) -> Option<&Construct> {
        self.all.get((id.0 as usize).checked_sub(1)?)
    }

    pub fn get_mut(&mut self, id: ConstructId) -> Option<&mut Construct> {
        self.all.get_mut((id.0 as usize).checked_sub(1)?)
    }

    pub fn place(&self, id: ConstructId) -> Place {
        self.get(id)
            .map_or(Place::Unknown, |construct| construct.place)
    }

    pub fn is_in_progress(&self, id: ConstructId) -> bool {
        self.get(id)
            .is_some_and(|construct| construct.ended == u64::MAX)
    }

    /// Whether `other`, which has begun, overlaps the construct in progress.
    pub fn overlap(&self, own: ConstructId, other: ConstructId) -> bool {
        own != other
            && (self.get(own).zip(self.get(other)))
                .is_some_and(|(own, other)| other.ended > own.began)
    }

    /// Whether any construct overlaps this one, which is in progress.
    pub fn has_company(&self, id: ConstructId) -> bool {
        self.in_progress.len() > 1 || self.get(id).is_some_and(|own| self.clock > own.began)
    }

    pub fn note_copy(&mut self, copy: CopiedRange) {
        self.copies.push(copy);
    }

    /// A copy that overlaps the construct in time, and conflicts with its access to the range.
    pub fn conflicting_copy(
        &self,
        own: ConstructId,
        range: &Range<usize>,
        is_write: bool,
    ) -> Option<&CopiedRange> {
        self.copies.iter().find(|copy| {
            (is_write || copy.is_written)
                && copy.range.start < range.end
                && range.start < copy.range.end
                && self.overlap(own, copy.construct)
        })
    }
}

/// An access of a simulated kernel to some bytes of one word.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Touch {
    pub construct: ConstructId,
    pub site: Site,
    /// A bit for each.
    pub bytes: u8,
    pub is_atomic: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Word {
    pub write: Touch,
    /// Since the write.
    pub read: Touch,
}

/// The latest accesses of simulated kernels to each word of a variable.
#[derive(Default)]
pub struct Touches(Vec<Word>);

pub fn writes(operation: Operation) -> bool {
    !matches!(operation, Operation::Read | Operation::AtomicRead)
}

pub fn reads(operation: Operation) -> bool {
    !matches!(operation, Operation::Write | Operation::AtomicWrite)
}

impl Touches {
    /// Each word that the range overlaps, with its offset and the bits of the range's bytes.
    pub fn words(
        &mut self,
        range: Range<usize>,
        variable_bytes: usize,
    ) -> impl Iterator<Item = (usize, u8, &mut Word)> {
        self.0.resize(variable_bytes.div_ceil(4), Word::default());
        let words = self.0[range.start / 4..range.end.div_ceil(4)].iter_mut();
        words
            .zip((range.start / 4 * 4..).step_by(4))
            .map(move |(word, offset)| {
                let (first, end) = (
                    range.start.saturating_sub(offset),
                    (range.end - offset).min(4),
                );
                (offset, (1 << end) - (1 << first), word)
            })
    }

    pub fn at(&self, offset: usize) -> Option<Word> {
        self.0.get(offset / 4).copied()
    }

    /// The indices of the words that the construct was the last to write.
    pub fn written_by(&self, construct: ConstructId) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&index| self.0[index].write.construct == construct)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

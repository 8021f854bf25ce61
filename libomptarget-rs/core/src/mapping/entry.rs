//! One mapping, and the states that it goes through.
//!
//! | State | Indexed | Its ticket | A construct that meets it |
//! |---|---|---|---|
//! | being filled or attached | yes | planned | waits until the copies are queued |
//! | the same, on a GPU | yes | queued | has its stream wait for them |
//! | ready | yes | none, or finished | goes on |
//! | being copied back, with no count left | yes | planned | waits, and then finds it gone |
//! | unmapped, and kept by pins | no | | cannot |

use std::num::NonZeroU64;

use omptarget_plugin_api::DeviceAddress;

use crate::memory::{Block, Pack};
use crate::source::Name;

/// Stands for transfers that some construct has in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub NonZeroU64);

/// How far a ticket's transfers are. None of them ever waits for a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Planned,
    /// An event on the device marks their end.
    Queued,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Counted,
    /// Counted, and made only to hold an attached pointer.
    Pointer,
    /// A `declare target` variable. Its count is infinite.
    Global,
    /// From `omp_target_associate_ptr`. Its count is infinite.
    Associated,
}

/// What a construct on present data needs, in one cache line.
#[repr(align(64))]
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub begin: usize,
    pub end: usize,
    pub device: DeviceAddress,
    pub pending: Option<Ticket>,
    pub pack: Pack,
    pub dynamic_count: u32,
    pub hold_count: u32,
    /// Unfinished work that needs the storage, whatever becomes of the counts.
    pub pins: u32,
    /// Its place in the list of the plan that touched it last.
    pub touch: u32,
    pub kind: Kind,
    /// False once it is unmapped.
    pub is_indexed: bool,
    pub has_attachments: bool,
    /// A construct other than the one that made it has used it.
    pub is_met: bool,
    /// The program knows its address on the device.
    pub is_revealed: bool,
}

/// The rest of an entry.
#[derive(Clone, Copy, Debug)]
pub struct Details {
    /// Pointers between this and the range match the entry too (OpenMP 5.2, 5.8.6).
    pub base: usize,
    pub name: Name,
    /// [`Block::NONE`] for storage that is not the table's to release.
    pub block: Block,
}

impl Details {
    /// Of storage that is someone else's.
    pub fn new(base: usize, name: Name) -> Self {
        Self {
            base,
            name,
            block: Block::NONE,
        }
    }
}

impl Entry {
    /// With no references.
    pub fn new(kind: Kind, begin: usize, end: usize, device: DeviceAddress) -> Self {
        Self {
            begin,
            end,
            device,
            pending: None,
            pack: Pack::alone(device),
            dynamic_count: 0,
            hold_count: 0,
            pins: 0,
            touch: 0,
            kind,
            is_indexed: true,
            has_attachments: false,
            is_met: false,
            is_revealed: false,
        }
    }

    pub fn is_counted(&self) -> bool {
        matches!(self.kind, Kind::Counted | Kind::Pointer)
    }

    /// Whether the device uses the host's own storage, so that there is nothing to copy.
    pub fn is_shared(&self) -> bool {
        self.device.0 == self.begin
    }

    /// Added to a host address, it gives the device's.
    pub fn offset(&self) -> usize {
        self.device.0.wrapping_sub(self.begin)
    }

    pub fn describe(&self, name: Name) -> Mapping {
        Mapping {
            host: self.begin,
            device: self.device,
            bytes: self.end - self.begin,
            name,
            dynamic_count: self.is_counted().then_some(self.dynamic_count),
            hold_count: self.hold_count,
        }
    }
}

/// What the rest of the runtime gets to see of an entry, or of a private copy.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub host: usize,
    pub device: DeviceAddress,
    pub bytes: usize,
    pub name: Name,
    /// `None` is infinite.
    pub dynamic_count: Option<u32>,
    pub hold_count: u32,
}

/// A device pointer that the runtime has set, and that copies must leave alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub value: DeviceAddress,
    /// More than a pointer's size for a Fortran descriptor.
    pub bytes: usize,
}

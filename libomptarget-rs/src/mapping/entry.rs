//! One mapping, and the states that it goes through.
//!
//! | State | Indexed | `pending` | Meaning |
//! |---|---|---|---|
//! | filling | yes | unfinished | its first copies or an attachment are in flight |
//! | ready | yes | none, or finished | |
//! | draining | yes | unfinished | the count is zero and the copy back is in flight |
//! | unmapped | no | | only pins keep its storage |
//!
//! A construct that finds an unfinished ticket waits for it before it changes anything. A
//! draining entry leaves the index before its ticket finishes, so nobody ever revives one.

use std::num::NonZeroU64;

use omptarget_plugin_api::DeviceAddress;

use crate::memory::Block;
use crate::source::Name;
use crate::sync::{SHARDS, ShardSet};

/// Stands for transfers that some thread has in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub NonZeroU64);

/// An entry's home shard, whose lock guards it, and its slot there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EntryId(u32);

impl EntryId {
    #[inline]
    pub fn new(home: usize, slot: usize) -> Self {
        Self(u32::try_from(slot * SHARDS + home).expect("memory runs out before ids do"))
    }

    #[inline]
    pub fn home(self) -> usize {
        self.0 as usize % SHARDS
    }

    #[inline]
    pub fn slot(self) -> usize {
        self.0 as usize / SHARDS
    }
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

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub begin: usize,
    pub end: usize,
    /// Pointers between this and the range match the entry too (OpenMP 5.2, 5.8.6).
    pub base: usize,
    pub device: DeviceAddress,
    pub name: Name,
    pub pending: Option<Ticket>,
    /// The storage that it owns, if any: a block for itself, or for all entries packed with it.
    pub block: Block,
    /// The entry that owns the storage.
    pub owner: EntryId,
    /// The entries, this one included, that still use the storage that it owns.
    pub tenants: u32,
    pub dynamic_count: u32,
    pub hold_count: u32,
    /// Unfinished work that needs the storage, whatever becomes of the counts.
    pub pins: u32,
    /// Its place in the list of the plan that touched it last.
    pub touch: u32,
    /// The shards that index it; none once it is unmapped.
    pub shards: ShardSet,
    pub kind: Kind,
    pub has_attachments: bool,
}

impl Entry {
    #[inline]
    pub fn new(begin: usize, end: usize, device: DeviceAddress, kind: Kind, name: Name) -> Self {
        Self {
            begin,
            end,
            base: begin,
            device,
            name,
            pending: None,
            block: Block::NONE,
            owner: EntryId::default(),
            tenants: 0,
            dynamic_count: 0,
            hold_count: 0,
            pins: 0,
            touch: 0,
            shards: ShardSet::NONE,
            kind,
            has_attachments: false,
        }
    }

    #[inline]
    pub fn is_indexed(&self) -> bool {
        self.shards != ShardSet::NONE
    }

    #[inline]
    pub fn is_counted(&self) -> bool {
        matches!(self.kind, Kind::Counted | Kind::Pointer)
    }

    /// Whether the device uses the host's own storage, so that there is nothing to copy.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.device.0 == self.begin
    }

    /// Where `host` is, or would be, on the device.
    #[inline]
    pub fn translate(&self, host: usize) -> DeviceAddress {
        self.device + host.wrapping_sub(self.begin)
    }

    pub fn describe(&self) -> Mapping {
        Mapping {
            host: self.begin,
            device: self.device,
            bytes: self.end - self.begin,
            name: self.name,
            dynamic_count: self.is_counted().then_some(self.dynamic_count),
            hold_count: self.hold_count,
        }
    }
}

/// What observers get to see of an entry.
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

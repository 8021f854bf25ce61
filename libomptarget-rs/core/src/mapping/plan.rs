//! A plan: one construct's items, what it does to the table, and the work that this calls for.

use omptarget_plugin_api::DeviceAddress;

use super::entry::{Kind, Mapping, Progress, Ticket};
use super::item::{MapFlags, MapItem, SharedVariable, StridedItem};
use super::table::{EntryId, Table};
use crate::error::{Cause, Error};
use crate::memory::{Block, Claim, Heap, Pack};
use crate::source::Name;
use crate::strided::Strided;
use crate::sync::SpinLock;

/// How a device wants its data placed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// Maps use the host's own storage, unless they say `close`.
    pub shares_memory: bool,
    /// Kernels can use ordinary host addresses.
    pub reaches_host_memory: bool,
    /// Unused bytes around each item, for drivers that check accesses.
    pub red_zone: usize,
    /// Attach pointers even where both sides were mapped before.
    pub always_attaches: bool,
}

/// What the planner knows beside the table.
pub struct Context<'a> {
    pub policy: Policy,
    /// The ticket that will stand for this plan's transfers.
    pub ticket: Ticket,
    pub progress: &'a dyn Fn(Ticket) -> Progress,
    pub heap: &'a SpinLock<Heap>,
}

/// Why a step changed nothing. Unless it failed, it is to be tried again.
#[derive(Debug)]
pub enum Blocked {
    /// Once this ticket is no longer merely planned.
    Waiting(Ticket),
    /// Once another image's kernels have let go of a shared variable.
    VariableInUse,
    /// Once the plan's claims are placed.
    NeedsMemory,
    Failed(Error),
}

impl From<Cause> for Blocked {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self::Failed(cause.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// Host memory at this address; the destination, when copying from the device.
    Host(usize),
    /// A pointer's new value.
    Pointer(DeviceAddress),
}

/// Bytes to move. Where pointers overlap other segments, the later one counts.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub device: DeviceAddress,
    pub bytes: usize,
    pub source: Source,
    pub pack: Pack,
    /// The pack is new, so a transfer may overwrite what lies between its segments.
    pub pack_is_new: bool,
    /// The host's bytes may be read-only: constants are mapped `tofrom` too, unless a clause says
    /// otherwise.
    pub may_be_constant: bool,
    pub name: Name,
}

/// An item that the kernel uses in pinned host memory, outside the table.
#[derive(Clone, Copy)]
pub struct InPlace {
    pub host: usize,
    /// Into that memory.
    pub offset: usize,
    pub bytes: usize,
}

bitflags::bitflags! {
    /// What a construct does to one entry. However many of its items lie in the entry, each count
    /// changes once (OpenMP 5.2, 5.8.3), which makes the order of clauses irrelevant.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Effects: u32 {
        const DYNAMIC = 1;
        const HOLD = 1 << 1;
        const DELETE_DYNAMIC = 1 << 2;
        const DELETE_HOLD = 1 << 3;
        const CREATED = 1 << 4;
        const PINNED = 1 << 5;
        /// This construct takes the counts to zero.
        const LAST = 1 << 6;
        /// A copy back needs it.
        const DRAINING = 1 << 7;
    }
}

impl Effects {
    /// Which count of its entry an item changes.
    pub fn of(item: &MapItem, kind: Kind) -> Self {
        let is_foreign_pointer = item.has(MapFlags::POINTER) && kind != Kind::Pointer;
        if item.has(MapFlags::LOOKUP) || item.is_pointer() || is_foreign_pointer {
            Self::empty()
        } else if item.has(MapFlags::HOLD) {
            Self::HOLD
        } else {
            Self::DYNAMIC
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub id: EntryId,
    pub effects: Effects,
}

/// The entries that a construct concerns, each once.
#[derive(Clone, Default)]
pub(super) struct Touched {
    pub list: Vec<Touch>,
    pub holds: Holding,
}

impl Touched {
    #[inline]
    pub fn add(&mut self, table: &mut Table, id: EntryId) -> Resolved {
        let entry = &mut table[id];
        // `entry.touch` is stale unless our list confirms it, so it never has to be cleared.
        if self
            .list
            .get(entry.touch as usize)
            .is_none_or(|touch| touch.id != id)
        {
            (entry.touch, entry.is_met) = (self.list.len() as u32, true);
            self.list.push(Touch {
                id,
                effects: Effects::empty(),
            });
        }
        Resolved {
            touch: Some(entry.touch),
            offset: entry.offset(),
        }
    }

    /// Keeps an entry's storage until the construct has ended.
    #[inline]
    pub fn pin(&mut self, table: &mut Table, place: u32) {
        let touch = &mut self.list[place as usize];
        if !touch.effects.contains(Effects::PINNED) {
            touch.effects |= Effects::PINNED;
            table[touch.id].pins += 1;
        }
        self.holds = self.holds.max(Holding::Pins);
    }
}

/// What became of one item.
#[derive(Clone, Copy, Default)]
pub(super) struct Resolved {
    /// Its entry's place in `Plan::touched`.
    pub touch: Option<u32>,
    /// Added to a host address, it gives the device's. Zero for an item that is not mapped.
    pub offset: usize,
}

/// A range that gets storage: the union of overlapping absent items, or one private item.
#[derive(Clone, Copy)]
pub(super) struct NewRange {
    pub begin: usize,
    pub end: usize,
    pub base: usize,
    /// The item that names it.
    pub item: u32,
    /// `PRIVATE`, `CLOSE` and `POINTER`, as far as they hold for the range.
    pub flags: MapFlags,
    /// Its place in `Plan::claims`; none if it shares the host's storage.
    pub claim: Option<u32>,
}

/// It is reused, to keep its capacity.
#[derive(Default)]
pub struct Plan {
    pub items: Vec<MapItem>,
    pub strided_items: Vec<StridedItem>,
    /// Those that have to be in the storage of the kernel's image.
    pub variables: Vec<SharedVariable>,
    pub in_place: Vec<InPlace>,

    /// Other constructs' transfers, which the latest step's work has to follow.
    pub follows: Vec<Ticket>,
    /// Copies within the device, which come first.
    pub moves: Vec<(Strided, Name)>,
    pub segments: Vec<Segment>,
    /// Strided sections that go as a whole.
    pub sections: Vec<(Strided, Name)>,
    /// Whether entries carry the context's ticket, which the executor then has to finish.
    pub uses_ticket: bool,
    /// The storage of the new ranges.
    pub claims: Vec<Claim>,
    /// The mappings and private copies that are gone.
    pub removed: Vec<Mapping>,
    /// Storage that nothing refers to any more.
    pub released: Vec<Block>,

    /// Each item's entry, as far as the look-ups have found it.
    pub(super) found: Vec<Option<EntryId>>,
    /// The same for what each pointer item points at.
    pub(super) pointees: Vec<Option<EntryId>>,
    pub(super) resolved: Vec<Resolved>,
    pub(super) touched: Touched,
    /// The mapped ones, disjoint and ascending, and then the private ones.
    pub(super) ranges: Vec<NewRange>,
    pub(super) first_private: usize,
}

/// What a construct has in the table, which a forked child may have to take back.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holding {
    #[default]
    Nothing,
    Pins,
    /// Pins, and references that are to outlast the construct.
    Data,
    /// Pins, and references that it will release.
    Region,
}

impl Plan {
    /// Makes it ready for another construct.
    pub fn clear(&mut self) {
        self.items.clear();
        self.strided_items.clear();
        self.variables.clear();
        self.in_place.clear();
        self.claims.clear();
    }

    /// A construct that maps nothing has no need of the table. For one, this stands for the entry
    /// step, and returns true.
    pub fn skip_if_empty(&mut self) -> bool {
        let is_empty = self.items.is_empty() && self.variables.is_empty();
        if is_empty {
            self.begin_step();
        }
        is_empty
    }

    /// Forgets the latest step's results.
    pub(super) fn begin_step(&mut self) {
        self.follows.clear();
        self.moves.clear();
        self.segments.clear();
        self.sections.clear();
        self.found.clear();
        self.pointees.clear();
        self.resolved.clear();
        self.touched.list.clear();
        self.ranges.clear();
        self.first_private = 0;
    }

    /// Makes other constructs wait for this one's transfers before they use the entry.
    pub(super) fn put_ticket_on(&mut self, table: &mut Table, id: EntryId, ticket: Ticket) {
        table[id].pending = Some(ticket);
        self.uses_ticket = true;
    }

    /// Drops an unmapped entry unless it is pinned.
    #[inline(always)]
    pub(super) fn remove_if_unused(&mut self, table: &mut Table, id: EntryId) {
        if table[id].pins > 0 {
            return;
        }
        let block = table.details(id).block;
        if block != Block::NONE {
            self.removed.push(table.describe(id));
            self.released.push(block);
        }
        table.remove(id);
    }

    /// Gives up storage that was claimed for an entry step which did not take place.
    pub fn release_claims(&mut self) {
        let placed = self.claims.drain(..).filter(Claim::is_placed);
        self.released.extend(placed.map(|claim| claim.block));
    }

    /// Whether a step has left anything for [`finish`](super::finish) to do.
    pub fn is_open(&self) -> bool {
        self.touched.holds != Holding::Nothing
    }

    /// The device's counterpart of the item's base, or the base itself if it is not mapped.
    pub fn translated_base(&self, item: usize) -> DeviceAddress {
        DeviceAddress(self.items[item].base) + self.resolved[item].offset
    }

    pub fn is_mapped(&self, item: usize) -> bool {
        self.resolved[item].touch.is_some()
    }

    /// Whether the entry step found the item mapped already.
    pub fn was_present(&self, item: usize) -> bool {
        let touch = self.resolved[item]
            .touch
            .map(|touch| self.touched.list[touch as usize]);
        touch.is_some_and(|touch| !touch.effects.contains(Effects::CREATED))
    }

    /// After a region's entry step: whether its exit will copy back, unless other threads interfere.
    pub fn expects_copy_back(&self) -> bool {
        (self.items.iter().enumerate()).any(|(index, item)| {
            let is_due = item.has(MapFlags::ALWAYS) || !self.was_present(index);
            item.has(MapFlags::FROM) && item.is_mapped() && item.bytes > 0 && is_due
        })
    }

    /// The kernel's arguments that reach it as the host has them: values, and unmapped pointers.
    pub fn untranslated_arguments(&self) -> impl Iterator<Item = &MapItem> {
        (self.items.iter().zip(&self.resolved))
            .filter(|(item, resolved)| item.has(MapFlags::ARGUMENT) && resolved.offset == 0)
            .map(|(item, _)| item)
    }

    /// The kernel's arguments.
    pub fn arguments(&self) -> impl Iterator<Item = u64> {
        (self.items.iter().zip(&self.resolved))
            .filter(|(item, _)| item.has(MapFlags::ARGUMENT))
            .map(|(item, resolved)| item.base.wrapping_add(resolved.offset) as u64)
    }

    /// The storage that the latest entry step created, private copies included.
    pub fn created(&self) -> impl Iterator<Item = Mapping> {
        self.ranges.iter().filter_map(|range| self.describe(range))
    }

    /// The same without the private copies.
    pub fn created_mappings(&self) -> impl Iterator<Item = Mapping> {
        self.ranges[..self.first_private]
            .iter()
            .filter_map(|range| self.describe(range))
    }

    /// An item that needs the first claim which has no storage.
    pub fn unserved_item(&self) -> Option<&MapItem> {
        let claim = self.claims.iter().position(|claim| !claim.is_placed())?;
        let range = self
            .ranges
            .iter()
            .find(|range| range.claim == Some(claim as u32))?;
        self.items.get(range.item as usize)
    }

    pub(super) fn claim_of(&self, range: &NewRange) -> Option<Claim> {
        Some(self.claims[range.claim? as usize])
    }

    pub(super) fn describe(&self, range: &NewRange) -> Option<Mapping> {
        Some(Mapping {
            host: range.begin,
            device: self.claim_of(range)?.address,
            bytes: range.end - range.begin,
            name: self.items[range.item as usize].name,
            dynamic_count: Some(1),
            hold_count: 0,
        })
    }
}

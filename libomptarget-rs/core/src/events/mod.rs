//! The one stream of events. With nobody listening, each hook costs one branch.
//!
//! A construct yields `Began`, then what it maps, copies, launches and removes, then `Ended`. A
//! routine yields the events of its work alone. Listeners are called on the thread that does the
//! work, which holds no lock but its lane's, and which for `nowait` work may change on the way.

mod clock;

use std::cell::Cell;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use omptarget_plugin_api::{DeviceAddress, Direction};

pub use clock::now;

use crate::geometry::Geometry;
use crate::identity::Identity;
use crate::mapping::{MapItem, Mapping, Plan, Table};
use crate::source::{KernelName, Location, Name};
use crate::strided::Strided;
use crate::sync::SpinLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstructKind {
    Target,
    EnterData,
    ExitData,
    Update,
}

impl fmt::Display for ConstructKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Target => "target",
            Self::EnterData => "target enter data",
            Self::ExitData => "target exit data",
            Self::Update => "target update",
        })
    }
}

#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u64,
    pub end: u64,
}

pub enum Event<'a> {
    /// The items are not yet looked up.
    Began(ConstructKind),
    /// The items have been looked up, so [`Origin::lookups`] is valid.
    Resolved,
    /// `target update` skips this item, which is not mapped.
    Skipped(&'a MapItem),
    Created(Mapping),
    Removed(Mapping),
    /// By `omp_target_alloc`, with the size.
    Allocated(DeviceAddress, usize),
    Freed(DeviceAddress, usize),
    /// By `omp_target_memset`, with the size.
    Filled(DeviceAddress, usize),
    /// By `omp_target_associate_ptr`: the host's address, the device's, and the size.
    Associated(usize, DeviceAddress, usize),
    Disassociated(usize),
    /// The program has asked where this host address is mapped, and may tell a library.
    Revealed(usize),
    /// This and the next only with [`Needs::QUEUING`].
    Queuing(&'a Operation),
    Queued(&'a Operation),
    /// Only with [`Needs::TIMES`].
    Finished(&'a Operation, Interval),
    /// The host has waited for another library's work in an interop stream.
    AwaitedInterop(Interval),
    /// The host cannot see this construct's work, so with no listener it could have run ahead.
    /// Only with [`Needs::VISIBILITY`].
    Unseen,
    Ended(ConstructKind),
}

/// Work for a device's stream.
pub struct Operation {
    pub work: Work,
    /// OMPT's name for it.
    pub id: Cell<u64>,
}

pub enum Work {
    Copy(Movement),
    Launch {
        kernel: KernelName,
        requested_teams: u32,
        geometry: Geometry,
    },
}

pub struct Movement {
    pub direction: Direction,
    pub destination: usize,
    pub source: usize,
    pub bytes: usize,
    pub name: Name,
    pub reason: Reason,
    pub is_contiguous: bool,
    /// Of the bytes, with [`Needs::DIGESTS`], by the time that the copy has finished.
    pub digest: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Clause,
    /// The bytes are a pointer's value on the device.
    Attachment,
    Routine,
    /// A routine, whose source is on the device with this number.
    Peer(i32),
    /// The program queued it in a stream of its own.
    Program,
    /// A variable that several images define goes to the one whose kernel is next.
    SharedVariable,
}

impl Movement {
    pub(crate) fn of(direction: Direction, copy: &Strided, name: Name, reason: Reason) -> Self {
        Self {
            direction,
            destination: copy.destination,
            source: copy.source,
            bytes: copy.bytes(),
            name,
            reason,
            is_contiguous: copy.run_bytes == copy.bytes(),
            digest: None,
        }
    }

    /// The addresses on the host and on the device.
    pub fn sides(&self) -> (usize, usize) {
        match self.direction {
            Direction::FromDevice => (self.destination, self.source),
            _ => (self.source, self.destination),
        }
    }
}

/// The best recent rates of large copies in one direction, in bytes a second. The faster way is used.
pub struct Trial {
    pub direction: Direction,
    pub driver: f64,
    pub staged: f64,
    /// That staged it.
    pub threads: usize,
}

/// What a stream is being used for.
pub(crate) struct Site {
    pub device: &'static Identity,
    pub table: &'static SpinLock<Table>,
    pub stream: usize,
    pub location: Location,
    pub construct: Option<ConstructKind>,
    pub kernel: KernelName,
    pub is_deferred: bool,
    notes: Notes,
}

impl Site {
    pub fn new(device: &'static Identity, table: &'static SpinLock<Table>, stream: usize) -> Self {
        Self {
            device,
            table,
            stream,
            location: Location::default(),
            construct: None,
            kernel: KernelName::default(),
            is_deferred: false,
            notes: Notes::default(),
        }
    }

    pub fn origin<'a>(&'a self, plan: &'a Plan) -> Origin<'a> {
        Origin { site: self, plan }
    }
}

/// Where an event happens.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    site: &'a Site,
    plan: &'a Plan,
}

/// What listeners remember of a construct. It stays at one address until the construct has ended.
#[derive(Default)]
pub struct Notes {
    pub began_at: Cell<u64>,
    pub last_heard_at: Cell<u64>,
    pub target_id: Cell<u64>,
    pub target_data: Cell<u64>,
    pub task_data: Cell<usize>,
    pub target_task_data: Cell<usize>,
    pub return_address: Cell<usize>,
}

/// What became of a list item.
pub struct Lookup<'a> {
    pub item: &'a MapItem,
    pub device: Option<DeviceAddress>,
    /// It was mapped before an entry step.
    pub was_present: bool,
}

impl<'a> Origin<'a> {
    #[inline]
    pub(crate) fn emit(self, event: &Event<'_>) {
        if is_observed() {
            std::hint::cold_path();
            listeners().for_each(|listener| listener.hear(self, event));
        }
    }

    pub fn device(self) -> &'static Identity {
        self.site.device
    }

    /// The number of the device's stream.
    pub fn stream(self) -> usize {
        self.site.stream
    }

    /// All of the device's.
    pub fn mappings(self) -> Vec<Mapping> {
        self.site.table.lock().mappings()
    }

    pub fn location(self) -> Location {
        self.site.location
    }

    /// `None` in a routine.
    pub fn construct(self) -> Option<ConstructKind> {
        self.site.construct
    }

    /// Whether the construct's own call has already returned.
    pub fn is_deferred(self) -> bool {
        self.site.is_deferred
    }

    pub fn notes(self) -> &'a Notes {
        &self.site.notes
    }

    pub fn items(self) -> &'a [MapItem] {
        &self.plan.items
    }

    /// The items that stand for storage, rather than for values or attachments.
    pub fn lookups(self) -> impl Iterator<Item = Lookup<'a>> {
        let plan = self.plan;
        let items = plan.items.iter().enumerate();
        items
            .filter(|(_, item)| item.is_mapped())
            .map(|(index, item)| Lookup {
                item,
                device: (plan.is_mapped(index))
                    .then(|| plan.translated_base(index) + item.begin.wrapping_sub(item.base)),
                was_present: plan.was_present(index),
            })
    }

    /// After an entry step is resolved: all that will be heard of as created.
    pub fn created(self) -> impl Iterator<Item = Mapping> {
        self.plan.created()
    }

    /// Whether this is the first of the mappings that are being heard of as removed.
    pub fn is_first_removed(self, mapping: &Mapping) -> bool {
        let first = self.plan.removed.first();
        first.is_none_or(|first| first.device == mapping.device)
    }

    /// The id of a `target` construct's region, and its kernel's name.
    pub fn kernel(self) -> (usize, &'a str) {
        (self.site.kernel.id, self.site.kernel.text)
    }
}

pub trait Listener: Sync {
    fn hear(&self, origin: Origin<'_>, event: &Event<'_>);

    /// The image of the module with this id is on the device.
    fn loaded(&self, _device: &Identity, _module: usize, _image: &[u8]) {}

    /// The module's library is going away, and its names and locations with it.
    fn unloaded(&self, _device: &Identity, _module: usize) {}

    fn tried(&self, _device: &Identity, _trial: &Trial) {}
}

bitflags::bitflags! {
    /// Work that is done only if some listener wants it.
    #[derive(Clone, Copy)]
    pub struct Needs: u32 {
        const EVENTS = 1;
        const TIMES = 1 << 1;
        const DIGESTS = 1 << 2;
        /// Each copy travels alone, in the order of the clauses, and one to the host has arrived
        /// when `Queued` is heard.
        const SEPARATE_COPIES = 1 << 3;
        const QUEUING = 1 << 4;
        const VISIBILITY = 1 << 5;
        /// A strided copy travels as one copy for each contiguous run.
        const CONTIGUOUS_COPIES = 1 << 6;
    }
}

static LISTENERS: [OnceLock<&'static dyn Listener>; 5] = [const { OnceLock::new() }; 5];
static LISTENER_COUNT: AtomicUsize = AtomicUsize::new(0);
static NEEDS: AtomicU32 = AtomicU32::new(0);

/// Each kind of listener subscribes once, for the life of the process.
pub fn subscribe(listener: &'static dyn Listener, needs: Needs) {
    let place = LISTENER_COUNT.fetch_add(1, Ordering::Relaxed);
    LISTENERS[place].get_or_init(|| listener);
    require(needs | Needs::EVENTS);
}

pub fn require(needs: Needs) {
    NEEDS.fetch_or(needs.bits(), Ordering::Relaxed);
}

#[inline]
pub(crate) fn is_observed() -> bool {
    NEEDS.load(Ordering::Relaxed) != 0
}

pub(crate) fn is_needed(need: Needs) -> bool {
    NEEDS.load(Ordering::Relaxed) & need.bits() != 0
}

pub(crate) fn listeners() -> impl Iterator<Item = &'static dyn Listener> {
    LISTENERS.iter().map_while(|place| place.get().copied())
}

//! Lanes: everything that one construct in progress needs for itself.
//!
//! A thread keeps coming back to the lane that it used last, so its stream, scratch space and
//! kernels stay warm and unshared. Lanes belong to the device rather than to threads, because
//! `nowait` work outlives its call and regions still run after thread-local storage has gone.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::OnceLock;

use crossbeam_utils::CachePadded;
use omptarget_plugin_api as plugin;

use crate::backlog::Mark;
use crate::events::{Origin, Site};
use crate::exit::this_thread;
use crate::geometry::{Geometry, LaunchRequest};
use crate::kernel::KernelCache;
use crate::mapping::{Plan, Policy, Progress, Ticket};
use crate::memory::Claim;
use crate::streams::{Beacon, Stream, Window};
use crate::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use crate::sync::{Guard, SpinLock};

/// More constructs than this at once on one device wait for each other.
pub const MAX_LANES: usize = 1024;

thread_local! {
    static LAST_USED: Cell<usize> = const { Cell::new(0) };
}

/// What is in flight.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// A region's large copies, which its launch has to wait for.
    Copies,
    Kernel,
    Transfers,
}

/// All that a launch needs beside the plan.
#[derive(Clone, Copy)]
pub struct Prepared {
    pub request: LaunchRequest,
    pub geometry: Geometry,
    pub environment: u64,
}

pub struct Lane {
    pub site: Site,
    pub plan: Plan,
    pub stream: Stream,
    /// How much of the device's backlog the stream follows.
    pub followed: Option<Mark>,
    pub arguments: Vec<u64>,
    /// During [`Stage::Copies`].
    pub prepared: Option<Prepared>,
    /// For the results of reductions. It is made at first use, if it can be.
    pub window: Option<Option<Window>>,
    pub kernels: KernelCache,
    /// The launch environment and records of teams reductions. Kernels leave its counters at zero,
    /// so it is set up only when it has to grow.
    pub reduction: Option<Claim>,
    /// The runtime's generation that `policy` and `kernels` hold for.
    pub generation: u64,
    pub policy: Policy,
    /// What a deferred construct is waiting for. Any thread may lock the lane and go on with it.
    pub stage: Option<Stage>,
}

impl Lane {
    pub fn origin(&self) -> Origin<'_> {
        self.site.origin(&self.plan)
    }

    /// The stream, and where its work comes from.
    pub fn stream(&mut self) -> (&mut Stream, Origin<'_>) {
        (&mut self.stream, self.site.origin(&self.plan))
    }
}

pub struct Slot {
    pub index: usize,
    pub beacon: CachePadded<Beacon>,
    /// How many of its deferred constructs have ended.
    pub ended_serial: AtomicU64,
    /// The thread that began its latest construct.
    thread: AtomicUsize,
    pub lane: CachePadded<SpinLock<Lane>>,
}

impl Slot {
    /// Stands for the lane's transfers until its beacon's round is finished.
    pub fn ticket(&self) -> Ticket {
        Ticket(
            NonZeroU64::MIN
                .saturating_add(self.beacon.round() * MAX_LANES as u64 + self.index as u64),
        )
    }

    pub fn is_this_threads(&self) -> bool {
        self.thread.load(Ordering::Relaxed) == this_thread()
    }

    #[inline]
    fn try_take(&self) -> Option<(&Self, Guard<'_, Lane>)> {
        let lane = self.lane.try_lock().filter(|lane| lane.stage.is_none())?;
        self.thread.store(this_thread(), Ordering::Relaxed);
        Some((self, lane))
    }
}

pub struct Lanes {
    /// Filled from the front.
    slots: Box<[OnceLock<Box<Slot>>; MAX_LANES]>,
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            slots: Box::new([const { OnceLock::new() }; MAX_LANES]),
        }
    }
}

impl Lanes {
    pub fn get(&self, index: usize) -> Option<&Slot> {
        self.slots[index % MAX_LANES].get().map(|slot| &**slot)
    }

    pub fn all(&self) -> impl Iterator<Item = &Slot> {
        (0..MAX_LANES).map_while(|index| self.get(index))
    }

    #[inline]
    pub fn take_usual(&self) -> Option<(&Slot, Guard<'_, Lane>)> {
        self.get(LAST_USED.get())?.try_take()
    }

    /// The first free lane, or a new one. `None` if there are too many.
    pub fn take_any(
        &self,
        stream: impl Fn() -> plugin::Result<Stream>,
        site: impl Fn(usize) -> Site,
    ) -> plugin::Result<Option<(&Slot, Guard<'_, Lane>)>> {
        for (index, cell) in self.slots.iter().enumerate() {
            if cell.get().is_none() {
                // Losing a race to fill the slot merely drops a stream.
                let _ = cell.set(new_slot(site(index), stream()?));
            }
            if let Some(taken) = cell.get().expect("filled above").try_take() {
                LAST_USED.set(index);
                return Ok(Some(taken));
            }
        }
        Ok(None)
    }

    pub fn issuer(&self, ticket: Ticket) -> &Slot {
        self.get(ticket.0.get() as usize - 1)
            .expect("tickets come from lanes")
    }

    pub fn progress(&self, ticket: Ticket) -> Progress {
        self.issuer(ticket)
            .beacon
            .progress((ticket.0.get() - 1) / MAX_LANES as u64)
    }
}

fn new_slot(site: Site, stream: Stream) -> Box<Slot> {
    let index = site.stream;
    let lane = Lane {
        site,
        plan: Plan::default(),
        stream,
        followed: None,
        arguments: Vec::new(),
        prepared: None,
        window: None,
        kernels: KernelCache::default(),
        reduction: None,
        generation: 0,
        policy: Policy::default(),
        stage: None,
    };
    Box::new(Slot {
        index,
        beacon: CachePadded::default(),
        ended_serial: AtomicU64::new(0),
        thread: AtomicUsize::new(0),
        lane: CachePadded::new(SpinLock::new(lane)),
    })
}

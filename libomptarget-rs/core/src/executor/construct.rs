//! A construct in progress, from taking its lane to its end.
//!
//! One that is deferred keeps its lane, but not the lane's lock. Whoever needs it finished, its own
//! task or a thread that wants its mappings, takes the lock and moves it on.

use std::mem;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering;

use omptarget_plugin_api::{self as plugin, DeviceAddress, Direction};

use super::launch::launch;
use super::{announce, storage, visibility};
use crate::backlog::Backlog;
use crate::device::{Device, Open};
use crate::error::{Cause, Error, Result, Variable};
use crate::events::{ConstructKind, Event, Reason, Site, is_observed};
use crate::identity::MAX_DEVICES;
use crate::lane::{Lane, MAX_LANES, Prepared, Slot, Stage};
use crate::mapping::{
    self, Blocked, Context, Hold, MapItem, Plan, Progress, Source, StridedItem, Table,
};
use crate::runtime::Runtime;
use crate::source::Location;
use crate::streams::{Pace, Stream};
use crate::sync::{Backoff, Guard};

/// Only the first lanes defer, which bounds the streams and pinned memory that a flood of `nowait`
/// constructs takes. The others finish their work before they return.
const DEFERRING_LANES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Blocking,
    Deferrable,
}

/// A construct or routine on a device. Add its items, then run it once.
pub struct Construct {
    pub(super) device: &'static Device,
    pub(super) open: &'static Open,
    slot: &'static Slot,
    pub(super) lane: Guard<'static, Lane>,
    /// While the lane has the backlog's stream in place of its own.
    pub(super) ahead: Option<Guard<'static, Backlog>>,
}

/// A construct that has not ended. It fits in a pointer, so that deferring allocates nothing.
#[derive(Clone, Copy, Debug)]
pub struct Deferred(pub NonZeroU64);

impl Construct {
    /// Opens the device and loads new modules, if need be.
    #[inline]
    pub fn begin(device: &'static Device, location: Location) -> Result<Self> {
        let usual = device.if_open().and_then(|open| {
            let (slot, lane) = open.lanes.take_usual()?;
            (lane.generation == device.runtime.generation()).then_some(Self {
                device,
                open,
                slot,
                lane,
                ahead: None,
            })
        });
        let mut construct = match usual {
            Some(construct) => construct,
            None => Self::on_any_lane(device).map_err(|error| device.blame(error).at(location))?,
        };
        let Lane {
            site, plan, stream, ..
        } = &mut *construct.lane;
        (site.location, stream.pace) = (location, Pace::Blocking);
        plan.clear();
        Ok(construct)
    }

    #[cold]
    fn on_any_lane(device: &'static Device) -> Result<Self> {
        let open = device.open()?;
        if open.loaded_generation.load(Ordering::Acquire) != device.runtime.generation() {
            device.load_new_modules(open)?;
        }
        let mut backoff = Backoff::default();
        let stream = || {
            Ok(Stream::new(
                open.handle,
                open.handle.create_stream()?,
                open.link.clone(),
            ))
        };
        let (slot, mut lane) = loop {
            match open
                .lanes
                .take_any(stream, |index| Site::new(device, &open.table, index))?
            {
                Some(taken) => break taken,
                None => backoff.pause(),
            }
        };
        let generation = open.loaded_generation.load(Ordering::Acquire);
        if lane.generation != generation {
            lane.generation = generation;
            lane.kernels.clear();
        }
        lane.policy = device.policy();
        Ok(Self {
            device,
            open,
            slot,
            lane,
            ahead: None,
        })
    }

    #[inline]
    pub fn items(&mut self) -> &mut Vec<MapItem> {
        &mut self.lane.plan.items
    }

    /// For `target update` only.
    pub fn add_strided(&mut self, item: StridedItem) {
        self.lane.plan.strided_items.push(item);
    }

    /// After an entry: the device's counterpart of an item's base, if the item is mapped.
    pub fn translated_base(&self, item: usize) -> Option<DeviceAddress> {
        let plan = &self.lane.plan;
        (plan.is_mapped(item) || self.lane.policy.shares_memory).then(|| plan.translated_base(item))
    }

    pub(super) fn emit(&self, event: Event<'_>) {
        self.lane.origin().emit(&event);
    }

    /// Runs `start`, which queues the work and says what is then in flight, and sees that through
    /// unless it may be deferred.
    #[inline]
    pub(super) fn run(
        &mut self,
        kind: ConstructKind,
        timing: Timing,
        start: impl FnOnce(&mut Self) -> Result<Stage>,
    ) -> Result<Option<Deferred>> {
        self.lane.site.construct = Some(kind);
        self.emit(Event::Began(kind));
        let may_defer = timing == Timing::Deferrable && self.slot.index < DEFERRING_LANES;
        // Listeners hear of each copy as it is queued.
        if may_defer && !is_observed() {
            self.lane.stream.pace = Pace::Deferred;
        }
        let result = start(self).and_then(|stage| {
            self.leave_backlog();
            self.lane.stage = Some(stage);
            if may_defer && self.lane.stream.is_busy() && !self.only_awaits_backlog() {
                return Ok(self.defer());
            }
            self.advance(Timing::Blocking).map(|()| None)
        });
        result.map_err(|error| self.fail(error))
    }

    /// Such a construct ends a chain that has run ahead. One wait sees it through, where a deferred
    /// one would keep a thread polling for as long as the whole chain takes.
    fn only_awaits_backlog(&self) -> bool {
        let Lane {
            followed,
            stage,
            plan,
            ..
        } = &*self.lane;
        followed.is_some()
            && matches!(stage, Some(Stage::Transfers))
            && visibility::copies_little(plan)
    }

    /// Repeats a planning step until nothing blocks it.
    #[inline]
    pub(super) fn plan<T>(
        &mut self,
        mut step: impl FnMut(&mut Plan, &mut Table, &Context<'_>) -> Result<T, Blocked>,
    ) -> Result<T> {
        let open = self.open;
        let context = Context {
            policy: self.lane.policy,
            ticket: self.slot.ticket(),
            progress: &|ticket| open.lanes.progress(ticket),
            heap: &open.pool.heap,
        };
        loop {
            let outcome = step(&mut self.lane.plan, &mut open.table.lock(), &context);
            match outcome {
                Ok(value) => return Ok(value),
                Err(blocked) => self
                    .unblock(blocked)
                    .inspect_err(|_| self.lane.plan.release_claims())?,
            }
        }
    }

    /// It helps the constructs that it waits for, whose own tasks may have no thread left to run on.
    #[cold]
    fn unblock(&mut self, blocked: Blocked) -> Result<()> {
        let (device, open, mut backoff) = (self.device, self.open, Backoff::default());
        match blocked {
            Blocked::Waiting(ticket) => {
                while open.lanes.progress(ticket) == Progress::Planned {
                    Self::help(device, open, open.lanes.issuer(ticket))?;
                    backoff.pause();
                }
                Ok(())
            }
            Blocked::VariableInUse => {
                Backoff::long_pause();
                open.lanes
                    .all()
                    .try_for_each(|slot| Self::help(device, open, slot))
            }
            Blocked::NeedsMemory => {
                let plan = &mut self.lane.plan;
                storage::with_all_memory(device, || open.pool.provide(&mut plan.claims)).map_err(
                    |error| match plan.unserved_item() {
                        Some(item) => Cause::NoMemory(item.variable(), error).into(),
                        None => error.into(),
                    },
                )
            }
            Blocked::Failed(error) => Err(error),
        }
    }

    /// Maps the items, queues their copies, and lets other constructs follow those.
    ///
    /// # Safety
    /// The items are valid host memory until the construct has ended.
    #[inline]
    pub(super) unsafe fn enter(&mut self, hold: Hold) -> Result<()> {
        if self.lane.plan.skip_if_empty() {
            self.emit(Event::Resolved);
            // SAFETY: there are no segments.
            return unsafe { self.choose_stream(Direction::ToDevice) };
        }
        self.plan(|plan, table, context| mapping::enter(plan, table, context, hold))?;
        // SAFETY: the caller's promise.
        unsafe { self.choose_stream(Direction::ToDevice) }?;
        let Lane {
            site, plan, stream, ..
        } = &mut *self.lane;
        // SAFETY: the caller's promise, and the table's tickets and pins keep the device's side.
        unsafe {
            storage::admit(self.device, self.open, plan)?;
            for (copy, name) in &plan.moves {
                stream.copy(
                    site.origin(plan),
                    Direction::WithinDevice,
                    copy,
                    *name,
                    Reason::SharedVariable,
                )?;
            }
            if !(is_observed() && announce::entry(&mut self.lane)?) {
                self.queue_copies(Direction::ToDevice)?;
            }
        }
        let Lane { plan, stream, .. } = &mut *self.lane;
        // All later work follows the backlog. What a porter carries is not queued yet.
        if self.ahead.is_some() || !stream.is_busy() {
            self.finish_ticket();
        } else if plan.uses_ticket && !stream.is_carrying() {
            stream.publish(&self.slot.beacon)?;
        }
        Ok(())
    }

    /// Launches a region's kernel, and fetches its copies back right behind it where that may pay.
    ///
    /// # Safety
    /// The items are this kernel's, and valid until the construct has ended.
    #[inline]
    pub(super) unsafe fn start_kernel(&mut self, prepared: &Prepared) -> Result<Stage> {
        // SAFETY: the caller's promise, throughout.
        unsafe {
            launch(&mut self.lane, prepared).map_err(|error| self.blame_kernel(error))?;
            if self.lane.stream.is_busy() && !self.lane.plan.claims.is_empty() {
                mapping::foresee_copies_back(&mut self.lane.plan, &self.open.table.lock());
                self.refuse_device_addresses()?;
                let Lane { plan, stream, .. } = &mut *self.lane;
                stream.fetch(&plan.segments)?;
            }
        }
        Ok(Stage::Kernel)
    }

    /// Queues the copies of an exit or an update.
    ///
    /// # Safety
    /// As for [`enter`](Self::enter).
    pub(super) unsafe fn transfer(&mut self, direction: Direction) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.choose_stream(direction)?;
            self.queue_copies(direction)
        }
    }

    #[inline]
    unsafe fn queue_copies(&mut self, direction: Direction) -> Result<()> {
        let Lane {
            site, plan, stream, ..
        } = &mut *self.lane;
        // SAFETY: the caller vouches for the items, and pins keep the device's side.
        unsafe {
            if !plan.segments.is_empty() {
                stream.transfer(site.origin(plan), direction, &plan.segments)?;
            }
            for (copy, name) in &plan.sections {
                let variable = || Variable::new(*name, copy.source, copy.bytes());
                (stream.copy(site.origin(plan), direction, copy, *name, Reason::Clause))
                    .map_err(|error| Cause::Copy(variable(), error))?;
            }
            Ok(stream.end_step()?)
        }
    }

    /// The host would fault on copying a GPU's memory, which `is_device_ptr` should have named.
    pub(super) fn refuse_device_addresses(&self) -> Result<()> {
        for segment in &self.lane.plan.segments {
            if let Source::Host(host) = segment.source
                && let Some(owner) = self.device.runtime.gpu_holding(host)
            {
                let variable = Variable::new(segment.name, host, segment.bytes);
                return Err(Cause::DeviceAddress(variable, owner.to_string()).into());
            }
        }
        Ok(())
    }

    fn finish_ticket(&mut self) {
        if mem::take(&mut self.lane.plan.uses_ticket) {
            self.slot.beacon.finish_round();
        }
    }

    fn defer(&mut self) -> Option<Deferred> {
        self.lane.site.is_deferred = true;
        let serial = self.slot.ended_serial.load(Ordering::Relaxed) + 1;
        let lane = serial * MAX_LANES as u64 + self.slot.index as u64;
        NonZeroU64::new(lane * MAX_DEVICES as u64 + self.device.number() as u64).map(Deferred)
    }

    /// Moves on the lane's deferred construct, if it has one and no other thread is at it.
    fn help(device: &'static Device, open: &'static Open, slot: &'static Slot) -> Result<()> {
        let Some(lane) = slot.lane.try_lock() else {
            return Ok(());
        };
        let mut construct = Self {
            device,
            open,
            slot,
            lane,
            ahead: None,
        };
        construct
            .advance(Timing::Deferrable)
            .map_err(|error| construct.fail(error))
    }

    /// Goes through the stages that are over. If it is to block, that is all of them.
    fn advance(&mut self, timing: Timing) -> Result<()> {
        if let Some(Stage::Copies) = self.lane.stage {
            if !self.is_idle(timing)? {
                return Ok(());
            }
            self.finish_ticket();
            let prepared = self.lane.prepared.take().expect("the region left it");
            // SAFETY: whoever started the region vouched for its items until it has ended.
            self.lane.stage = Some(unsafe { self.start_kernel(&prepared) }?);
        }
        if let Some(Stage::Kernel) = self.lane.stage {
            if !self
                .is_idle(timing)
                .map_err(|error| self.blame_kernel(error))?
            {
                return Ok(());
            }
            if let Some(Some(window)) = self.lane.window {
                // SAFETY: as above, and a kernel with results never runs ahead.
                unsafe { window.empty(&self.lane.plan.in_place) };
            }
            if self.lane.plan.is_open() {
                self.leave_region()?;
            }
            self.lane.stage = Some(Stage::Transfers);
        }
        if self.lane.stage.is_some() && self.is_idle(timing)? {
            self.complete()?;
            if let Some(kind) = self.lane.site.construct {
                self.emit(Event::Ended(kind));
            }
            self.leave_lane();
        }
        Ok(())
    }

    /// Once the kernel has finished: releases its mappings, and sees to their copies back.
    fn leave_region(&mut self) -> Result<()> {
        self.finish_ticket();
        let Lane { plan, stream, .. } = &mut *self.lane;
        let has_fetched = stream.has_fetched();
        let is_wanted = mapping::leave_region(
            plan,
            &mut self.open.table.lock(),
            self.slot.ticket(),
            has_fetched,
        );
        if has_fetched {
            stream.deliver_fetched(is_wanted);
        }
        if plan.segments.is_empty() {
            return Ok(());
        }
        // SAFETY: whoever started the region vouched for its items until it has ended.
        unsafe { self.transfer(Direction::FromDevice) }
    }

    /// Inlined with the wait, for the floor of `map_small`.
    #[inline(always)]
    fn is_idle(&mut self, timing: Timing) -> plugin::Result<bool> {
        let (stream, origin) = self.lane.stream();
        match timing {
            Timing::Blocking => stream.wait(origin).map(|()| true),
            Timing::Deferrable => stream.poll(origin),
        }
    }

    /// Waits for the stream, and lets go of what its transfers needed.
    pub(super) fn complete(&mut self) -> Result<()> {
        self.leave_backlog();
        self.is_idle(Timing::Blocking)?;
        let Lane { plan, followed, .. } = &mut *self.lane;
        if plan.is_open() {
            mapping::finish(plan, &mut self.open.table.lock());
        }
        if let Some(backlog) = &self.open.backlog {
            backlog.lock().trade(plan, followed.take())?;
        }
        let retired = storage::retire(self.device, self.open, &self.lane.plan);
        self.finish_ticket();
        if is_observed() {
            announce::removed(&mut self.lane);
        }
        let plan = &mut self.lane.plan;
        plan.removed.clear();
        if !plan.released.is_empty() {
            let released = self.open.pool.release(&mut plan.released);
            plan.released.clear();
            released?;
        }
        Ok(retired?)
    }

    fn leave_lane(&mut self) {
        (self.lane.stage, self.lane.site.construct) = (None, None);
        if mem::take(&mut self.lane.site.is_deferred) {
            self.slot.ended_serial.fetch_add(1, Ordering::Release);
        }
    }

    #[cold]
    pub(super) fn blame_kernel(&self, error: plugin::Error) -> Error {
        Cause::Kernel(self.lane.site.kernel.to_string(), error).into()
    }

    /// Says where a failure happened, and leaves nobody waiting for this construct.
    #[cold]
    pub(super) fn fail(&mut self, error: Error) -> Error {
        self.leave_backlog();
        // The first failure is the one to report.
        let error = self.device.blame(error).at(self.lane.site.location);
        let _ = self.is_idle(Timing::Blocking);
        self.lane.followed = None;
        self.lane.stream.deliver_fetched(false);
        let _ = self.complete();
        // Its task must not be taken for complete while the failure is on its way to being reported.
        self.lane.site.is_deferred = false;
        self.leave_lane();
        error
    }
}

impl Deferred {
    /// Moves the construct on without blocking, and says whether it has ended.
    pub fn poll(self, runtime: &Runtime) -> Result<bool> {
        let (rest, number) = (
            self.0.get() / MAX_DEVICES as u64,
            self.0.get() as usize % MAX_DEVICES,
        );
        let (serial, index) = (rest / MAX_LANES as u64, rest as usize % MAX_LANES);
        let device = runtime
            .device(number)
            .expect("the handle came from `defer`");
        let open = device.open()?;
        let slot = open.lanes.get(index).expect("the handle came from `defer`");
        if slot.ended_serial.load(Ordering::Acquire) < serial {
            Construct::help(device, open, slot)?;
        }
        Ok(slot.ended_serial.load(Ordering::Acquire) >= serial)
    }
}

//! A stream of the device's, and all that is queued in it.

use std::cell::Cell;
use std::sync::Arc;

use omptarget_plugin_api::{
    self as plugin, DeviceAddress, Direction, ErrorKind, Features, Transfer, client,
};

use super::batches::{self, Numbered, Pace, Route};
use super::beacon::Beacon;
use super::host_memory::address_of;
use super::link::{Link, SMALLEST_STAGED};
use super::porter::Porter;
use super::staging::Staging;
use super::timeline::Timeline;
use crate::error::Result;
use crate::events::{
    ConstructKind, Event, Interval, Movement, Needs, Operation, Origin, Reason, Work, is_needed,
    is_observed, now,
};
use crate::mapping::{Segment, Source};
use crate::source::Name;
use crate::strided::Strided;

/// Copies of this size on average gain nothing from being packed, so each gets its own time.
const SMALLEST_TIMED_ALONE: usize = 64 << 10;

pub struct Stream {
    device: client::Device,
    handle: Arc<client::Stream>,
    pub pace: Pace,
    is_synchronous: bool,
    /// Work was queued since the last wait.
    is_busy: bool,
    staging: Staging,
    porter: Porter,
    sorted: Vec<Numbered>,
    timeline: Timeline,
}

impl Stream {
    pub fn new(device: client::Device, handle: client::Stream, link: Arc<Link>) -> Self {
        Self {
            device,
            handle: Arc::new(handle),
            pace: Pace::Blocking,
            porter: Porter::new(link),
            is_synchronous: device.info().features.contains(Features::SYNCHRONOUS),
            is_busy: false,
            staging: Staging::default(),
            sorted: Vec::new(),
            timeline: Timeline::default(),
        }
    }

    /// Whether work is over when its call returns.
    pub fn is_synchronous(&self) -> bool {
        self.is_synchronous
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// How many operations the listeners have yet to hear the end of.
    pub fn unheard(&self) -> usize {
        self.timeline.unfinished()
    }

    /// The plugin's stream, for what no listener hears of. The next wait covers it.
    pub fn handle(&mut self) -> &client::Stream {
        self.is_busy = !self.is_synchronous;
        &self.handle
    }

    /// Holds back later work until the transfers that the beacon shows as queued have finished.
    pub fn follow(&mut self, beacon: &Beacon) -> plugin::Result<()> {
        self.handle().wait_in_stream(beacon.event())
    }

    /// Lets other streams follow the work so far, which is not over.
    pub fn publish(&mut self, beacon: &Beacon) -> plugin::Result<()> {
        beacon.mark_queued(self.device, &self.handle)
    }

    #[inline(always)]
    pub fn wait(&mut self, origin: Origin<'_>) -> plugin::Result<()> {
        if !self.is_busy {
            return Ok(());
        }
        let result = self.porter.join().and(self.handle.wait());
        self.settle(origin, result)
    }

    /// For a stream that no listener hears of, once it has been seen to be idle.
    pub fn settle_unheard(&mut self) {
        self.is_busy = false;
        self.staging.settle(true);
        self.timeline.forget();
    }

    /// Like [`wait`](Self::wait) if it returns true, but does not block.
    pub fn poll(&mut self, origin: Origin<'_>) -> plugin::Result<bool> {
        if !self.is_busy || self.porter.is_away() {
            return Ok(!self.is_busy);
        }
        match self.porter.join().and_then(|()| self.handle.is_idle()) {
            Ok(false) => Ok(false),
            result => self.settle(origin, result.map(drop)).map(|()| true),
        }
    }

    fn settle(&mut self, origin: Origin<'_>, result: plugin::Result<()>) -> plugin::Result<()> {
        self.is_busy = false;
        self.staging.settle(result.is_ok());
        match result {
            Ok(()) if self.unheard() > 0 => self.timeline.finish(origin),
            _ => self.timeline.forget(),
        }
        result
    }

    /// Runs `submit`, which queues what `work` describes.
    ///
    /// # Safety
    /// The host's side of a copy is valid until the next wait.
    #[inline]
    pub unsafe fn queue<W: IntoIterator<Item = Work>, E: From<plugin::Error>>(
        &mut self,
        origin: Origin<'_>,
        work: impl FnOnce() -> W,
        submit: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let is_heard = is_observed();
        if is_heard {
            // SAFETY: the caller's promise.
            work()
                .into_iter()
                .for_each(|work| unsafe { self.timeline.add(work) });
            self.timeline.open_batch(origin, self.device, &self.handle);
        }
        let result = submit(self);
        if !is_heard {
            return result;
        }
        result.inspect_err(|_| self.timeline.forget())?;
        Ok(self.close_batch(origin)?)
    }

    #[cold]
    fn close_batch(&mut self, origin: Origin<'_>) -> plugin::Result<()> {
        self.timeline.mark(self.device, &self.handle);
        if self.is_busy && self.timeline.ends_with_copy_back() && is_needed(Needs::SEPARATE_COPIES)
        {
            let result = self.handle.wait();
            self.staging.settle(result.is_ok());
            result.inspect_err(|_| self.timeline.forget())?;
        }
        self.timeline.close_batch(origin);
        if self.is_synchronous {
            self.timeline.finish(origin);
        }
        Ok(())
    }

    /// Queues a plan's segments.
    ///
    /// # Safety
    /// Both sides of each are valid until the next wait.
    pub unsafe fn transfer(
        &mut self,
        origin: Origin<'_>,
        direction: Direction,
        segments: &[Segment],
    ) -> Result<()> {
        let mut send = |segments: &[Segment]| {
            let work = || {
                segments
                    .iter()
                    .map(|segment| Work::Copy(movement_of(direction, segment)))
            };
            // SAFETY: the caller's promise.
            unsafe {
                self.queue(origin, work, |this| {
                    this.transfer_unheard(direction, segments)
                })
            }
        };
        if !is_observed() || !travel_alone(segments) {
            return send(segments);
        }
        // Tools are used to a construct's copies back coming last first.
        match direction == Direction::FromDevice
            && origin.construct() != Some(ConstructKind::Update)
        {
            true => segments.chunks(1).rev().try_for_each(send),
            false => segments.chunks(1).try_for_each(send),
        }
    }

    /// The same for the runtime's own data.
    ///
    /// # Safety
    /// As for [`transfer`](Self::transfer).
    pub unsafe fn transfer_unheard(
        &mut self,
        direction: Direction,
        segments: &[Segment],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_synchronous {
                return batches::copy_each(&self.handle, direction, segments);
            }
            batches::sort(segments, &mut self.sorted);
            self.send_sorted(direction, false)
        }
    }

    unsafe fn send_sorted(&mut self, direction: Direction, is_tentative: bool) -> Result<()> {
        self.is_busy = true;
        let mut route = Route {
            device: self.device,
            stream: &self.handle,
            staging: &mut self.staging,
            load: &mut self.porter.load,
            pace: self.pace,
            direction,
            is_tentative,
        };
        // SAFETY: the caller vouches for the segments.
        unsafe { route.send(&mut self.sorted) }.inspect_err(|_| self.porter.load.clear())?;
        if self.pace == Pace::Blocking {
            // SAFETY: as above.
            unsafe { self.porter.carry(&self.handle) }?;
        }
        Ok(())
    }

    /// Follows a step's last copy. A deferred step's large copies go on in the background, and while
    /// [`is_carrying`](Self::is_carrying), the stream may only be polled or waited for.
    ///
    /// # Safety
    /// As for [`transfer`](Self::transfer).
    #[inline]
    pub unsafe fn end_step(&mut self) -> plugin::Result<()> {
        if self.porter.load.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.porter.set_off(&self.handle) }
    }

    pub fn is_carrying(&self) -> bool {
        self.porter.has_set_off()
    }

    /// Queues copies back as far as staging, if they fit there, so that the wait for a kernel
    /// covers them. Listeners hear only of copies that take place, so with any it does nothing.
    ///
    /// # Safety
    /// Both sides of each are valid until [`deliver_fetched`](Self::deliver_fetched).
    pub unsafe fn fetch(&mut self, segments: &[Segment]) -> Result<()> {
        batches::sort(segments, &mut self.sorted);
        if is_observed() || !batches::fit_in_staging(&self.sorted) {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.send_sorted(Direction::FromDevice, true) }
    }

    pub fn has_fetched(&self) -> bool {
        !self.staging.tentative.is_empty()
    }

    /// After the wait: hands what was fetched to the program, or drops it.
    pub fn deliver_fetched(&mut self, is_wanted: bool) {
        self.staging.decide(is_wanted);
    }

    /// # Safety
    /// Both sides are valid until the next wait.
    pub unsafe fn copy(
        &mut self,
        origin: Origin<'_>,
        direction: Direction,
        copy: &Strided,
        name: Name,
        reason: Reason,
    ) -> plugin::Result<()> {
        if is_needed(Needs::CONTIGUOUS_COPIES) && copy.run_bytes < copy.bytes() {
            return copy.try_for_each_run(|destination, source| {
                let run = Strided::contiguous(destination, source, copy.run_bytes);
                // SAFETY: the caller's promise.
                unsafe { self.copy(origin, direction, &run, name, reason) }
            });
        }
        let work = || [Work::Copy(Movement::of(direction, copy, name, reason))];
        // SAFETY: the caller's promise.
        unsafe {
            self.queue(origin, work, |this| {
                copy.try_for_each_rectangle(direction, |rectangle| {
                    match rectangle
                        .row_transfers()
                        .next()
                        .filter(|_| rectangle.rows == 1)
                    {
                        Some(row) if reason == Reason::Routine => this.copy_for_routine(row),
                        Some(row) => this.handle().copy(&row),
                        None => this.handle().copy_rectangle(rectangle),
                    }
                })
            })
        }
    }

    /// A routine waits for its copy, so it may as well stage it.
    unsafe fn copy_for_routine(&mut self, mut transfer: Transfer) -> plugin::Result<()> {
        let is_for_porter = transfer.bytes >= SMALLEST_STAGED
            && transfer.direction != Direction::WithinDevice
            && !self.is_synchronous
            && !self.device.knows_address(*transfer.host_side());
        // SAFETY: the caller vouches for both sides.
        unsafe {
            if !is_for_porter {
                return self.handle().copy(&transfer);
            }
            self.is_busy = true;
            self.porter.load.push(transfer);
            self.porter.carry(&self.handle)
        }
    }

    /// Copies from another device and waits. False, with nothing copied, if there is no direct way.
    ///
    /// # Safety
    /// Both sides are valid.
    pub unsafe fn copy_from_peer(
        &mut self,
        origin: Origin<'_>,
        (peer, number): (client::Device, i32),
        copy: &Strided,
    ) -> plugin::Result<bool> {
        let (direction, start) = (Direction::WithinDevice, now());
        let queued = copy.try_for_each_run(|destination, source| {
            let transfer = Transfer {
                direction,
                destination,
                source,
                bytes: copy.run_bytes,
            };
            // SAFETY: the caller's promise.
            unsafe { self.handle().copy_from_peer(&peer, &transfer) }
        });
        match queued {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                return self.wait(origin).map(|()| false);
            }
            queued => queued.and_then(|()| self.wait(origin))?,
        }
        // Only now is it known that the copy took place.
        let work = Work::Copy(Movement::of(
            direction,
            copy,
            Name::default(),
            Reason::Peer(number),
        ));
        let (operation, end) = (
            Operation {
                work,
                id: Cell::new(0),
            },
            now(),
        );
        origin.emit(&Event::Queuing(&operation));
        origin.emit(&Event::Queued(&operation));
        origin.emit(&Event::Finished(&operation, Interval { start, end }));
        Ok(true)
    }

    /// # Safety
    /// The range is valid device memory until the next wait.
    pub unsafe fn fill(
        &mut self,
        origin: Origin<'_>,
        address: DeviceAddress,
        value: u8,
        bytes: usize,
    ) -> plugin::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.handle().fill(address, value, bytes) }?;
        origin.emit(&Event::Filled(address, bytes));
        Ok(())
    }
}

fn travel_alone(segments: &[Segment]) -> bool {
    let bytes: usize = segments.iter().map(|segment| segment.bytes).sum();
    is_needed(Needs::SEPARATE_COPIES)
        || is_needed(Needs::TIMES) && bytes >= SMALLEST_TIMED_ALONE * segments.len()
}

fn movement_of(direction: Direction, segment: &Segment) -> Movement {
    let Transfer {
        destination,
        source,
        bytes,
        ..
    } = batches::between(
        direction,
        address_of(segment),
        segment.device,
        segment.bytes,
    );
    let reason = match segment.source {
        Source::Host(_) => Reason::Clause,
        Source::Pointer(_) => Reason::Attachment,
    };
    Movement {
        direction,
        destination,
        source,
        bytes,
        name: segment.name,
        reason,
        is_contiguous: true,
        digest: None,
    }
}

//! What a construct does at each of its hooks when somebody listens.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::{mem, ptr, slice};

use omptarget_plugin_api::Direction;
use twox_hash::XxHash3_64;

use super::stopwatch::Stopwatch;
use super::{
    Event, Interval, Movement, Needs, Notes, Operation, Origin, Reason, Work, is_needed,
    is_observed, listeners, now,
};
use crate::construct::{Construct, ConstructKind};
use crate::error::Result;
use crate::geometry::{Geometry, LaunchRequest};
use crate::lane::Lane;
use crate::mapping::{MapFlags, MapItem, Mapping, Segment, Source};

/// Copies of this size on average gain nothing from being packed, so each gets its own time.
const SMALLEST_TIMED_ALONE: usize = 64 << 10;

/// A lane's state for its listeners.
#[derive(Default)]
pub struct Trail {
    pub(super) construct: Option<ConstructKind>,
    pub(super) notes: Notes,
    /// Not yet heard to have finished.
    operations: Vec<Operation>,
    /// Where each timed batch of them ends. A batch has two marks on the stopwatch.
    batch_ends: Vec<usize>,
    is_timing: bool,
    stopwatch: Stopwatch,
}

impl Trail {
    fn batch_start(&self) -> usize {
        self.batch_ends.last().copied().unwrap_or(0)
    }

    fn add(&mut self, work: Work) {
        let id = Cell::new(0);
        self.operations.push(Operation { work, id });
    }
}

impl Construct {
    /// The hook: runs one of this file's steps if anybody listens.
    #[inline(always)]
    pub(crate) fn observe(&mut self, step: impl FnOnce(&mut Self)) {
        if is_observed() {
            std::hint::cold_path();
            step(self);
        }
    }

    fn emit(&self, event: &Event<'_>) {
        let origin = Origin {
            device: self.device,
            stream: self.slot.index,
            lane: &self.lane,
        };
        listeners().for_each(|listener| listener.hear(origin, event));
    }

    #[inline(never)]
    pub(crate) fn note_began(&mut self, kind: ConstructKind) {
        self.lane.trail.construct = Some(kind);
        self.emit(&Event::Began(kind));
    }

    #[inline(never)]
    pub(crate) fn note_ended(&mut self) {
        if let Some(kind) = self.lane.trail.construct {
            self.emit(&Event::Ended(kind));
            self.lane.trail.construct = None;
        }
    }

    #[inline(never)]
    pub(crate) fn note(&mut self, event: Event<'_>) {
        self.emit(&event);
    }

    #[inline(never)]
    pub(crate) fn note_update(&mut self, direction: Direction) {
        let flag = match direction {
            Direction::ToDevice => MapFlags::TO,
            _ => MapFlags::FROM,
        };
        let Lane { plan, policy, .. } = &*self.lane;
        let mut previous = None;
        for (index, item) in plan.items.iter().enumerate() {
            let is_skipped = item.has(flag) && item.bytes > 0 && !plan.is_mapped(index);
            // The pieces of a strided section count once.
            if is_skipped && !policy.shares_memory && previous.replace(item.name) != Some(item.name)
            {
                self.emit(&Event::Skipped(item));
            }
        }
    }

    #[inline(never)]
    pub(crate) fn note_launch(&mut self, request: &LaunchRequest, geometry: &Geometry) {
        self.lane.trail.add(Work::Launch {
            requested_teams: request.teams[0],
            geometry: *geometry,
        });
        self.open_batch();
    }

    /// # Safety
    /// The host's side of the copy is valid until it has finished.
    #[inline(never)]
    pub(crate) unsafe fn note_copy(&mut self, mut copy: Movement) {
        // SAFETY: the caller's promise.
        unsafe { take_digest(&mut copy, Direction::ToDevice) };
        self.lane.trail.add(Work::Copy(copy));
        self.open_batch();
    }

    /// For a copy that is over, since it is only known afterwards whether a device can make it.
    #[inline(never)]
    pub(crate) fn note_past_copy(&mut self, copy: Movement, start: u64) {
        let operation = Operation {
            work: Work::Copy(copy),
            id: Cell::new(0),
        };
        let end = now();
        self.emit(&Event::Queuing(&operation));
        self.emit(&Event::Queued(&operation));
        self.emit(&Event::Finished(&operation, Interval { start, end }));
    }

    fn open_batch(&mut self) {
        let trail = &self.lane.trail;
        for operation in &trail.operations[trail.batch_start()..] {
            self.emit(&Event::Queuing(operation));
        }
        self.lane.trail.is_timing = is_needed(Needs::TIMES);
        if self.lane.trail.is_timing {
            self.mark();
        }
    }

    fn mark(&mut self) {
        let Lane { trail, queue, .. } = &mut *self.lane;
        trail.stopwatch.mark(self.open.handle, queue);
    }

    /// Follows [`note_launch`](Self::note_launch) and [`note_copy`](Self::note_copy).
    #[inline(never)]
    pub(crate) fn note_queued(&mut self) {
        let is_timed = mem::take(&mut self.lane.trail.is_timing);
        if is_timed {
            self.mark();
        }
        self.close_batch(is_timed);
    }

    fn close_batch(&mut self, is_timed: bool) {
        let start = self.lane.trail.batch_start();
        for operation in &self.lane.trail.operations[start..] {
            self.emit(&Event::Queued(operation));
        }
        let Lane { trail, queue, .. } = &mut *self.lane;
        if is_timed {
            trail.batch_ends.push(trail.operations.len());
        } else {
            trail.operations.truncate(start);
        }
        if queue.is_synchronous() {
            self.note_idle();
        }
    }

    /// All that was queued has finished. The copies of a batch share its time by their sizes.
    #[inline(never)]
    pub(crate) fn note_idle(&mut self) {
        let trail = &mut self.lane.trail;
        if trail.operations.is_empty() {
            return;
        }
        trail.stopwatch.read();
        for operation in &mut trail.operations {
            if let Work::Copy(copy) = &mut operation.work {
                // SAFETY: the host's side of a copy is valid until its construct ends.
                unsafe { take_digest(copy, Direction::FromDevice) };
            }
        }
        let weight = |operation: &Operation| match &operation.work {
            Work::Copy(copy) => copy.bytes as f64,
            Work::Launch { .. } => 1.0,
        };
        let trail = &self.lane.trail;
        let mut first = 0;
        for (index, &end) in trail.batch_ends.iter().enumerate() {
            let times = &trail.stopwatch.times[2 * index..][..2];
            let batch = &trail.operations[mem::replace(&mut first, end)..end];
            if let [only] = batch {
                let (start, end) = (times[0], times[1].max(times[0]));
                self.emit(&Event::Finished(only, Interval { start, end }));
                continue;
            }
            let rate =
                times[1].saturating_sub(times[0]) as f64 / batch.iter().map(weight).sum::<f64>();
            let mut start = times[0];
            for operation in batch {
                let end = start + (rate * weight(operation)) as u64;
                self.emit(&Event::Finished(operation, Interval { start, end }));
                start = end;
            }
        }
        self.forget_operations();
    }

    fn forget_operations(&mut self) {
        let trail = &mut self.lane.trail;
        trail.operations.clear();
        trail.batch_ends.clear();
        trail.stopwatch.reset();
    }

    /// What was queued may never have run.
    #[inline(never)]
    pub(crate) fn note_failed(&mut self) {
        self.forget_operations();
        self.lane.trail.construct = None;
    }

    /// The transfers have finished, and the construct has let go of its mappings.
    #[inline(never)]
    pub(crate) fn note_completed(&mut self) {
        self.note_idle();
        let plan = &mut self.lane.plan;
        if plan.removed.is_empty() {
            return;
        }
        if is_needed(Needs::SEPARATE_COPIES) {
            plan.removed = in_clause_order(&plan.removed, &plan.items);
            plan.removed.reverse();
        }
        for mapping in &self.lane.plan.removed {
            self.emit(&Event::Removed(*mapping));
        }
        self.lane.plan.removed.clear();
    }

    /// Announces what the entry step found and made, and queues its copies.
    ///
    /// # Safety
    /// The items are valid host memory until the construct has ended.
    #[cold]
    pub(crate) unsafe fn copy_in_observed(&mut self) -> Result<()> {
        self.emit(&Event::Resolved);
        let plan = &self.lane.plan;
        if !is_needed(Needs::SEPARATE_COPIES) {
            plan.created()
                .for_each(|new| self.emit(&Event::Created(new)));
            // SAFETY: the caller's promise.
            return unsafe { self.transfer_observed(Direction::ToDevice) };
        }
        // Tools are used to each allocation coming just before its first copy.
        let created = in_clause_order(&plan.created().collect::<Vec<_>>(), &plan.items);
        let places: BTreeMap<_, _> = created.iter().map(|new| new.device).zip(1..).collect();
        let mut announced = 0;
        let mut announce = |construct: &Self, count: usize| {
            for new in created.get(announced..count).unwrap_or_default() {
                construct.emit(&Event::Created(*new));
            }
            announced = announced.max(count);
        };
        for index in 0..plan.segments.len() {
            let segment = self.lane.plan.segments[index];
            let holder = places.range(..=segment.device).next_back();
            match (segment.source, holder) {
                (Source::Pointer(_), _) => announce(self, created.len()),
                (_, Some((start, &count)))
                    if segment.device.0 - start.0 < created[count - 1].bytes =>
                {
                    announce(self, count)
                }
                _ => {}
            }
            // SAFETY: the caller's promise.
            unsafe { self.transfer_alone(Direction::ToDevice, segment) }?;
        }
        announce(self, created.len());
        Ok(())
    }

    /// Queues the latest step's segments.
    ///
    /// # Safety
    /// The items are valid host memory until the construct has ended.
    #[cold]
    pub(crate) unsafe fn transfer_observed(&mut self, direction: Direction) -> Result<()> {
        let Lane { plan, trail, .. } = &mut *self.lane;
        if plan.segments.is_empty() {
            return Ok(());
        }
        let bytes: usize = plan.segments.iter().map(|segment| segment.bytes).sum();
        let are_large = bytes / plan.segments.len() >= SMALLEST_TIMED_ALONE;
        if is_needed(Needs::SEPARATE_COPIES) || are_large && is_needed(Needs::TIMES) {
            let mut segments = plan.segments.clone();
            if direction == Direction::FromDevice && trail.construct != Some(ConstructKind::Update)
            {
                segments.reverse();
            }
            // SAFETY: the caller's promise.
            return (segments.into_iter())
                .try_for_each(|segment| unsafe { self.transfer_alone(direction, segment) });
        }
        for segment in &plan.segments {
            let mut copy = movement_of(direction, segment);
            // SAFETY: the caller's promise.
            unsafe { take_digest(&mut copy, Direction::ToDevice) };
            trail.add(Work::Copy(copy));
        }
        self.open_batch();
        let Lane { plan, queue, .. } = &mut *self.lane;
        // SAFETY: the caller's promise, and the table's tickets and pins keep the device side.
        unsafe { queue.transfer(direction, &mut plan.segments) }?;
        self.note_queued();
        Ok(())
    }

    unsafe fn transfer_alone(&mut self, direction: Direction, segment: Segment) -> Result<()> {
        // SAFETY: the caller vouches for the segment.
        unsafe {
            self.note_copy(movement_of(direction, &segment));
            self.lane.queue.transfer(direction, &mut [segment])?;
        }
        let is_timed = mem::take(&mut self.lane.trail.is_timing);
        if is_timed {
            self.mark();
        }
        if direction == Direction::FromDevice && is_needed(Needs::SEPARATE_COPIES) {
            // A region's copies back may be queued behind its kernel.
            let is_region = self.lane.trail.construct == Some(ConstructKind::Target);
            self.lane.queue.wait().map_err(|error| match is_region {
                true => self.blame_kernel(error),
                false => error.into(),
            })?;
        }
        self.close_batch(is_timed);
        Ok(())
    }
}

fn movement_of(direction: Direction, segment: &Segment) -> Movement {
    let (host, reason) = match &segment.source {
        Source::Host(host) => (*host, Reason::Clause),
        Source::Pointer(value) => (ptr::from_ref(value) as usize, Reason::Attachment),
    };
    let (destination, source) = match direction {
        Direction::FromDevice => (host, segment.device.0),
        _ => (segment.device.0, host),
    };
    Movement {
        direction,
        destination,
        source,
        bytes: segment.bytes,
        name: segment.name,
        reason,
        is_contiguous: true,
        digest: None,
    }
}

/// # Safety
/// The host's side of the copy is valid, and holds the bytes if the copy goes in `direction`.
unsafe fn take_digest(copy: &mut Movement, direction: Direction) {
    if is_needed(Needs::DIGESTS)
        && copy.direction == direction
        && copy.is_contiguous
        && copy.bytes > 0
        && copy.reason != Reason::Attachment
    {
        // SAFETY: the caller's promise.
        let bytes = unsafe { slice::from_raw_parts(copy.sides().0 as *const u8, copy.bytes) };
        copy.digest = Some(XxHash3_64::oneshot(bytes));
    }
}

/// Orders the mappings by the first item that lies in each.
fn in_clause_order(mappings: &[Mapping], items: &[MapItem]) -> Vec<Mapping> {
    let mut first_items = BTreeMap::new();
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.bytes > 0) {
        first_items.entry(item.begin).or_insert(index);
    }
    let mut ordered = mappings.to_vec();
    ordered.sort_by_cached_key(|mapping| {
        let inside = first_items.range(mapping.host..mapping.host + mapping.bytes);
        inside.map(|(_, &index)| index).min()
    });
    ordered
}

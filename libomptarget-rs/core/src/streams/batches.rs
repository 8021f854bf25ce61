//! Turns a plan's segments into few driver calls.
//!
//! Neighbouring small segments travel as one transfer through staging, where attached pointers are
//! patched on the way.

use std::ptr;

use omptarget_plugin_api::{self as plugin, DeviceAddress, Direction, Label, Transfer, client};

use super::host_memory::{self, address_of};
use super::link::SMALLEST_STAGED;
use super::staging::{BUFFER_BYTES, Delivery, Staging};
use crate::error::{Cause, Error, Result, Variable};
use crate::mapping::{Segment, Source};

/// From this size, the extra pass over the data costs more than a driver call.
const SMALLEST_DIRECT: usize = BUFFER_BYTES / 16;
/// Moving this many unwanted bytes is cheaper than a second call.
const LARGEST_GAP: usize = BUFFER_BYTES / 32;
/// What lands between segments: not a number, not a valid pointer, and never stale data.
const FILLER: u8 = 0xff;

/// A segment, and its place in the plan.
pub type Numbered = (Segment, usize);

/// How soon the construct's call is to return.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// When its work is over.
    Blocking,
    /// At once, so it may not block in the driver, as a copy of pageable memory does.
    Deferred,
    /// At once, and the program may then change what it has sent.
    Ahead,
}

/// Where the transfers go.
pub struct Route<'a> {
    pub device: client::Device,
    pub stream: &'a client::Stream,
    pub staging: &'a mut Staging,
    /// Takes the large copies of pageable memory.
    pub load: &'a mut Vec<Transfer>,
    pub pace: Pace,
    pub direction: Direction,
    /// Nothing reaches the program's memory until [`Staging::decide`] says so.
    pub is_tentative: bool,
}

/// Orders the segments by device address. Pointers come after the data around them, and a pointer
/// that is set twice gets the later value.
pub fn sort(segments: &[Segment], sorted: &mut Vec<Numbered>) {
    sorted.clear();
    sorted.extend(segments.iter().copied().zip(0..));
    sorted.sort_unstable_by_key(|(segment, place)| {
        (
            segment.device,
            matches!(segment.source, Source::Pointer(_)),
            *place,
        )
    });
}

/// Whether the copies back fit in one buffer, gaps included.
pub fn fit_in_staging(mut sorted: &[Numbered]) -> bool {
    let mut bytes = 0;
    while let Some((first, _)) = sorted.first() {
        let (length, end) = batch_length(Direction::FromDevice, sorted);
        bytes += end - first.device.0;
        sorted = &sorted[length..];
    }
    bytes <= BUFFER_BYTES
}

/// Whether to write the host's bytes only if they differ. For few, that is cheaper than asking.
fn must_compare(segment: &Segment, host: usize) -> bool {
    segment.may_be_constant && (segment.bytes < SMALLEST_DIRECT || !host_memory::is_writable(host))
}

/// On a synchronous device there is nothing to gain from batches.
///
/// # Safety
/// Both sides of each segment are valid.
pub unsafe fn copy_each(
    stream: &client::Stream,
    direction: Direction,
    segments: &[Segment],
) -> Result<()> {
    for segment in segments {
        let host = address_of(segment);
        // SAFETY: the caller's promise, and the device's memory is the host's to read.
        unsafe {
            if !must_compare(segment, host)
                || !host_memory::are_equal(segment.device.0, host, segment.bytes)
            {
                let transfer = between(direction, host, segment.device, segment.bytes);
                stream
                    .copy(&transfer)
                    .map_err(|error| blame(segment, error))?;
            }
        }
    }
    Ok(())
}

impl Route<'_> {
    /// Queues the segments, which it overwrites.
    ///
    /// # Safety
    /// Both sides of each are valid until the stream is idle.
    pub unsafe fn send(&mut self, mut sorted: &mut [Numbered]) -> Result<()> {
        while let Some(&(first, _)) = sorted.first() {
            let (length, end) = batch_length(self.direction, sorted);
            let batch = sorted.split_off_mut(..length).expect("within the slice");
            let is_alone = length == 1 && first.bytes >= SMALLEST_DIRECT;
            let may_go_unstaged = is_alone && !self.is_tentative && self.pace != Pace::Ahead;
            // SAFETY: the caller's promise.
            let result = unsafe {
                match first.source {
                    Source::Host(host) if may_go_unstaged => self.send_alone(batch, host),
                    _ => self.send_staged(batch, end),
                }
            };
            result.map_err(|error| blame(&first, error))?;
        }
        Ok(())
    }

    /// Sends a batch of one sizeable segment, which the host has at `host`.
    unsafe fn send_alone(&mut self, batch: &mut [Numbered], host: usize) -> plugin::Result<()> {
        let (segment, _) = batch[0];
        if must_compare(&segment, host) {
            // SAFETY: the caller vouches for both sides.
            return unsafe { self.send_staged(batch, end_of(&segment)) };
        }
        let transfer = between(self.direction, host, segment.device, segment.bytes);
        let is_left_to_driver = self.pace == Pace::Blocking && segment.bytes < SMALLEST_STAGED;
        // SAFETY: the caller vouches for both sides.
        unsafe {
            if is_left_to_driver || self.device.knows_address(host) {
                self.stream.copy(&transfer)
            } else if segment.bytes <= BUFFER_BYTES {
                self.send_staged(batch, end_of(&segment))
            } else {
                self.load.push(transfer);
                Ok(())
            }
        }
    }

    /// Moves the device range from the first segment to `end`, a bufferful at a time.
    unsafe fn send_staged(&mut self, mut batch: &mut [Numbered], end: usize) -> plugin::Result<()> {
        let mut start = batch[0].0.device.0;
        while start < end {
            let bytes = (end - start).min(BUFFER_BYTES);
            let staged = self.staging.reserve(self.device, self.stream, bytes)?;
            let reached = batch.partition_point(|(segment, _)| segment.device.0 < start + bytes);
            let mut written_to = start;
            for (segment, _) in &batch[..reached] {
                let (from, to) = (
                    segment.device.0.max(start),
                    end_of(segment).min(start + bytes),
                );
                let (host, place) = (
                    address_of(segment) + (from - segment.device.0),
                    staged + (from - start),
                );
                // SAFETY: the reserved bytes are ours, and the caller vouches for the host's side.
                unsafe {
                    if self.direction == Direction::FromDevice {
                        let delivery = Delivery {
                            staged: place,
                            host,
                            bytes: to - from,
                            may_be_constant: segment.may_be_constant,
                        };
                        self.staging.expect(delivery, self.is_tentative);
                    } else {
                        let gap = from.saturating_sub(written_to);
                        ptr::write_bytes((place - gap) as *mut u8, FILLER, gap);
                        host_memory::copy(host, place, to - from);
                    }
                }
                written_to = written_to.max(to);
            }
            if self.is_tentative {
                (self.device).label(
                    Label::Tentative,
                    DeviceAddress(start),
                    written_to - start,
                    "",
                );
            }
            // SAFETY: the batch lies in one pack, and the ring keeps the staged bytes.
            unsafe {
                self.stream.copy(&between(
                    self.direction,
                    staged,
                    DeviceAddress(start),
                    written_to - start,
                ))
            }?;
            start += bytes;
            batch = keep_unfinished(batch, reached, start);
            start = batch
                .first()
                .map_or(end, |(next, _)| next.device.0.max(start));
        }
        Ok(())
    }
}

fn end_of(segment: &Segment) -> usize {
    segment.device.0 + segment.bytes
}

/// How many of the sorted segments belong in one transfer, and where on the device that ends.
fn batch_length(direction: Direction, sorted: &[Numbered]) -> (usize, usize) {
    let (first, _) = &sorted[0];
    let may_cross_gaps = direction == Direction::FromDevice || first.pack_is_new;
    let gap = if may_cross_gaps { LARGEST_GAP } else { 0 };
    let mut end = end_of(first);
    for (index, (next, _)) in sorted.iter().enumerate().skip(1) {
        let both_small = first.bytes.max(next.bytes) < SMALLEST_DIRECT;
        let joins = next.device.0 < end || both_small && next.device.0 <= end + gap;
        if !joins || next.pack != first.pack {
            return (index, end);
        }
        end = end.max(end_of(next));
    }
    (sorted.len(), end)
}

/// Drops those of the first `reached` segments that end by `address`, keeping the order.
fn keep_unfinished(batch: &mut [Numbered], reached: usize, address: usize) -> &mut [Numbered] {
    let mut first_kept = reached;
    for index in (0..reached).rev() {
        if end_of(&batch[index].0) > address {
            first_kept -= 1;
            batch[first_kept] = batch[index];
        }
    }
    &mut batch[first_kept..]
}

pub fn between(direction: Direction, host: usize, device: DeviceAddress, bytes: usize) -> Transfer {
    let (destination, source) = if direction == Direction::ToDevice {
        (device.0, host)
    } else {
        (host, device.0)
    };
    Transfer {
        direction,
        destination,
        source,
        bytes,
    }
}

#[cold]
fn blame(segment: &Segment, error: plugin::Error) -> Error {
    let address = match segment.source {
        Source::Host(host) => host,
        Source::Pointer(_) => segment.device.0,
    };
    Cause::Copy(Variable::new(segment.name, address, segment.bytes), error).into()
}

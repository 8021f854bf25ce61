//! Copies. A plain copy is a rectangle of one row.
//!
//! Copy engines reach only memory that the runtime knows. Other host memory is locked in place if
//! the copy is large, and otherwise goes through a staging buffer.

use std::ffi::c_void;
use std::ptr;

use omptarget_plugin_api::{Direction, Error, ErrorKind, Pitched, Rectangle, Result, Transfer};

use crate::engines::AsyncCopy;
use crate::gpu::Gpu;
use crate::regions::Share;
use crate::stream::{Resources, Timeline};
use crate::sys::*;

/// The most that one staging buffer holds.
pub const PIECE_BYTES: usize = 1 << 20;
/// Engines address rectangles, and the runtime fills, in words of this size.
pub const WORD: usize = 4;

pub fn single_row(transfer: &Transfer) -> Rectangle {
    let side = |address| Pitched {
        address,
        row_pitch: transfer.bytes,
        slice_pitch: transfer.bytes,
    };
    Rectangle {
        direction: transfer.direction,
        destination: side(transfer.destination),
        source: side(transfer.source),
        row_bytes: transfer.bytes,
        rows: 1,
        slices: 1,
    }
}

fn host_side(rectangle: &mut Rectangle) -> &mut Pitched {
    match rectangle.direction {
        Direction::ToDevice => &mut rectangle.source,
        _ => &mut rectangle.destination,
    }
}

/// # Safety
/// Both sides are valid host memory, and do not overlap.
pub unsafe fn on_host(rectangle: &Rectangle) {
    for row in rectangle.row_transfers() {
        // SAFETY: the caller's promise.
        unsafe {
            ptr::copy_nonoverlapping(
                row.source as *const u8,
                row.destination as *mut u8,
                row.bytes,
            )
        };
    }
}

/// The same copy in two parts, cut across the outermost dimension that is longer than 1.
fn halves(whole: &Rectangle) -> [Rectangle; 2] {
    type Dimension = (fn(&mut Rectangle) -> &mut usize, fn(&Pitched) -> usize);
    let (length, step): Dimension = match whole {
        Rectangle { slices: 2.., .. } => (|part| &mut part.slices, |side| side.slice_pitch),
        Rectangle { rows: 2.., .. } => (|part| &mut part.rows, |side| side.row_pitch),
        _ => (|part| &mut part.row_bytes, |_| 1),
    };
    let [mut first, mut second] = [*whole; 2];
    let half = *length(&mut first) / 2;
    *length(&mut first) = half;
    *length(&mut second) -= half;
    second.source.address += half * step(&whole.source);
    second.destination.address += half * step(&whole.destination);
    [first, second]
}

impl Timeline {
    /// # Safety
    /// As for [`Device::copy_rectangle`](omptarget_plugin_api::Device::copy_rectangle).
    pub unsafe fn copy(&mut self, mut rectangle: Rectangle) -> Result<()> {
        let Rectangle {
            direction,
            row_bytes,
            rows,
            slices,
            ..
        } = rectangle;
        if direction == Direction::WithinDevice {
            // SAFETY: the caller's promise.
            return unsafe { self.submit(&rectangle, Resources::default()) };
        }
        let host = *host_side(&mut rectangle);
        let span = span(&rectangle, &host);
        let range = host.address..host.address + span;
        self.settle(&range)?;

        let platform = self.gpu.platform;
        let bytes = slices * rows * row_bytes;
        // Locking is paid by the page, so it is wasted on a sparse rectangle.
        let share = if bytes > platform.options.largest_staged_copy && bytes >= span / 2 {
            // SAFETY: the caller's promise. Read-only pages, for one, may refuse to be locked.
            unsafe { platform.regions.lock(host.address, span) }.ok()
        } else {
            platform.regions.share(host.address, span)
        };
        // SAFETY: the caller's promise; the share keeps the host's side reachable.
        unsafe {
            let Some(share) = share else {
                return self.copy_through_staging(rectangle);
            };
            host_side(&mut rectangle).address = share.address;
            let is_pageable_target =
                direction == Direction::FromDevice && !share.is_of_allocation();
            let written = if is_pageable_target { range } else { 0..0 };
            self.submit(
                &rectangle,
                Resources {
                    _share: Some(share),
                    written,
                    ..Resources::default()
                },
            )
        }
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn copy_through_staging(&mut self, mut rectangle: Rectangle) -> Result<()> {
        let Rectangle {
            direction,
            row_bytes,
            rows,
            slices,
            ..
        } = rectangle;
        let row_pitch = row_bytes.next_multiple_of(WORD);
        let slice_pitch = rows * row_pitch;
        if slices * slice_pitch > PIECE_BYTES {
            // SAFETY: the caller's promise.
            return halves(&rectangle)
                .into_iter()
                .try_for_each(|half| unsafe { self.copy_through_staging(half) });
        }
        let buffer = self.gpu.platform.staging.take(slices * slice_pitch)?;
        let staged = Pitched {
            address: buffer.address,
            row_pitch,
            slice_pitch,
        };
        let mut resources = Resources {
            buffer: Some(buffer),
            ..Resources::default()
        };
        if direction == Direction::ToDevice {
            // SAFETY: the caller's promise; the buffer has room.
            unsafe {
                on_host(&Rectangle {
                    destination: staged,
                    ..rectangle
                })
            };
        } else {
            let unpack = Rectangle {
                source: staged,
                ..rectangle
            };
            let host = rectangle.destination;
            resources.written = host.address..host.address + span(&rectangle, &host);
            resources.unpack = Some(unpack);
        }
        *host_side(&mut rectangle) = staged;
        // SAFETY: the caller's promise; the operation keeps the buffer.
        unsafe { self.submit(&rectangle, resources) }
    }

    /// # Safety
    /// The GPU can reach both sides for as long as `resources` live.
    pub unsafe fn submit(&mut self, rectangle: &Rectangle, resources: Resources) -> Result<()> {
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            // Engines refuse odd or huge pitches, and may be switched off.
            if rectangle.rows * rectangle.slices > 1 && self.submit_whole(rectangle).is_ok() {
                Ok(())
            } else {
                rectangle
                    .row_transfers()
                    .try_for_each(|row| self.submit_row(&row, self.gpu))
            }
        };
        match outcome {
            Ok(()) => self.keep(resources),
            // Earlier rows may be in flight.
            Err(_) if self.wait().is_err() => std::mem::forget(resources),
            Err(_) => {}
        }
        outcome
    }

    /// # Safety
    /// As for [`submit`](Self::submit).
    unsafe fn submit_whole(&mut self, rectangle: &Rectangle) -> Result<()> {
        let side = |side: &Pitched| {
            let x = side.address % WORD;
            let slice = if rectangle.slices == 1 {
                0
            } else {
                side.slice_pitch
            };
            let fits =
                side.row_pitch.is_multiple_of(WORD) && x + rectangle.row_bytes <= side.row_pitch;
            let base = (side.address - x) as *mut c_void;
            fits.then_some((
                hsa_pitched_ptr_t {
                    base,
                    pitch: side.row_pitch,
                    slice,
                },
                hsa_dim3_t {
                    x: x as u32,
                    y: 0,
                    z: 0,
                },
            ))
        };
        let extent = [rectangle.row_bytes, rectangle.rows, rectangle.slices].map(u32::try_from);
        let (Some((to, to_offset)), Some((from, from_offset)), [Ok(x), Ok(y), Ok(z)]) = (
            side(&rectangle.destination),
            side(&rectangle.source),
            extent,
        ) else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "no engine copies this rectangle",
            ));
        };
        let direction = match rectangle.direction {
            Direction::ToDevice => hsaHostToDevice,
            Direction::FromDevice => hsaDeviceToHost,
            Direction::WithinDevice => hsaDeviceToDevice,
        };
        let (gpu, extent) = (self.gpu.agent, hsa_dim3_t { x, y, z });
        self.enqueue_copy(|count, dependencies, signal| {
            // SAFETY: the caller's promise.
            Ok(unsafe {
                gpu.driver.hsa_amd_memory_async_copy_rect(
                    &to,
                    &to_offset,
                    &from,
                    &from_offset,
                    &extent,
                    gpu.raw,
                    direction,
                    count,
                    dependencies,
                    signal,
                )
            }?)
        })
    }

    /// Device memory that is read belongs to `owner`.
    ///
    /// # Safety
    /// The agents can reach both sides until the copy has finished.
    unsafe fn submit_row(&mut self, row: &Transfer, owner: &Gpu) -> Result<()> {
        let (gpu, platform) = (self.gpu, self.gpu.platform);
        let (to_agent, from_agent) = match row.direction {
            Direction::ToDevice => (gpu.agent.raw, platform.cpu.raw),
            Direction::FromDevice => (platform.cpu.raw, owner.agent.raw),
            Direction::WithinDevice => (gpu.agent.raw, owner.agent.raw),
        };
        self.enqueue_copy(|count, dependencies, completion| {
            let copy = AsyncCopy {
                to: (row.destination, to_agent),
                from: (row.source, from_agent),
                bytes: row.bytes,
                dependencies: (count, dependencies),
                completion,
            };
            let crosses_link = row.direction != Direction::WithinDevice;
            // SAFETY: the caller's promise.
            Ok(unsafe { platform.engines.start(platform.driver, &copy, crosses_link) }?)
        })
    }

    /// # Safety
    /// As for [`Device::copy_from_peer`](omptarget_plugin_api::Device::copy_from_peer).
    pub unsafe fn copy_from_peer(&mut self, peer: &Gpu, transfer: &Transfer) -> Result<()> {
        let gpu = self.gpu;
        // Unlike allocations, an image's variables are never shared.
        let is_allocated = |address| {
            gpu.platform
                .regions
                .share(address, transfer.bytes)
                .as_ref()
                .is_some_and(Share::is_of_allocation)
        };
        let linked = gpu.pool.is_shared_with(peer.agent) && peer.pool.is_shared_with(gpu.agent);
        if !(linked && is_allocated(transfer.source) && is_allocated(transfer.destination)) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the GPUs cannot reach each other's memory",
            ));
        }
        // SAFETY: the caller's promise; both GPUs have access to both allocations.
        unsafe {
            self.submit_row(
                &Transfer {
                    direction: Direction::WithinDevice,
                    ..*transfer
                },
                peer,
            )
        }
    }
}

/// The distance from one side's first byte to just past its last.
fn span(rectangle: &Rectangle, side: &Pitched) -> usize {
    (rectangle.slices - 1) * side.slice_pitch
        + (rectangle.rows - 1) * side.row_pitch
        + rectangle.row_bytes
}

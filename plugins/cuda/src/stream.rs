//! Streams, events, and the copies that go through them.

use std::ffi::c_void;

use omptarget_plugin_api::{DeviceAddress, Direction, Pitched, Rectangle, Result, Transfer};

use crate::context::{Context, Owned};
use crate::driver::output;
use crate::sys::*;

pub type Stream = Owned<CUstream_st>;
pub type Event = Owned<CUevent_st>;

impl Stream {
    pub fn new(context: Context) -> Result<Self> {
        // SAFETY: the pointer is valid.
        context.create(|driver, raw| unsafe { driver.cuStreamCreate(raw, CU_STREAM_NON_BLOCKING) })
    }

    #[inline]
    pub fn wait(&self) -> Result<()> {
        // SAFETY: we own the stream.
        Ok(unsafe { self.context.enter()?.cuStreamSynchronize(self.raw) }?)
    }

    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: we own the stream.
        match unsafe { self.context.enter()?.cuStreamQuery(self.raw) } {
            Ok(()) => Ok(true),
            Err(failure) if failure.code == CUDA_ERROR_NOT_READY => Ok(false),
            Err(failure) => Err(failure.into()),
        }
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        Ok(unsafe { self.context.enter()?.cuEventRecord(event.raw, self.raw) }?)
    }

    pub fn hold_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        Ok(unsafe {
            self.context
                .enter()?
                .cuStreamWaitEvent(self.raw, event.raw, 0)
        }?)
    }

    /// # Safety
    /// As for [`Device::copy`](omptarget_plugin_api::Device::copy).
    pub unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        let &Transfer {
            direction,
            destination: to,
            source: from,
            bytes,
        } = transfer;
        let driver = self.context.enter()?;
        // SAFETY: the caller's promise.
        Ok(unsafe {
            match direction {
                Direction::ToDevice => {
                    driver.cuMemcpyHtoDAsync_v2(to as _, from as _, bytes, self.raw)
                }
                Direction::FromDevice => {
                    driver.cuMemcpyDtoHAsync_v2(to as _, from as _, bytes, self.raw)
                }
                Direction::WithinDevice => {
                    driver.cuMemcpyDtoDAsync_v2(to as _, from as _, bytes, self.raw)
                }
            }
        }?)
    }

    /// # Safety
    /// As for [`copy`](Self::copy), for every row.
    pub unsafe fn copy_rectangle(&self, rectangle: &Rectangle) -> Result<()> {
        // SAFETY: the caller's promise.
        match unsafe {
            self.context
                .enter()?
                .cuMemcpy3DAsync_v2(&describe(rectangle), self.raw)
        } {
            // The driver may refuse a pitch that is very large, or odd within the device.
            Err(failure) if failure.code == CUDA_ERROR_INVALID_VALUE => {
                // SAFETY: the caller's promise.
                rectangle
                    .row_transfers()
                    .try_for_each(|row| unsafe { self.copy(&row) })
            }
            outcome => Ok(outcome?),
        }
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn copy_from_peer(&self, peer: Context, transfer: &Transfer) -> Result<()> {
        let (to, from) = (
            transfer.destination as CUdeviceptr,
            transfer.source as CUdeviceptr,
        );
        let driver = self.context.enter()?;
        // SAFETY: the caller's promise.
        Ok(unsafe {
            driver.cuMemcpyPeerAsync(
                to,
                self.context.raw,
                from,
                peer.raw,
                transfer.bytes,
                self.raw,
            )
        }?)
    }

    /// # Safety
    /// As for [`Device::fill`](omptarget_plugin_api::Device::fill).
    pub unsafe fn fill(&self, address: DeviceAddress, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe {
            self.context
                .enter()?
                .cuMemsetD8Async(address.0 as _, value, bytes, self.raw)
        }?)
    }
}

fn describe(rectangle: &Rectangle) -> CUDA_MEMCPY3D {
    let &Rectangle {
        direction,
        destination,
        source,
        row_bytes,
        rows,
        slices,
    } = rectangle;
    let height = |side: Pitched| {
        if slices == 1 {
            rows
        } else {
            side.slice_pitch / side.row_pitch
        }
    };
    let (source_type, destination_type) = match direction {
        Direction::ToDevice => (CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE),
        Direction::FromDevice => (CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST),
        Direction::WithinDevice => (CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE),
    };
    // Of each side's two addresses, the driver reads the one that its type selects.
    CUDA_MEMCPY3D {
        srcMemoryType: source_type,
        srcHost: source.address as *const c_void,
        srcDevice: source.address as CUdeviceptr,
        srcPitch: source.row_pitch,
        srcHeight: height(source),
        dstMemoryType: destination_type,
        dstHost: destination.address as *mut c_void,
        dstDevice: destination.address as CUdeviceptr,
        dstPitch: destination.row_pitch,
        dstHeight: height(destination),
        WidthInBytes: row_bytes,
        Height: rows,
        Depth: slices,
        ..CUDA_MEMCPY3D::default()
    }
}

impl Event {
    pub fn new(context: Context, timed: bool) -> Result<Self> {
        let flags = if timed {
            CU_EVENT_DEFAULT
        } else {
            CU_EVENT_DISABLE_TIMING
        };
        // SAFETY: the pointer is valid.
        context.create(|driver, raw| unsafe { driver.cuEventCreate(raw, flags) })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: we own the event.
        Ok(unsafe { self.context.enter()?.cuEventSynchronize(self.raw) }?)
    }

    pub fn elapsed_ns_since(&self, start: &Self) -> Result<u64> {
        let driver = self.context.enter()?;
        // SAFETY: both events are alive.
        let milliseconds =
            output(|time| unsafe { driver.cuEventElapsedTime(time, start.raw, self.raw) })?;
        Ok((f64::from(milliseconds) * 1e6) as u64)
    }
}

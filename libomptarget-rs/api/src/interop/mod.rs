//! Passing streams and contexts to and from other GPU libraries.

#[cfg(feature = "cust")]
mod cust;
#[cfg(feature = "hip-sys")]
mod hip;

use std::ffi::c_void;

use omptarget_plugin_api::client;

use crate::device::{Device, Family};
use crate::error::{During, Error, Result};
use crate::memory::{Memory, MemoryMut};
use crate::stream::Stream;

/// The vendor's own objects behind a [`Stream`]. On a host device all are null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NativeHandles {
    /// A `CUdevice` or an `hsa_agent_t`, by value.
    pub device: *mut c_void,
    /// The device's primary `CUcontext`. Null for AMD.
    pub context: *mut c_void,
    /// A `CUstream` or an `hsa_queue_t *`, valid while the stream lives. A packet needs its barrier
    /// bit to follow our work.
    pub stream: *mut c_void,
}

impl Device {
    /// The NVIDIA GPU behind another library's `CUdevice` and `CUcontext`.
    ///
    /// We work in each GPU's primary context, as CUDA's runtime API does. Any other is an error.
    pub fn from_cuda(ordinal: i32, context: *mut c_void) -> Result<Self> {
        let is_it = |device: &Self| {
            device.family() == Family::Cuda && ordinal.try_into() == Ok(device.index())
        };
        let device = Self::all()?
            .into_iter()
            .find(is_it)
            .ok_or_else(|| Error::NoDevice {
                reason: format!("no NVIDIA GPU has the ordinal {ordinal}"),
            })?;
        if device.stream()?.native_handles().context != context {
            return Err(Error::invalid(format_args!(
                "{context:?} is not the primary context of {device}"
            )));
        }
        Ok(device)
    }

    pub(crate) fn check_family(self, family: Family) -> Result<()> {
        if self.family() == family {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "{self} is not of the family {family:?}"
        )))
    }
}

impl Stream {
    /// Queues our work in another library's `CUstream`. Dropping the result waits for that stream,
    /// but does not destroy it.
    ///
    /// # Safety
    /// `stream` belongs to `device`'s primary context, and lives until the result has been dropped.
    /// It is the same stream on every thread, which `CU_STREAM_PER_THREAD` is not.
    pub unsafe fn from_cuda(device: Device, stream: *mut c_void) -> Result<Self> {
        device.check_family(Family::Cuda)?;
        // SAFETY: the caller's promise.
        let stream = unsafe { device.handle()?.adopt_stream(stream) };
        Ok(Self::new(device, stream.during("adopt a stream")?))
    }

    /// The objects through which another library can join in. What it queues in the stream
    /// is ordered with our work, and our waits cover it.
    pub fn native_handles(&self) -> NativeHandles {
        let handles = self.queue.with(client::Stream::native_handles);
        NativeHandles {
            device: handles.device,
            context: handles.context,
            stream: handles.stream,
        }
    }

    /// The address of memory that another library will read, in work that it queues in this
    /// `CUstream` before the memory is next used. That is then ordered like a launch of ours.
    pub fn ptr<M: Memory>(&self, memory: &M) -> Result<*const M::Element> {
        Ok(self.reads(memory.span())? as _)
    }

    /// Like [`ptr`](Self::ptr), for memory that it will write.
    pub fn ptr_mut<M: MemoryMut>(&self, memory: &mut M) -> Result<*mut M::Element> {
        Ok(self.writes(memory.span())? as _)
    }
}

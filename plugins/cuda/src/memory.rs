//! Allocating and pinning.

use std::collections::HashMap;
use std::ffi::c_void;

use omptarget_plugin_api::{DeviceAddress, Error, ErrorKind, MemoryKind, Result};
use parking_lot::Mutex;

use crate::driver::{Driver, output};
use crate::sys::*;

pub fn allocate(driver: &Driver, kind: MemoryKind, bytes: usize) -> Result<DeviceAddress> {
    // SAFETY: each call stores one address. With unified addressing, which every 64-bit driver
    // has, kernels see pinned allocations at the host's address.
    let address = output(|address: *mut CUdeviceptr| unsafe {
        match kind {
            MemoryKind::Device => driver.cuMemAlloc_v2(address, bytes),
            MemoryKind::Managed => driver.cuMemAllocManaged(address, bytes, CU_MEM_ATTACH_GLOBAL),
            MemoryKind::Pinned => {
                let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
                driver.cuMemHostAlloc(address.cast(), bytes, flags)
            }
        }
    });
    match address {
        Ok(address) => Ok(DeviceAddress(address as usize)),
        // The size is the only value that can be wrong.
        Err(failure) if failure.code == CUDA_ERROR_INVALID_VALUE => Err(Error::new(
            ErrorKind::OutOfMemory,
            Error::from(failure).to_string(),
        )),
        Err(failure) => Err(failure.into()),
    }
}

/// # Safety
/// As for [`Device::free`](omptarget_plugin_api::Device::free).
pub unsafe fn free(driver: &Driver, kind: MemoryKind, address: DeviceAddress) -> Result<()> {
    // SAFETY: the caller's promise.
    Ok(unsafe {
        match kind {
            MemoryKind::Device | MemoryKind::Managed => {
                driver.cuMemFree_v2(address.0 as CUdeviceptr)
            }
            MemoryKind::Pinned => driver.cuMemFreeHost(address.0 as *mut c_void),
        }
    }?)
}

pub fn is_known(driver: &Driver, address: usize) -> bool {
    // The call for a single attribute fails on ordinary memory, which NVIDIA's tools report.
    let mut attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    // SAFETY: there is one attribute, and a place of its type for the answer.
    let kind = output(|kind: *mut CUmemorytype| unsafe {
        driver.cuPointerGetAttributes(1, &mut attribute, &mut kind.cast(), address as CUdeviceptr)
    });
    !kind.is_ok_and(|kind| kind == 0)
}

/// The host ranges that we registered, by start. The driver registers a range once for all
/// devices, but each of them may pin it.
#[derive(Default)]
pub struct Pins(Mutex<HashMap<usize, Pin>>);

struct Pin {
    bytes: usize,
    users: usize,
}

impl Pins {
    /// # Safety
    /// As for [`Device::pin`](omptarget_plugin_api::Device::pin).
    pub unsafe fn pin(&self, driver: &Driver, host: usize, bytes: usize) -> Result<DeviceAddress> {
        let start = host as *mut c_void;
        let mut pins = self.0.lock();
        match pins.get_mut(&host) {
            Some(pin) if bytes <= pin.bytes => pin.users += 1,
            _ => {
                let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
                // SAFETY: the caller's promise.
                let register = |flags| unsafe { driver.cuMemHostRegister_v2(start, bytes, flags) };
                // Constant data can only be registered as such.
                register(flags).or_else(|first| match first.code {
                    CUDA_ERROR_INVALID_VALUE | CUDA_ERROR_OPERATING_SYSTEM => {
                        register(flags | CU_MEMHOSTREGISTER_READ_ONLY).or(Err(first))
                    }
                    _ => Err(first),
                })?;
                pins.insert(host, Pin { bytes, users: 1 });
            }
        }
        drop(pins);
        // SAFETY: the range is registered, and on failure we give up the share just taken.
        unsafe {
            let address = output(|address| driver.cuMemHostGetDevicePointer_v2(address, start, 0));
            let address = address.inspect_err(|_| drop(self.unpin(driver, host)))?;
            Ok(DeviceAddress(address as usize))
        }
    }

    /// # Safety
    /// As for [`Device::unpin`](omptarget_plugin_api::Device::unpin).
    pub unsafe fn unpin(&self, driver: &Driver, host: usize) -> Result<()> {
        let mut pins = self.0.lock();
        if let Some(pin) = pins.get_mut(&host).filter(|pin| pin.users > 1) {
            pin.users -= 1;
            return Ok(());
        }
        pins.remove(&host);
        // SAFETY: the caller's promise.
        Ok(unsafe { driver.cuMemHostUnregister(host as *mut c_void) }?)
    }
}

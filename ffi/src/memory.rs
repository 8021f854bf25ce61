//! The routines that allocate, look up and associate device memory (OpenMP 5.2, 18.8).

use std::ffi::{c_int, c_void};

use omptarget_core::internal::{Device, Error, Result, Side};
use omptarget_plugin_api::{DeviceAddress, MemoryKind};

use crate::copies::{null_pointer, too_large};
use crate::devices::for_routine;
use crate::process::runtime;
use crate::report::{or_warn, status};

fn allocate(routine: &str, kind: MemoryKind, bytes: usize, device: c_int) -> usize {
    let allocated = for_routine(routine, device).and_then(|side| match side {
        _ if bytes == 0 || bytes > isize::MAX as usize => Ok(0),
        // SAFETY: `malloc` takes any size.
        Side::Host => Ok(unsafe { libc::malloc(bytes) } as usize),
        Side::Device(device) => Ok(device.allocate(kind, bytes)?.unwrap_or_default().0),
    });
    or_warn(routine, allocated).unwrap_or(0)
}

unsafe fn free(routine: &str, address: usize, device: c_int) {
    let side = for_routine(routine, device);
    if address == 0 {
        return;
    }
    // libomp's allocators name the default device, which may have changed since.
    let owner = runtime()
        .numbered_devices()
        .find(|device| device.owns(DeviceAddress(address)));
    // SAFETY: the program is done with the memory, which it got from the matching routine.
    let freed = unsafe {
        match owner.map(Side::Device).map_or(side, Ok) {
            Ok(Side::Device(device)) => device.free(DeviceAddress(address)),
            side => side.map(|_| libc::free(address as *mut c_void)),
        }
    };
    if !freed.as_ref().is_err_and(Error::is_after_shutdown) {
        or_warn(routine, freed);
    }
}

macro_rules! allocators {
    ($($allocate:ident, $free:ident: $kind:ident;)*) => {$(
        #[export]
        extern "C" fn $allocate(bytes: usize, device: c_int) -> usize {
            allocate(stringify!($allocate), MemoryKind::$kind, bytes, device)
        }

        #[export]
        unsafe extern "C" fn $free(address: usize, device: c_int) {
            // SAFETY: the routine's contract.
            unsafe { free(stringify!($free), address, device) }
        }
    )*};
}

allocators! {
    omp_target_alloc, omp_target_free: Device;
    llvm_omp_target_alloc_device, llvm_omp_target_free_device: Device;
    llvm_omp_target_alloc_host, llvm_omp_target_free_host: Pinned;
    llvm_omp_target_alloc_shared, llvm_omp_target_free_shared: Managed;
}

#[export]
unsafe extern "C" fn llvm_omp_target_lock_mem(host: usize, bytes: usize, device: c_int) -> usize {
    let routine = "llvm_omp_target_lock_mem";
    let pinned = for_routine(routine, device).and_then(|side| match side {
        _ if host == 0 || bytes == 0 || host.checked_add(bytes).is_none() => Ok(0),
        Side::Host => Ok(host),
        // SAFETY: the routine's contract.
        Side::Device(device) => Ok(unsafe { device.pin(host, bytes) }?.0),
    });
    or_warn(routine, pinned).unwrap_or(0)
}

#[export]
unsafe extern "C" fn llvm_omp_target_unlock_mem(host: usize, device: c_int) {
    let routine = "llvm_omp_target_unlock_mem";
    let unpinned = for_routine(routine, device).and_then(|side| match side {
        // SAFETY: the routine's contract.
        Side::Device(device) if host != 0 => unsafe { device.unpin(host) },
        _ => Ok(()),
    });
    or_warn(routine, unpinned);
}

fn mapped_address(host: usize, device: c_int) -> usize {
    let routine = "omp_get_mapped_ptr";
    let found = for_routine(routine, device).and_then(|side| match side {
        Side::Device(device) if host != 0 => Ok(device.mapped_address(host)?.unwrap_or_default().0),
        _ => Ok(host),
    });
    or_warn(routine, found).unwrap_or(0)
}

#[export]
extern "C" fn omp_target_is_present(host: usize, device: c_int) -> c_int {
    let routine = "omp_target_is_present";
    let is_present = for_routine(routine, device).and_then(|side| match side {
        Side::Device(device) if host != 0 => device.is_mapped(host),
        _ => Ok(host != 0),
    });
    or_warn(routine, is_present).unwrap_or(false).into()
}

#[export]
extern "C" fn omp_get_mapped_ptr(host: usize, device: c_int) -> usize {
    // OpenMP 5.2, 18.8.11: for a device number that is too large, the answer is null.
    let is_too_large = device > 0 && crate::devices::by_number(i64::from(device) - 1).is_none();
    if is_too_large {
        0
    } else {
        mapped_address(host, device)
    }
}

#[export]
extern "C" fn omp_target_is_accessible(host: usize, bytes: usize, device: c_int) -> c_int {
    let routine = "omp_target_is_accessible";
    let is_accessible = match or_warn(routine, for_routine(routine, device)) {
        _ if host == 0 || host.checked_add(bytes).is_none() => false,
        Some(Side::Device(device)) => device.reaches_host_memory() || device.shares(host, bytes),
        side => side.is_some(),
    };
    is_accessible.into()
}

fn needs_device(routine: &str, device: c_int) -> Result<&'static Device> {
    match for_routine(routine, device)? {
        Side::Device(device) => Ok(device),
        Side::Host => Err(Error::refused(
            "the device is the host, whose data needs no association",
        )),
    }
}

#[export]
extern "C" fn omp_target_associate_ptr(
    host: usize,
    storage: usize,
    bytes: usize,
    offset: usize,
    device: c_int,
) -> c_int {
    let routine = "omp_target_associate_ptr";
    let associate = || {
        let device = needs_device(routine, device)?;
        if host == 0 || storage == 0 {
            return Err(null_pointer());
        }
        device.associate(
            host,
            DeviceAddress(storage.checked_add(offset).ok_or_else(too_large)?),
            bytes,
        )
    };
    status(routine, associate())
}

#[export]
extern "C" fn omp_target_disassociate_ptr(host: usize, device: c_int) -> c_int {
    let routine = "omp_target_disassociate_ptr";
    status(
        routine,
        needs_device(routine, device).and_then(|device| device.disassociate(host)),
    )
}

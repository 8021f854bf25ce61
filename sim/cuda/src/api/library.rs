//! Start-up, versions, error texts and the names of old ABIs.

use crate::driver::Driver;
use crate::entry::{Out, exports, lock, watch_exit_and_fork};
use crate::error::{self, Code, Result, require};
use crate::queue::NEXT_COPY_MAY_RACE;
use omptarget_sim_core::memory::{TENTATIVE, asks_whether_labels_are_wanted, label_name};
use std::ffi::{CStr, c_char};

impl Driver {
    /// The functions of later drivers cannot vanish from the symbol table, so they fail instead.
    pub fn require_version(&self, version: u32) -> Result {
        match self.version >= version {
            true => Ok(()),
            false => Err(Code::NotSupported
                .because("a driver as old as OMPTARGET_SIM_CUDA_VERSION says lacks this function")),
        }
    }
}

exports! {
    Nothing fn cuInit(driver, flags: u32) {
        require(flags == 0, "the flags must be 0")?;
        if driver.devices.is_empty() {
            return Err(Code::NoDevice.into());
        }
        if !std::mem::replace(&mut driver.initialized, true) {
            watch_exit_and_fork();
        }
        Ok(())
    }

    Nothing fn cuDriverGetVersion(driver, version: Out<u32>) {
        version.set(driver.version)
    }

    Nothing fn cuMemAlloc | cuMemFree | cuMemAllocHost | cuMemGetInfo | cuMemGetAddressRange | cuMemHostRegister
        | cuMemHostGetDevicePointer | cuMemcpyHtoD | cuMemcpyDtoH | cuMemcpyDtoD | cuMemcpyHtoDAsync | cuMemcpyDtoHAsync
        | cuMemcpyDtoDAsync | cuMemcpy2D | cuMemcpy2DAsync | cuMemcpy3D | cuMemcpy3DAsync | cuMemsetD8 | cuMemsetD16
        | cuMemsetD32 | cuModuleGetGlobal | cuDeviceTotalMem(_) {
        Err(Code::NotSupported.because("this symbol has the old ABI; look up the name that ends in _v2"))
    }
}

fn give_text(result: Out<*const c_char>, text: Option<&'static CStr>) -> u32 {
    let written = result.set(text.map_or(std::ptr::null(), CStr::as_ptr));
    if written.is_ok() && text.is_some() {
        0
    } else {
        Code::InvalidValue as u32
    }
}

/// This and `cuGetErrorString` bypass the driver, so that they work when it does not.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(code: u32, name: Out<*const c_char>) -> u32 {
    give_text(name, error::describe(code).map(|(name, _)| name))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(code: u32, text: Out<*const c_char>) -> u32 {
    give_text(text, error::describe(code).map(|(_, text)| text))
}

/// Describes a runtime's sub-allocations: see `Memory::label`. Real drivers lack this symbol.
///
/// With `what` 3 it turns unified memory on, or for a `size` of 0 only asks whether it would.
/// Returns whether the label was accepted.
///
/// # Safety
/// `name` must point to `name_length` bytes, unless that is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn omptarget_sim_label(
    what: u32,
    address: u64,
    size: u64,
    name: *const u8,
    name_length: usize,
) -> bool {
    const HOST_MEMORY: u32 = 3;
    // SAFETY: the caller's promise.
    let name = unsafe { label_name(name, name_length) };
    let _visit = omptarget_sim_core::Visit::begin();
    let Some(mut driver) = lock() else {
        return false;
    };
    if what == HOST_MEMORY {
        let settings = &mut driver.settings;
        settings.unified_memory |= settings.offers_unified_memory && size != 0;
        return settings.offers_unified_memory;
    }
    if asks_whether_labels_are_wanted(what, size) {
        return driver.settings.red_zones;
    }
    NEXT_COPY_MAY_RACE.set(what == TENTATIVE);
    let outcome = driver.memory.label(what, address, size, &name);
    outcome
        .inspect_err(|reason| driver.warn(format_args!("omptarget_sim_label: {reason}")))
        .is_ok()
}

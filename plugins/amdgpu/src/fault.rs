//! Failures that end all GPU work in the process.
//!
//! The runtime reports them on its own thread, and by default aborts. After one, signals may never
//! change, so every wait also looks here.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_plugin_api::{Error, ErrorKind, Result};

use crate::agent::Agent;
use crate::driver::Driver;
use crate::sys::*;

const ADDRESS_HINT: &str =
    "look for a missing map clause; deep calls may need a larger LIBOMPTARGET_STACK_SIZE";

static FIRST_FAULT: OnceLock<Error> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

/// Fails in a forked child, which lacks the queues and signals that its parent mapped.
#[inline]
pub fn check_process() -> Result<()> {
    if FORKED.load(Ordering::Relaxed) {
        let cause = "a process cannot use AMD GPUs if it was forked after its parent did";
        return Err(Error::new(ErrorKind::ShutDown, cause));
    }
    Ok(())
}

/// Fails once queued work can no longer be expected to finish.
#[inline]
pub fn check() -> Result<()> {
    check_process()?;
    FIRST_FAULT.get().map_or(Ok(()), |fault| Err(fault.clone()))
}

pub fn report(message: String) {
    let _ = FIRST_FAULT.set(Error::other(message));
}

/// Starts to watch for `gpu`'s memory faults, and for forks.
pub fn watch(gpu: Agent) -> Result<()> {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    // SAFETY: the plugin is never unloaded, and the second callback's data is a plain number.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        Ok(gpu.driver.hsa_amd_register_system_event_handler(
            Some(on_system_event),
            gpu.raw.handle as *mut c_void,
        )?)
    }
}

/// Anything but success leaves the event to other handlers, or to the runtime's abort.
unsafe extern "C" fn on_system_event(
    event: *const hsa_amd_event_t,
    gpu: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the runtime passes a valid event, whose type selects the member of the union.
    let fault = unsafe {
        if (*event).event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT {
            return HSA_STATUS_ERROR;
        }
        (*event).__bindgen_anon_1.memory_fault
    };
    if fault.agent.handle != gpu as u64 {
        return HSA_STATUS_ERROR;
    }
    let reasons = [
        (
            HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT,
            ", which is not mapped",
        ),
        (HSA_AMD_MEMORY_FAULT_READ_ONLY, ", which is read-only"),
        (HSA_AMD_MEMORY_FAULT_NX, ", which is not executable"),
        (
            HSA_AMD_MEMORY_FAULT_HOST_ONLY,
            ", which only the host may use",
        ),
        (
            HSA_AMD_MEMORY_FAULT_DRAMECC | HSA_AMD_MEMORY_FAULT_SRAMECC,
            ", through an ECC failure",
        ),
        (HSA_AMD_MEMORY_FAULT_HANG, ", and was reset after a hang"),
    ];
    let applies = |(bits, _): &(_, _)| fault.fault_reason_mask & bits != 0;
    let reasons: String = reasons
        .into_iter()
        .filter(applies)
        .map(|(_, reason)| reason)
        .collect();
    report(format!(
        "the GPU faulted at address {:#x}{reasons} ({ADDRESS_HINT})",
        fault.virtual_address
    ));
    HSA_STATUS_SUCCESS
}

/// # Safety
/// `driver` points to a static [`Driver`].
pub unsafe extern "C" fn on_queue_error(
    status: hsa_status_t,
    _: *mut hsa_queue_t,
    driver: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let cause = unsafe { &*driver.cast::<Driver>() }.describe(status);
    let hint = match status {
        HSA_STATUS_ERROR_EXCEPTION => "a trap, as after a failed assert or a C++ `throw`",
        HSA_STATUS_ERROR_OUT_OF_RESOURCES => {
            "the stacks may not fit; try a smaller LIBOMPTARGET_STACK_SIZE"
        }
        _ => ADDRESS_HINT,
    };
    report(format!("a kernel failed with {cause} ({hint})"));
}

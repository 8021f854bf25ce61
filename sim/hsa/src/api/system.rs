//! Starting, stopping and asking about the runtime.

use std::ffi::{c_char, c_void};

use omptarget_sim_core::memory::{asks_whether_labels_are_wanted, label_name};

use super::{Answer, Out};
use crate::entry::{exports, lock};
use crate::runtime::TICKS_PER_SECOND;
use crate::status::Status;
use crate::work::{EventFunction, EventHandler};

exports! {
    fn hsa_init(runtime) {
        // This is ROCr's answer on a machine with no AMD GPU.
        if runtime.profile.gpus.is_empty() {
            return Err(Status::OutOfResources.into());
        }
        runtime.users += 1;
        Ok(())
    }

    fn hsa_shut_down(runtime) {
        runtime.users -= 1;
        if runtime.users == 0 {
            if runtime.objects.work.is_pending() {
                runtime.warn("the runtime is shut down with unfinished packets or copies");
            }
            runtime.reset();
            runtime.write_statistics();
        }
        Ok(())
    }

    fn hsa_status_string(_, status: u32, text: Out<*const c_char>) {
        text.set(Status::text(status).ok_or(Status::InvalidArgument)?.as_ptr())
    }

    fn hsa_system_get_info(runtime, attribute: u32, answer: Answer) {
        let profile = &runtime.profile;
        match attribute {
            0 | 1 => answer.give(1u16),                                   // VERSION_MAJOR, VERSION_MINOR
            2 => answer.give(runtime.now()),                              // TIMESTAMP
            3 => answer.give(TICKS_PER_SECOND),                           // TIMESTAMP_FREQUENCY
            4 => answer.give(u64::MAX),                                   // SIGNAL_MAX_WAIT
            0x201 => answer.give(true),                                   // SVM_SUPPORTED
            0x202 => answer.give(profile.xnack),                          // SVM_ACCESSIBLE_BY_DEFAULT
            0x206 if profile.rocm >= (6, 0) => answer.give(profile.xnack), // XNACK_ENABLED
            _ => Err(Status::InvalidArgument.into()),
        }
    }

    fn hsa_amd_register_system_event_handler(runtime, function: Option<EventFunction>, data: *mut c_void) {
        let function = function.ok_or_else(|| Status::InvalidArgument.because("the callback is null"))?;
        runtime.objects.event_handlers.push(EventHandler { function, data: data as usize });
        Ok(())
    }
}

/// Describes a runtime's sub-allocations. Only simulated drivers have it, and it is not counted.
/// Returns whether the label was accepted.
///
/// # Safety
/// `name` points to `name_length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn omptarget_sim_label(
    what: u32,
    address: u64,
    size: u64,
    name: *const u8,
    name_length: usize,
) -> bool {
    // SAFETY: the caller's promise.
    let name = unsafe { label_name(name, name_length) };
    let _visit = omptarget_sim_core::Visit::begin();
    lock().is_some_and(|mut runtime| {
        if asks_whether_labels_are_wanted(what, size) {
            return runtime.settings.red_zones;
        }
        let outcome = runtime.memory.label(what, address, size, &name);
        outcome
            .inspect_err(|reason| runtime.warn(format_args!("omptarget_sim_label: {reason}")))
            .is_ok()
    })
}

//! What a forked child does about the constructs of threads that it does not have.

use omptarget_plugin_api::Features;

use crate::device::{Device, Open};
use crate::mapping;
use crate::runtime::Runtime;
use crate::streams::write_pointers;

/// Takes back their references, and drops the mappings that they had not finished filling.
///
/// # Safety
/// This is the only thread, and the runtime was [frozen](Runtime::freeze) during the fork.
pub unsafe fn forget_other_threads(runtime: &Runtime) {
    runtime.discovery.reset();
    for device in runtime.numbered_devices() {
        device.set_up.reset();
        if let Some(open) = device.if_open() {
            // SAFETY: the caller's promise.
            unsafe { abandon_lanes(device, open) };
        }
    }
}

/// The lanes stay locked for ever.
unsafe fn abandon_lanes(device: &Device, open: &Open) {
    for slot in open
        .lanes
        .all()
        .filter(|slot| !slot.is_this_threads() && slot.lane.try_lock().is_none())
    {
        // SAFETY: its holder is gone. What is read of the plan changes only with the table locked.
        let lane = unsafe { slot.lane.abandoned() };
        let is_unfinished = lane.plan.uses_ticket;
        if device.has(Features::SYNCHRONOUS) {
            if is_unfinished && lane.plan.is_open() {
                // SAFETY: the plan still pins their storage. The table has them as attached.
                unsafe { write_pointers(&lane.plan.segments) };
            }
            let mut plan = mapping::abandon(&lane.plan, &mut open.table.lock(), !is_unfinished);
            // A failure only leaks the memory.
            let _ = open.pool.release(&mut plan.released);
        }
        slot.beacon.finish_round();
    }
}

//! A variable's `_ALL` form is for the host too (OpenMP 6.0, 3.2), and libomp does not read it.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_plugin_api::Controls;

use crate::libomp::libomp;

/// Hands libomp each one whose plain form is not set. It would take `OMP_THREAD_LIMIT` too late for
/// this thread, and for a limit on the host devices.
pub fn pass_on() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if IS_DONE.swap(true, Ordering::Relaxed) {
        return;
    }
    let controls = Controls::of_host();
    for (name, value) in [
        ("OMP_NUM_TEAMS", controls.teams),
        ("OMP_TEAMS_THREAD_LIMIT", controls.teams_thread_limit),
        ("OMP_NUM_THREADS", controls.threads),
    ] {
        if let Some(value) = value.filter(|_| env::var_os(name).is_none())
            && let Some(libomp) = libomp()
        {
            libomp.set_variable(name, value.into());
        }
    }
}

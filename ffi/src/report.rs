//! What becomes of failures, and the exports that print.

use std::ffi::c_int;
use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use omptarget_core::internal::{Error, Result, is_another_thread_exiting};
use omptarget_plugin_api::settings::warn;

use crate::abi::{FAILURE, SUCCESS};
use crate::listeners::log::{describe_mappings, log_mappings, set_info_mask};
use crate::process::runtime;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// OpenMP's error termination. There is no falling back to the host after a failure, since the
/// data may be half way to the device.
#[cold]
pub fn fatal(error: impl Display) -> ! {
    // SAFETY: `stdout` is always open. `abort` would lose what the program has printed.
    unsafe { libc::fflush(stdout) };
    runtime().numbered_devices().for_each(log_mappings);
    let _ = std::io::stderr().write_all(format!("omptarget error: {error}\n").as_bytes());
    std::process::abort()
}

#[cold]
pub fn fail(error: Error) -> ! {
    let_exit_finish(&error);
    fatal(error)
}

/// A thread whose driver has gone because another one is ending the process is not to change how
/// that ends. The wait is bounded, as an exit handler may be waiting for this thread.
pub fn let_exit_finish(error: &Error) {
    if error.is_after_shutdown() && is_another_thread_exiting() {
        std::thread::sleep(Duration::from_secs(20));
    }
}

/// For routines that can return a failure: the value, or `None` after saying why. A region's fault
/// ends the program, wherever it shows.
pub fn or_warn<T>(routine: &str, result: Result<T>) -> Option<T> {
    result
        .inspect_err(let_exit_finish)
        .map_err(|error| match error.is_late() {
            true => fatal(format_args!("{routine} failed: {error}")),
            false => warn(format_args!("{routine} failed: {error}")),
        })
        .ok()
}

pub fn status(routine: &str, result: Result<()>) -> c_int {
    or_warn(routine, result).map_or(FAILURE, |()| SUCCESS)
}

/// Prints through C's `stdout`, to keep its place among the program's own output.
fn print(text: &str) {
    // SAFETY: the bytes are valid, and `stdout` is always open.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
}

#[export]
extern "C" fn __tgt_set_info_flag(mask: u32) {
    let runtime = runtime();
    set_info_mask(mask);
    runtime.invalidate_caches();
}

#[export]
extern "C" fn ompx_dump_mapping_tables() {
    runtime()
        .numbered_devices()
        .for_each(|device| print(&describe_mappings(device)));
}

/// Returns whether there is such a device.
#[export]
extern "C" fn __tgt_print_device_info(number: i64) -> c_int {
    let Some(device) = crate::devices::by_number(number) else {
        return 0;
    };
    let info = device.info();
    print(&format!(
        "{device}: {}\n  uid: {}\n  memory: {} bytes\n  compute units: {}\n  warp size: {}\n",
        info.name, info.uid, info.memory_bytes, info.compute_units, info.warp_size
    ));
    1
}

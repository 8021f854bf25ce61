//! The process's one runtime, and what `fork` and `exit` do to it.
//!
//! It is never torn down: destructors and other threads use devices until the very end.

use std::any::Any;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_core::internal::{Family, Runtime, catch_up, forget_other_threads};
use omptarget_plugin_api::client::Plugin;
use omptarget_plugin_api::{self as plugin, settings};

#[cfg(linked)]
use crate::linked::plugin_source;
use crate::listeners::{check, log, recorder};
use crate::{driver_exit, libomp, report};

static RUNTIME: OnceLock<&'static Runtime> = OnceLock::new();
static IS_CHILD: AtomicBool = AtomicBool::new(false);
static HAS_PARENTS_GPU: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The locks that the forking thread holds. It has no destructor, so it works at exit too.
    static FROZEN: ManuallyDrop<RefCell<Option<Box<dyn Any>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

#[inline]
pub fn runtime() -> &'static Runtime {
    RUNTIME.get().copied().unwrap_or_else(start)
}

#[cold]
fn start() -> &'static Runtime {
    // Found first, since the loader's lock must not be awaited inside the cell. The program may
    // also change its directory later.
    let (source, checker) = (plugin_source(), check::find());
    RUNTIME.get_or_init(|| {
        checker.into_iter().for_each(check::start);
        // SAFETY: the handlers stay loaded, as this library is never unloaded.
        unsafe {
            libc::atexit(log_what_is_left);
            libc::pthread_atfork(
                Some(before_fork),
                Some(after_fork),
                Some(after_fork_in_child),
            )
        };
        log::start_from_environment();
        recorder::start_from_environment();
        // SAFETY: as above. It runs before the profile is closed.
        unsafe { libc::atexit(driver_exit::run_held_handlers) };
        Runtime::new(move |family| open_plugin(&source, family))
    })
}

/// Loads plugins from `omptarget/` beside the library itself, wherever a link to it may be.
#[cfg(not(linked))]
fn plugin_source() -> impl Fn(Family) -> plugin::Result<Plugin> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    let us = crate::files::file_holding(start as *const () as usize).expect("this code is loaded");
    // SAFETY: the loader keeps the name while the library is loaded.
    let path = Path::new(OsStr::from_bytes(
        unsafe { CStr::from_ptr(us.dli_fname) }.to_bytes(),
    ));
    let real = path.canonicalize();
    let directory = real.as_deref().unwrap_or(path).with_file_name("omptarget");
    // SAFETY: the plugins are installed with this library.
    move |family| unsafe { Plugin::load(&directory, family.name()) }
}

fn open_plugin(
    source: impl Fn(Family) -> plugin::Result<Plugin>,
    family: Family,
) -> plugin::Result<Plugin> {
    let is_cuda = family == Family::Cuda;
    let plugin = match is_cuda {
        true => driver_exit::starting_cuda(|| source(family)),
        false => source(family),
    }?;
    if family != Family::Host {
        driver_exit::before_drivers(before_drivers_exit, is_cuda);
    }
    Ok(plugin)
}

extern "C" fn log_what_is_left() {
    runtime().numbered_devices().for_each(log::log_mappings);
}

pub fn finish_pending_work() {
    // A child lacks the threads that would do it.
    if !IS_CHILD.load(Ordering::Relaxed) {
        libomp::finish_target_tasks();
    }
}

/// Waits for the regions that have run ahead. A fault ends the program, as it would have in its region.
pub fn finish_backlogs() {
    let devices = runtime().numbered_devices();
    for device in devices.filter(|device| !device.is_in_use_by_this_thread()) {
        match catch_up(device) {
            Err(error) if !error.is_after_shutdown() => report::fatal(error),
            _ => {}
        }
    }
}

extern "C" fn before_drivers_exit() {
    finish_pending_work();
    // A child shares none of its parent's GPU state.
    if HAS_PARENTS_GPU.load(Ordering::Relaxed) {
        return;
    }
    finish_backlogs();
    if let Err(error) = runtime().run_destructors() {
        settings::warn(format_args!("a device destructor failed: {error}"));
    }
}

extern "C" fn before_fork() {
    let frozen = RUNTIME
        .get()
        .map(|runtime| Box::new(runtime.freeze()) as Box<dyn Any>);
    FROZEN.with(|held| held.replace(frozen));
}

extern "C" fn after_fork() {
    FROZEN.with(|held| held.take());
}

extern "C" fn after_fork_in_child() {
    after_fork();
    IS_CHILD.store(true, Ordering::Relaxed);
    if let Some(runtime) = RUNTIME.get() {
        let has_gpu = runtime
            .numbered_devices()
            .any(|device| device.family() != Family::Host);
        HAS_PARENTS_GPU.store(has_gpu, Ordering::Relaxed);
        // SAFETY: this is the child, and `before_fork` froze the runtime.
        unsafe { forget_other_threads(runtime) };
    }
}

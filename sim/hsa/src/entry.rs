//! What every call goes through, and the life of the runtime in its process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_sim_core::{PATIENCE_AT_EXIT, Visit, report_error};
use parking_lot::{Mutex, MutexGuard};

use crate::runtime::Runtime;
use crate::status::{Error, Result, Status};

/// The runtime with its lock, which waits and callbacks give up from time to time.
pub type Locked = MutexGuard<'static, Runtime>;

static RUNTIME: OnceLock<Option<Mutex<Runtime>>> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

/// Gives `None` if the settings are wrong, which is reported once, and in a forked child, where
/// the kernel's driver refuses calls too.
pub fn lock() -> Option<Locked> {
    extern "C" fn forked() {
        FORKED.store(true, Ordering::Relaxed);
    }
    omptarget_sim_core::check::hooks();
    let create = || {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };
        Runtime::new()
            .map(Mutex::new)
            .inspect_err(|message| report_error(message))
            .ok()
    };
    (!FORKED.load(Ordering::Relaxed))
        .then(|| RUNTIME.get_or_init(create).as_ref().map(Mutex::lock))?
}

/// Runs after the exit handlers, which may still use the GPU.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn write_statistics() {
        let runtime = RUNTIME
            .get()
            .and_then(Option::as_ref)
            .filter(|_| !FORKED.load(Ordering::Relaxed) && !Visit::is_under_way());
        if let Some(runtime) = runtime.and_then(|runtime| runtime.try_lock_for(PATIENCE_AT_EXIT)) {
            runtime.write_statistics();
        }
    }
    write_statistics
};

fn explain(name: &str, error: Error) -> u32 {
    if let Some(reason) = error.reason {
        report_error(format_args!("{name}: {reason}"));
    }
    error.code
}

/// A call that returns a status.
pub fn call(name: &'static str, body: impl FnOnce(&mut Locked) -> Result) -> u32 {
    let _visit = Visit::begin();
    let Some(mut runtime) = lock() else {
        return Status::Error as u32;
    };
    let outcome = if runtime.calls.count(name) {
        let acquires = ["allocate", "create", "_lock"]
            .iter()
            .any(|verb| name.contains(verb));
        let status = if acquires {
            Status::OutOfResources
        } else {
            Status::Error
        };
        Err(status.because("failed, as OMPTARGET_SIM_FAIL asks"))
    } else if runtime.users == 0 && !matches!(name, "hsa_init" | "hsa_status_string") {
        Err(Status::NotInitialized.into())
    } else {
        body(&mut runtime)
    };
    outcome.map_or_else(|error| explain(name, error), |()| Status::Success as u32)
}

/// A call on a signal or a queue, which has no way to fail. A bad handle crashes ROCr.
pub fn infallible<T: Default>(
    name: &'static str,
    body: impl FnOnce(&mut Locked) -> Result<T>,
) -> T {
    let _visit = Visit::begin();
    let Some(mut runtime) = lock() else {
        return T::default();
    };
    let _cannot_fail = runtime.calls.count(name);
    body(&mut runtime).unwrap_or_else(|error| {
        explain(name, error);
        std::process::abort()
    })
}

/// Exports functions. Each body gets the locked runtime and gives a `Result`.
macro_rules! exports {
    ($($(#[doc = $doc:literal])* fn $($name:ident)|+ ($($parameters:tt)*) $(-> $result:ty)? $body:block)*) => {
        $($crate::entry::exports!(@each [$($name)+] ($($parameters)*) [$($result)?] $body);)*
    };
    (@each [$($name:ident)+] $parameters:tt $result:tt $body:block) => {
        $($crate::entry::exports!(@one $name $parameters $result $body);)+
    };
    (@one $name:ident $parameters:tt [] $body:block) => {
        $crate::entry::exports!(@through call $name $parameters u32, $body);
    };
    (@one $name:ident $parameters:tt [$result:ty] $body:block) => {
        $crate::entry::exports!(@through infallible $name $parameters $result, $body);
    };
    (@through $gate:ident $name:ident ($runtime:pat_param $(, $argument:ident: $type:ty)*) $result:ty, $body:block) => {
        /// # Safety
        /// The arguments must be as HSA describes them.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            $crate::entry::$gate(stringify!($name), |$runtime| $body)
        }
    };
}
pub(crate) use exports;

//! What every call goes through, and the life of the driver in its process.

use crate::driver::Driver;
use crate::error::{Code, Error, Result, invalid};
use omptarget_sim_core::{PATIENCE_AT_EXIT, Visit, report_error};
use parking_lot::{Mutex, MutexGuard};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// The driver with its lock, which waits give up from time to time.
pub type Locked = MutexGuard<'static, Driver>;

static DRIVER: OnceLock<Option<Mutex<Driver>>> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    pub static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Gives `None` if the settings are wrong, which is reported once.
pub fn lock() -> Option<Locked> {
    omptarget_sim_core::check::hooks();
    let create = || {
        Driver::new()
            .map(Mutex::new)
            .inspect_err(|message| report_error(message))
            .ok()
    };
    // Another thread may have held the lock when this process was forked.
    (!FORKED.load(Ordering::Relaxed))
        .then(|| DRIVER.get_or_init(create).as_ref().map(Mutex::lock))?
}

/// What must hold before a function does anything.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Nothing,
    Init,
    /// No kernel has faulted.
    Health,
}

pub fn call(name: &'static str, needs: Needs, body: impl FnOnce(&mut Locked) -> Result) -> u32 {
    let _visit = Visit::begin();
    let Some(mut driver) = lock() else {
        let code = if FORKED.load(Ordering::Relaxed) {
            Code::NotInitialized
        } else {
            Code::InvalidValue
        };
        return code as u32;
    };
    match admit(&mut driver, name, needs).and_then(|()| body(&mut driver)) {
        Ok(()) => 0,
        Err(Error { code, reason }) => {
            if let Some(reason) = reason {
                report_error(format_args!("{name}: {reason}"));
            }
            code as u32
        }
    }
}

fn admit(driver: &mut Driver, name: &'static str, needs: Needs) -> Result {
    if driver.shut_down {
        return Err(Code::Deinitialized.into());
    }
    if driver.calls.count(name) {
        let allocates = name.contains("Alloc") || name.contains("HostRegister");
        return Err(if allocates {
            Code::OutOfMemory
        } else {
            Code::Unknown
        }
        .because("failed, as OMPTARGET_SIM_FAIL asks"));
    }
    match driver.fault {
        _ if IN_CALLBACK.get() => {
            Err(Code::NotPermitted.because("a host function or callback may not call the driver"))
        }
        _ if needs >= Needs::Init && !driver.initialized => {
            Err(Code::NotInitialized.because("cuInit has not succeeded"))
        }
        Some(code) if needs == Needs::Health => Err(code.into()),
        _ => Ok(()),
    }
}

/// Like the real driver, this one is gone for exit handlers registered before `cuInit`, and in a
/// forked child.
pub fn watch_exit_and_fork() {
    extern "C" fn shut_down() {
        let driver = DRIVER
            .get()
            .and_then(Option::as_ref)
            .filter(|_| !FORKED.load(Ordering::Relaxed) && !Visit::is_under_way());
        if let Some(mut driver) = driver.and_then(|driver| driver.try_lock_for(PATIENCE_AT_EXIT)) {
            driver.shut_down = true;
            driver.write_statistics();
        }
    }
    extern "C" fn forked() {
        FORKED.store(true, Ordering::Relaxed);
    }
    // SAFETY: the library is never unloaded, so the handlers stay valid.
    unsafe {
        libc::atexit(shut_down);
        libc::pthread_atfork(None, None, Some(forked));
    }
}

/// A pointer through which a function returns a value. The C caller vouches for it unless null.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Result {
        self.check()?;
        // SAFETY: only C callers make an `Out`, and it is not null.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    pub fn set_if_wanted(&self, value: T) {
        let _ = self.set(value);
    }

    pub fn check(&self) -> Result {
        if self.0.is_null() {
            Err(invalid("the pointer for the result is null"))
        } else {
            Ok(())
        }
    }
}

/// Exports driver functions. Each body gets the locked driver and gives a `Result`.
macro_rules! exports {
    ($($(#[doc = $doc:literal])* $needs:ident fn $name:ident $(| $alias:ident)* ($driver:pat_param $(, $argument:ident: $ty:ty)*) $body:block)*) => {
        $($crate::entry::exports!(@each $needs [$name $($alias)*] ($driver $(, $argument: $ty)*) $body);)*
    };
    (@each $needs:ident [$($name:ident)*] $signature:tt $body:block) => {
        $($crate::entry::exports!(@one $needs $name $signature $body);)*
    };
    (@one $needs:ident $name:ident ($driver:pat_param $(, $argument:ident: $ty:ty)*) $body:block) => {
        /// # Safety
        /// The arguments must be as the CUDA driver API describes them.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $ty),*) -> u32 {
            $crate::entry::call(stringify!($name), $crate::entry::Needs::$needs, |$driver| $body)
        }
    };
}
pub(crate) use exports;

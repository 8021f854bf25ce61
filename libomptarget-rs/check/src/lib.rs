//! The checker, which `omptarget check` preloads into a program.
//!
//! It keeps a [`variable::Variable`] for each mapping, and judges every access that it learns of:
//!
//! | Accesses of | Come from |
//! |---|---|
//! | Copies | The runtime's events, in [`runtime`] |
//! | A simulated GPU's kernels | The simulator's hooks, in [`simulators`] |
//! | The host device's kernels | Faults on protected pages, in [`traps`] |
//! | Host code | Calls that `--check` compiles in, in [`host`] |

mod accesses;
mod constructs;
mod copies;
mod findings;
mod host;
mod moves;
mod places;
mod report;
mod runtime;
mod simulators;
mod tasks;
mod traps;
mod variable;
mod variables;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use omptarget_findings::DIRECTORY_VARIABLE;

struct Checker {
    variables: variables::Variables,
    constructs: constructs::Constructs,
    private_scalars: host::PrivateScalars,
    traps: traps::Traps,
    report: report::Report,
}

/// Empty in a program that was built with `--check` but is not being checked.
static CHECKER: OnceLock<Mutex<Checker>> = OnceLock::new();

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    /// The lock, while this thread forks.
    static FORKING: ManuallyDrop<RefCell<Option<MutexGuard<'static, Checker>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

fn lock() -> Option<MutexGuard<'static, Checker>> {
    let checker = CHECKER.get().filter(|_| !IS_INSIDE.replace(true))?;
    Some(checker.lock().unwrap_or_else(PoisonError::into_inner))
}

fn unlock(guard: MutexGuard<'_, Checker>) {
    drop(guard);
    IS_INSIDE.set(false);
}

/// `None` if checking is off, or if this thread is in the checker already, as when that frees memory.
fn with<T>(visit: impl FnOnce(&mut Checker) -> T) -> Option<T> {
    let mut checker = lock()?;
    let result = visit(&mut checker);
    unlock(checker);
    Some(result)
}

/// The runtime calls it, from a constructor that may run before any of ours.
extern "C" fn start() {
    extern "C" fn before_fork() {
        FORKING.with(|held| held.replace(lock()));
    }
    extern "C" fn after_fork() {
        FORKING.with(|held| held.take().map(unlock));
    }
    extern "C" fn in_child() {
        after_fork();
        with(Checker::forget_running_kernels);
    }
    extern "C" fn at_exit() {
        with(|checker| checker.report.write_counts());
    }
    if CHECKER.get().is_none()
        && let Some(directory) = std::env::var_os(DIRECTORY_VARIABLE)
    {
        host::look_for_instrumentation();
        CHECKER.get_or_init(|| {
            // SAFETY: the handlers stay loaded, as this library is never unloaded.
            unsafe {
                libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child));
                libc::atexit(at_exit);
            }
            Mutex::new(Checker {
                variables: Default::default(),
                constructs: Default::default(),
                private_scalars: Default::default(),
                traps: Default::default(),
                report: report::Report::new(directory.into()),
            })
        });
    }
}

//! How the runtime, the host plugin and the simulators reach the checker.
//!
//! The checker is a library that `omptarget check` preloads. All of them come from one build, so
//! these tables may change freely.

pub mod arena;
pub mod hooks;
pub mod runtime;

use std::ffi::CStr;

/// Names the directory in which each process leaves its findings. Checking is off without it.
pub const DIRECTORY_VARIABLE: &str = "OMPTARGET_INTERNAL_FINDINGS";

/// The column that `omptarget cc` gives atomic loads and stores in the line tables of AMD's GPUs,
/// whose machine code does not tell them from plain ones.
pub const ATOMIC_COLUMN: u32 = 4093;
/// Stands in the `.comment` section of an image that has them.
pub const ATOMICS_ARE_MARKED: &str = "omptarget: atomics are marked";

/// One of the checker's tables, if checking is on.
///
/// # Safety
/// The checker's symbol of that name is a `T`.
unsafe fn find_table<T>(symbol: &CStr) -> Option<&'static T> {
    std::env::var_os(DIRECTORY_VARIABLE)?;
    // SAFETY: the caller's promise, and a preloaded library stays loaded.
    unsafe {
        libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr())
            .cast::<T>()
            .as_ref()
    }
}

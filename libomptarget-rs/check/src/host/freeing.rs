//! Memory that is freed may come back as anything, so it stops being a variable's counterpart.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::may_be_watched;
use crate::with;

fn forget(range: Range<usize>) {
    if may_be_watched(&range) {
        with(|checker| {
            checker.private_scalars.forget(range.clone());
            checker.variables.forget_host(range);
        });
    }
}

/// # Safety
/// The block is null or live.
unsafe fn forget_block(block: *mut c_void) {
    if !block.is_null() && crate::CHECKER.get().is_some() {
        // SAFETY: the caller's promise.
        forget(block as usize..block as usize + unsafe { libc::malloc_usable_size(block) });
    }
}

/// The next definition of the function, or `None` while it is being looked up.
fn next(cache: &AtomicUsize, name: &CStr) -> Option<usize> {
    thread_local! {
        static IS_LOOKING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
    }
    if cache.load(Relaxed) == 0 && !IS_LOOKING.replace(true) {
        // SAFETY: the name is a C string.
        cache.store(
            unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize,
            Relaxed,
        );
        IS_LOOKING.set(false);
    }
    Some(cache.load(Relaxed)).filter(|&address| address != 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the function's own contract. What the look-up itself frees is leaked.
    unsafe {
        forget_block(block);
        if let Some(free) = next(&NEXT, c"free") {
            std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void)>(free)(block);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, bytes: usize) -> *mut c_void {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    type Realloc = unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void;
    // SAFETY: the function's own contract.
    unsafe {
        forget_block(block);
        next(&NEXT, c"realloc").map_or(std::ptr::null_mut(), |realloc| {
            std::mem::transmute::<usize, Realloc>(realloc)(block, bytes)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(start: *mut c_void, bytes: usize) -> c_int {
    forget(start as usize..(start as usize).saturating_add(bytes));
    // SAFETY: the function's own contract.
    unsafe { libc::syscall(libc::SYS_munmap, start, bytes) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the function's own contract.
    let result = next(&NEXT, c"dlclose").map_or(-1, |dlclose| unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void) -> c_int>(dlclose)(library)
    });
    with(|checker| checker.variables.forget_missing());
    result
}

//! The host's own accesses, in a program built with `--check`, and its freeing of memory in any.
//!
//! The functions that such a program calls are part of the released interface. They have the form
//! of the compiler's outlined address checks.

use std::arch::naked_asm;
use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

use crate::findings::Use;
use crate::places::Place;
use crate::{Checker, with};

const PAGE_BITS: u32 = 12;
const BUCKETS: usize = 1 << 20;
/// Beyond this many pages, the lock is quicker than the buckets.
const MOST_PAGES_TESTED: usize = 64;

/// How many variables lie in the pages that fall in each. Most accesses end here, with no lock.
static WATCHED: [AtomicU32; BUCKETS] = [const { AtomicU32::new(0) }; BUCKETS];
static IS_INSTRUMENTED: AtomicBool = AtomicBool::new(false);

pub fn is_instrumented() -> bool {
    IS_INSTRUMENTED.load(Relaxed)
}

/// A library that is loaded later shows it by its first access.
pub fn look_for_instrumentation() {
    // SAFETY: the name is a C string, and the program's own `dlerror` is not to see a failure.
    let is_marked = unsafe {
        let mark = libc::dlsym(libc::RTLD_DEFAULT, c"__omptarget_checked".as_ptr());
        libc::dlerror();
        !mark.is_null()
    };
    IS_INSTRUMENTED.fetch_or(is_marked, Relaxed);
}

fn buckets(range: &Range<usize>) -> impl ExactSizeIterator<Item = &'static AtomicU32> {
    (range.start >> PAGE_BITS..(range.end.saturating_sub(1) >> PAGE_BITS) + 1)
        .map(|page| &WATCHED[page % BUCKETS])
}

pub fn watch(range: Range<usize>, is_watched: bool) {
    let change = if is_watched { 1 } else { u32::MAX };
    buckets(&range).for_each(|bucket| _ = bucket.fetch_add(change, Relaxed));
}

fn may_be_watched(range: &Range<usize>) -> bool {
    let mut buckets = buckets(range);
    !range.is_empty()
        && (buckets.len() > MOST_PAGES_TESTED || buckets.any(|bucket| bucket.load(Relaxed) > 0))
}

extern "C" fn access<const IS_WRITE: bool>(
    address: usize,
    bytes: usize,
    _: usize,
    returns_to: usize,
) {
    if !is_instrumented() {
        IS_INSTRUMENTED.store(true, Relaxed);
    }
    let range = address..address.saturating_add(bytes);
    if may_be_watched(&range) {
        with(|checker| checker.host_access(range, IS_WRITE, returns_to - 1));
    }
}

impl Checker {
    fn host_access(&mut self, host: Range<usize>, is_write: bool, code: usize) {
        if is_write {
            self.variables.note_declared_write(host.clone(), code);
        }
        for address in self.variables.addresses_of(host.clone()) {
            let variable = self
                .variables
                .starting_at(address)
                .expect("it was just found");
            let Some(start) = variable.host else {
                continue;
            };
            let range = host.start.saturating_sub(start)..(host.end - start).min(variable.bytes);
            self.traps.open(address);
            if is_write {
                variable.note_width(range.len());
                variable.note_host_write(range, code);
            } else if let Some(offset) = variable.first_unfetched(range.clone()) {
                variable.note_width(range.len());
                let writer = variable.touches.at(offset).map(|word| word.write.construct);
                let is_running =
                    writer.is_some_and(|writer| self.constructs.is_in_progress(writer));
                let at = Use {
                    place: Place::Code(code),
                    construct: Place::Unknown,
                };
                self.report.stale_on_host(
                    variable,
                    offset,
                    at,
                    variable.device_writer(offset),
                    is_running,
                );
            }
        }
    }
}

unsafe extern "C" fn copy(
    to: *mut u8,
    from: *const u8,
    bytes: usize,
    returns_to: usize,
) -> *mut u8 {
    access::<false>(from as usize, bytes, 0, returns_to);
    access::<true>(to as usize, bytes, 0, returns_to);
    // SAFETY: the program's own promise.
    unsafe { from.copy_to(to, bytes) };
    to
}

unsafe extern "C" fn fill(to: *mut u8, value: c_int, bytes: usize, returns_to: usize) -> *mut u8 {
    access::<true>(to as usize, bytes, 0, returns_to);
    // SAFETY: the program's own promise.
    unsafe { to.write_bytes(value as u8, bytes) };
    to
}

/// Each jumps on with its return address as the fourth argument, and perhaps a size as the second.
macro_rules! entries {
    ($($name:ident => $target:path $(, $bytes:literal)?;)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            naked_asm!($(concat!("mov esi, ", $bytes),)? "mov rcx, [rsp]", "jmp {}", sym $target);
            #[cfg(target_arch = "aarch64")]
            naked_asm!($(concat!("mov x1, ", $bytes),)? "mov x3, x30", "b {}", sym $target);
        }
    )*};
}

entries! {
    __omptarget_check_load1_noabort => access::<false>, 1;
    __omptarget_check_load2_noabort => access::<false>, 2;
    __omptarget_check_load4_noabort => access::<false>, 4;
    __omptarget_check_load8_noabort => access::<false>, 8;
    __omptarget_check_load16_noabort => access::<false>, 16;
    __omptarget_check_loadN_noabort => access::<false>;
    __omptarget_check_store1_noabort => access::<true>, 1;
    __omptarget_check_store2_noabort => access::<true>, 2;
    __omptarget_check_store4_noabort => access::<true>, 4;
    __omptarget_check_store8_noabort => access::<true>, 8;
    __omptarget_check_store16_noabort => access::<true>, 16;
    __omptarget_check_storeN_noabort => access::<true>;
    __omptarget_check_memcpy => copy;
    __omptarget_check_memmove => copy;
    __omptarget_check_memset => fill;
}

/// The compiler calls it before a call that does not return.
#[unsafe(no_mangle)]
extern "C" fn __asan_handle_no_return() {}

/// Memory that is freed may come back as anything, so it stops being a variable's counterpart.
///
/// # Safety
/// The block is null or live.
unsafe fn forget_block(block: *mut c_void) {
    if !block.is_null() && crate::CHECKER.get().is_some() {
        // SAFETY: the caller's promise.
        let range = block as usize..block as usize + unsafe { libc::malloc_usable_size(block) };
        if may_be_watched(&range) {
            with(|checker| checker.variables.forget_host(range));
        }
    }
}

/// The next definition of an allocator's function, or `None` while it is being looked up.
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

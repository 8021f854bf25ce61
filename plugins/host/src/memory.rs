//! Device memory, which here is host memory that the program has no other name for.

use std::sync::OnceLock;
use std::{io, ptr};

use omptarget_findings::arena::Arena;
use omptarget_plugin_api::{DeviceAddress, Error, ErrorKind, Rectangle, Result, Transfer};

use crate::bulk;

pub const ALIGNMENT: usize = 64;

/// From this size memory comes straight from the kernel, so that freeing it really returns it.
const MAPPED_FROM: usize = 256 << 10;
/// From this size huge pages save more in page faults and TLB misses than they waste.
const HUGE_PAGES_FROM: usize = 4 << 20;

/// Under `omptarget check`, the memory comes from there.
static ARENA: OnceLock<&Arena> = OnceLock::new();

pub fn use_checkers_arena() {
    if let Some(arena) = Arena::find() {
        ARENA.get_or_init(|| arena);
    }
}

pub fn is_checked() -> bool {
    ARENA.get().is_some()
}

pub fn installed_bytes() -> u64 {
    // SAFETY: `sysconf` only reads system settings.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) }.max(0) as u64
}

pub fn allocate(bytes: usize) -> Result<DeviceAddress> {
    if let Some(address @ 1..) = ARENA.get().map(|arena| (arena.allocate)(bytes)) {
        return Ok(DeviceAddress(address));
    }
    let mut start = ptr::null_mut();
    // SAFETY: each call creates new memory, or advises on the memory just created.
    unsafe {
        if bytes < MAPPED_FROM {
            libc::posix_memalign(&mut start, ALIGNMENT, bytes);
        } else {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            start = libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0);
            if bytes >= HUGE_PAGES_FROM && start != libc::MAP_FAILED {
                libc::madvise(start, bytes, libc::MADV_HUGEPAGE);
            }
        }
    }
    if start.is_null() || start == libc::MAP_FAILED {
        return Err(Error::new(ErrorKind::OutOfMemory, "out of memory"));
    }
    Ok(DeviceAddress(start as usize))
}

/// # Safety
/// The arguments are those of one live result of [`allocate`].
pub unsafe fn free(address: DeviceAddress, bytes: usize) -> Result<()> {
    if ARENA.get().is_some_and(|arena| (arena.free)(address.0)) {
        return Ok(());
    }
    let start = address.0 as *mut libc::c_void;
    // SAFETY: the size picks the counterpart of the call that allocated it.
    unsafe {
        if bytes < MAPPED_FROM {
            libc::free(start);
        } else if libc::munmap(start, bytes) != 0 {
            let cause = io::Error::last_os_error();
            return Err(Error::other(format!("munmap failed: {cause}")));
        }
    }
    Ok(())
}

/// # Safety
/// Both ranges are valid.
#[inline]
pub unsafe fn copy(transfer: &Transfer) {
    let (from, to) = (
        transfer.source as *const u8,
        transfer.destination as *mut u8,
    );
    // SAFETY: the caller's promise.
    unsafe {
        if transfer.bytes >= bulk::SMALLEST
            && transfer.source.abs_diff(transfer.destination) >= transfer.bytes
        {
            bulk::copy(transfer);
        } else {
            ptr::copy(from, to, transfer.bytes);
        }
    }
}

/// # Safety
/// Every row is valid on both sides.
pub unsafe fn copy_rectangle(rectangle: &Rectangle) {
    // A halo column has one element a row, where a call of `memcpy` would cost more than the copy.
    // SAFETY: the caller's promise.
    unsafe {
        match rectangle.row_bytes {
            4 => copy_rows(rectangle, 4),
            8 => copy_rows(rectangle, 8),
            16 => copy_rows(rectangle, 16),
            bytes => copy_rows(rectangle, bytes),
        }
    }
}

/// Inlined, so that a constant `bytes` becomes one load and one store.
#[inline(always)]
unsafe fn copy_rows(rectangle: &Rectangle, bytes: usize) {
    for row in rectangle.row_transfers() {
        // SAFETY: the caller vouches for every row.
        unsafe { copy(&Transfer { bytes, ..row }) }
    }
}

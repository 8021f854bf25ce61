//! The only code of the core that reads and writes the program's data.

use std::ptr;

use crate::mapping::{Segment, Source};

/// Where the host has the segment's bytes, for as long as `segment` stays where it is.
pub fn address_of(segment: &Segment) -> usize {
    match &segment.source {
        Source::Host(host) => *host,
        Source::Pointer(value) => ptr::from_ref(value) as usize,
    }
}

/// # Safety
/// Both ranges are valid.
pub unsafe fn copy(from: usize, to: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { ptr::copy(from as *const u8, to as *mut u8, bytes) }
}

/// # Safety
/// Both ranges are valid.
pub unsafe fn are_equal(one: usize, other: usize, bytes: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { libc::memcmp(one as _, other as _, bytes) == 0 }
}

/// Like [`copy`], for a target that may be read-only if it is right already.
///
/// # Safety
/// Both ranges are valid.
pub unsafe fn update(from: usize, to: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if !are_equal(from, to, bytes) {
            copy(from, to, bytes);
        }
    }
}

/// The aligned words of a range, any of which may be a pointer.
///
/// # Safety
/// The range is valid for as long as the result is used.
pub unsafe fn addresses_in(start: usize, bytes: usize) -> impl Iterator<Item = usize> {
    const WORD: usize = size_of::<usize>();
    let words = start.div_ceil(WORD)..(start + bytes) / WORD;
    // SAFETY: the caller's promise.
    words.map(|word| unsafe { ((word * WORD) as *const usize).read_volatile() })
}

/// Asks the kernel whether the object at `address` may be written, without changing it.
pub fn is_writable(address: usize) -> bool {
    let (nobody, word) = (0u32, address & !3);
    let operation = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0);
    // SAFETY: the kernel checks the address, and adds zero to it atomically. Whoever waits on a
    // futex has to bear being woken.
    let result =
        unsafe { libc::syscall(libc::SYS_futex, &nobody, operation, 0, 0, word, add_zero) };
    result >= 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// Sets the pointers among the segments.
///
/// # Safety
/// The device is synchronous, so that its memory is the host's to use, and the segments' storage
/// is not released.
pub unsafe fn write_pointers(segments: &[Segment]) {
    for segment in segments
        .iter()
        .filter(|segment| matches!(segment.source, Source::Pointer(_)))
    {
        // SAFETY: the caller's promise.
        unsafe { copy(address_of(segment), segment.device.0, segment.bytes) };
    }
}

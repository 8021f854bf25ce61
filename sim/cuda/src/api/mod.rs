//! The exported functions, by topic. The first word of each says what it needs: see `Needs`.

mod contexts;
mod copies;
mod devices;
mod launch;
mod library;
mod memory;
mod modules;
mod streams;

use std::ffi::c_char;

/// Copies as much of `text` as fits, and a NUL. Gives the length written, without the NUL.
///
/// # Safety
/// `buffer` must have room for `capacity` bytes, which is not 0.
unsafe fn write_text(buffer: *mut c_char, capacity: usize, text: &str) -> usize {
    let length = text.len().min(capacity - 1);
    // SAFETY: the caller's promise covers both writes.
    unsafe {
        buffer.copy_from(text.as_ptr().cast(), length);
        buffer.add(length).write(0);
    }
    length
}

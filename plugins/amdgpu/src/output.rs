//! The ring through which kernels print.
//!
//! A thread reserves a record by raising `reserved`, fills it, and stores its first word last: the
//! record's size in bytes, and above that its kind: a file descriptor, perhaps with
//! [`PLAIN_TEXT`]. If there is no room it counts the record as dropped, so it never waits for the
//! host.

use std::sync::atomic::{AtomicU64, Ordering};
use std::{ptr, slice};

use omptarget_plugin_api::{Result, settings};
use parking_lot::Mutex;

use crate::agent::Pool;
use crate::printf;

const WORD: u64 = 8;
/// The rest of the record is a length and that many bytes. Otherwise [`crate::printf`] reads it.
const PLAIN_TEXT: u64 = 0x100;

/// The positions count bytes and only rise; the ring's words follow the header.
#[repr(C, align(64))]
struct Header {
    reserved: AtomicU64,
    consumed: AtomicU64,
    capacity: AtomicU64,
    dropped: AtomicU64,
    /// Unless zero, two words of device memory in which kernels count the first and the last.
    counters: AtomicU64,
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

pub struct Ring {
    header: &'static Header,
    words: &'static [AtomicU64],
    /// Held by the one thread that reads; the number of drops that it has reported.
    reader: Mutex<u64>,
}

impl Ring {
    /// `bytes` is a power of two. `counters` is for a GPU that cannot update `pool` atomically.
    pub fn allocate(pool: &Pool, bytes: usize, counters: Option<usize>) -> Result<Self> {
        let start = pool.allocate(size_of::<Header>() + bytes)? as *mut Header;
        // SAFETY: the memory is never freed, and all zeros is a valid, empty ring.
        let (header, words) = unsafe {
            start
                .cast::<u8>()
                .write_bytes(0, size_of::<Header>() + bytes);
            (
                &*start,
                slice::from_raw_parts(start.add(1).cast(), bytes / WORD as usize),
            )
        };
        (header.counters).store(counters.unwrap_or(0) as u64, Ordering::Relaxed);
        header.capacity.store(bytes as u64, Ordering::Release);
        Ok(Self {
            header,
            words,
            reader: Mutex::new(0),
        })
    }

    pub fn address(&self) -> usize {
        ptr::from_ref(self.header) as usize
    }

    /// Prints through C's streams, so that the output keeps its place among the program's own.
    pub fn print(&self) {
        let mut reported = self.reader.lock();
        while let Some((kind, record)) = self.take_record() {
            let text = match record.split_first_chunk() {
                Some((length, bytes)) if kind & PLAIN_TEXT != 0 => {
                    let length = usize::from_le_bytes(*length);
                    bytes.get(..length).unwrap_or(bytes).to_vec()
                }
                _ => printf::format(&record),
            };
            // SAFETY: these are the C library's streams.
            unsafe {
                let stream = if kind & !PLAIN_TEXT == libc::STDERR_FILENO as u64 {
                    stderr
                } else {
                    stdout
                };
                libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
            }
        }
        let dropped = self.header.dropped.load(Ordering::Relaxed);
        if dropped > *reported {
            settings::warn(format_args!(
                "{} printf calls on the GPU found no room; raise OMPTARGET_AMDGPU_PRINTF_SIZE above {}",
                dropped - *reported,
                size_of_val(self.words)
            ));
            *reported = dropped;
        }
    }

    fn take_record(&self) -> Option<(u64, Vec<u8>)> {
        let start = self.header.consumed.load(Ordering::Relaxed);
        let word = |offset: u64| {
            &self.words[(start.wrapping_add(offset) / WORD) as usize % self.words.len()]
        };
        let first = word(0).load(Ordering::Acquire);
        let (bytes, kind) = (first & u64::from(u32::MAX), first >> 32);
        // Zero is a record not yet published. Only a wild store makes one too large.
        if bytes == 0 || bytes > size_of_val(self.words) as u64 {
            return None;
        }
        // Any word may be a later record's first, so all go back to zero.
        let words = (0..bytes)
            .step_by(WORD as usize)
            .map(|offset| word(offset).swap(0, Ordering::Relaxed));
        let record = words
            .flat_map(u64::to_le_bytes)
            .skip(WORD as usize)
            .collect();
        self.header
            .consumed
            .store(start.wrapping_add(bytes), Ordering::Release);
        Some((kind, record))
    }
}

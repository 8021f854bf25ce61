//! A file that is appended to through a shared mapping of its end.
//!
//! The kernel has each byte as soon as it is stored, so no crash loses it, and only one window is
//! ever in the process's memory.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::{io, ptr};

const WINDOW_BYTES: usize = 256 << 10;
const PAGE_BYTES: usize = 4096;

pub struct Spool {
    file: File,
    /// What the room after the contents holds, and what follows that room.
    filler: u8,
    tail: &'static [u8],
    length: usize,
    window: Window,
    /// How much room to make beyond what is needed.
    slack: usize,
}

/// The mapped part of the file, from `start` to `end`.
#[derive(Default)]
struct Window {
    address: usize,
    start: usize,
    end: usize,
}

impl Drop for Window {
    fn drop(&mut self) {
        if self.address != 0 {
            // SAFETY: the mapping is this window's.
            unsafe { libc::munmap(self.address as _, self.end - self.start) };
        }
    }
}

impl Spool {
    /// `file` is empty, and open for reading and writing.
    pub fn new(file: File, filler: u8, tail: &'static [u8]) -> Self {
        Self {
            file,
            filler,
            tail,
            length: 0,
            window: Window::default(),
            slack: WINDOW_BYTES,
        }
    }

    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        if self.length + bytes.len() > self.window.end {
            self.move_window(bytes.len())?;
        }
        let place = self.window.address + (self.length - self.window.start);
        // SAFETY: the window covers these bytes of the file.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), place as *mut u8, bytes.len()) };
        self.length += bytes.len();
        Ok(())
    }

    /// Writing the room first turns a full disk into an error, where a store would crash.
    #[cold]
    fn move_window(&mut self, needed: usize) -> io::Result<()> {
        self.window = Window::default();
        let mut room = vec![self.filler; needed + self.slack + self.tail.len()];
        room[needed + self.slack..].copy_from_slice(self.tail);
        self.file.write_all_at(&room, self.length as u64)?;
        let (start, end) = (
            self.length / PAGE_BYTES * PAGE_BYTES,
            self.length + needed + self.slack,
        );
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the mapping is new, and the file is that long.
        let address = unsafe {
            libc::mmap(
                ptr::null_mut(),
                end - start,
                access,
                libc::MAP_SHARED,
                self.file.as_raw_fd(),
                start as _,
            )
        };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: it only takes all the page faults at once. Older kernels refuse, harmlessly.
        unsafe { libc::madvise(address, end - start, libc::MADV_POPULATE_WRITE) };
        self.window = Window {
            address: address as usize,
            start,
            end,
        };
        Ok(())
    }

    /// Cuts off the unused room, and makes none from now on.
    pub fn trim(&mut self) -> io::Result<()> {
        (self.window, self.slack) = (Window::default(), 0);
        self.file.write_all_at(self.tail, self.length as u64)?;
        self.file.set_len((self.length + self.tail.len()) as u64)
    }
}

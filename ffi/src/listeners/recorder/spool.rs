//! A file that is appended to through a shared mapping of its end.
//!
//! The kernel has each byte as soon as it is stored, so no crash loses it, and at most two windows
//! are in the process's memory. Making a window costs about as much as filling it, so in a long
//! file another thread makes the next one meanwhile.

use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::{io, mem, ptr};

use omptarget_plugin_api::Thread;

use super::own_file::OwnFile;

const WINDOW_BYTES: usize = 512 << 10;

pub struct Spool {
    file: Arc<OwnFile>,
    /// A window's worth of what the room after the contents holds.
    filler: Arc<[u8]>,
    /// How many of each addition's last bytes the next one replaces.
    tail_bytes: usize,
    /// Where the next addition goes.
    position: usize,
    window: Window,
    next: Option<Thread<io::Result<Window>>>,
    is_trimmed: bool,
}

/// The mapped part of the file, from `start` to `end`.
#[derive(Default)]
struct Window {
    address: usize,
    start: usize,
    end: usize,
}

impl Window {
    /// Lengthens the file, which ends at `start`. Writing the room first turns a full disk into an
    /// error, where a store would crash.
    fn append_to(file: &OwnFile, start: usize, filler: &[u8]) -> io::Result<Self> {
        let file = file.writable_to(start + WINDOW_BYTES)?;
        file.write_all_at(filler, start as u64)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let descriptor = file.as_raw_fd();
        // SAFETY: the mapping is new, and the file is that long.
        let address = unsafe {
            libc::mmap(
                ptr::null_mut(),
                WINDOW_BYTES,
                access,
                libc::MAP_SHARED,
                descriptor,
                start as _,
            )
        };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: it only takes all the page faults at once. Older kernels refuse, harmlessly.
        unsafe { libc::madvise(address, WINDOW_BYTES, libc::MADV_POPULATE_WRITE) };
        Ok(Self {
            address: address as usize,
            start,
            end: start + WINDOW_BYTES,
        })
    }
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
    pub fn new(file: OwnFile, filler: u8, tail_bytes: usize) -> Self {
        Self {
            file: Arc::new(file),
            filler: std::iter::repeat_n(filler, WINDOW_BYTES).collect(),
            tail_bytes,
            position: 0,
            window: Window::default(),
            next: None,
            is_trimmed: false,
        }
    }

    /// `bytes` is empty, or ends with the tail.
    #[inline(always)]
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        if self.window.start <= self.position && self.position + bytes.len() <= self.window.end {
            let place = self.window.address + (self.position - self.window.start);
            // SAFETY: the window covers these bytes of the file.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), place as *mut u8, bytes.len()) };
        } else {
            self.write_past_window(bytes)?;
        }
        self.position += bytes.len() - self.tail_bytes;
        Ok(())
    }

    #[cold]
    fn write_past_window(&mut self, bytes: &[u8]) -> io::Result<()> {
        while !self.is_trimmed && self.window.end < self.position + bytes.len() {
            self.move_window()?;
        }
        let file = self.file.writable_to(self.position + bytes.len())?;
        file.write_all_at(bytes, self.position as u64)
    }

    fn move_window(&mut self) -> io::Result<()> {
        let new = match self.next.take() {
            Some(maker) => maker.join()?,
            None => Window::append_to(&self.file, self.window.end, &self.filler)?,
        };
        let old = mem::replace(&mut self.window, new);
        if self.window.start > 0 {
            let (file, start, filler) = (self.file.clone(), self.window.end, self.filler.clone());
            self.next = spawn_deaf(move || {
                drop(old);
                Window::append_to(&file, start, &filler)
            });
        }
        Ok(())
    }

    /// Cuts off the unused room, and makes none from now on.
    pub fn trim(&mut self) -> io::Result<()> {
        self.next = None;
        (self.window, self.is_trimmed) = (Window::default(), true);
        let tail_bytes = if self.position == 0 {
            0
        } else {
            self.tail_bytes
        };
        (self.file.writable_to(0)?).set_len((self.position + tail_bytes) as u64)
    }
}

/// Starts a thread that the program's signals are never delivered to.
fn spawn_deaf<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<Thread<T>> {
    // SAFETY: zeros are a valid set, and this thread's mask is put back.
    unsafe {
        let (mut all, mut usual) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut usual);
        let thread = Thread::spawn(0, work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &usual, ptr::null_mut());
        thread.ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TAIL: &[u8] = b"]}";

    fn lengths() -> impl Strategy<Value = Vec<usize>> {
        let about_a_window = WINDOW_BYTES - 3..WINDOW_BYTES + 3;
        prop::collection::vec(
            prop_oneof![0..4usize, about_a_window, 0..3 * WINDOW_BYTES],
            1..6,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 30,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_file_is_whole_after_every_addition(lengths in lengths(), trim_after in 0..6usize) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut spool = Spool::new(OwnFile::new(file.reopen().unwrap()).unwrap(), b' ', TAIL.len());
            let mut contents = Vec::new();
            for (index, length) in lengths.into_iter().enumerate() {
                let addition = vec![b'a' + index as u8; length + 1];
                spool.append(&[&addition, TAIL].concat()).unwrap();
                contents.extend(addition);
                if index == trim_after {
                    spool.trim().unwrap();
                }
                let found = std::fs::read(&file).unwrap();
                let (whole, room) = found.split_at(contents.len() + TAIL.len());
                prop_assert!(whole == [&contents, TAIL].concat());
                prop_assert!(room == vec![b' '; room.len()]);
                prop_assert!(index < trim_after || room.is_empty());
            }
        }
    }
}

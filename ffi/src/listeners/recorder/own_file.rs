//! A file that we keep open in somebody else's process.

use std::fs::File;
use std::io;
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;

/// Well above the numbers that a program's own files get, and below the usual limit.
const LOWEST_DESCRIPTOR: u64 = 768;

pub struct OwnFile {
    /// Never closed: the program may have done so, and have given the number to another file.
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

impl OwnFile {
    pub fn new(file: File) -> io::Result<Self> {
        let lowest = LOWEST_DESCRIPTOR.min(limit(libc::RLIMIT_NOFILE) / 2);
        // SAFETY: the file is open, and the new descriptor is nobody else's.
        let file = unsafe {
            match libc::fcntl(
                file.as_raw_fd(),
                libc::F_DUPFD_CLOEXEC,
                lowest as libc::c_int,
            ) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        Ok(Self {
            identity: identity_of(&file)?,
            file: ManuallyDrop::new(file),
        })
    }

    /// The file, if it can be written up to that length. Past `ulimit -f`, a write would end the
    /// program with a signal.
    pub fn writable_to(&self, length: usize) -> io::Result<&File> {
        if identity_of(&self.file).ok() != Some(self.identity) {
            return Err(io::Error::other("the program has closed it"));
        }
        if length as u64 > limit(libc::RLIMIT_FSIZE) {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        Ok(&self.file)
    }
}

fn identity_of(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|found| (found.dev(), found.ino()))
}

fn limit(resource: libc::__rlimit_resource_t) -> u64 {
    // SAFETY: zeros are a valid limit, and the pointer is to a local.
    unsafe {
        let mut limit = mem::zeroed();
        libc::getrlimit(resource, &mut limit);
        limit.rlim_cur
    }
}

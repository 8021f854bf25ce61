//! Lets the dynamic loader read a library that exists only in memory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};

/// An anonymous file that holds `bytes`, and a path to it that the loader has not seen.
pub fn memory_file(bytes: &[u8]) -> io::Result<(File, PathBuf)> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"omptarget-image".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new and ours.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;

    // A debugger would take `/proc/self` to mean itself.
    let process = Path::new("/proc").join(fs::read_link("/proc/self")?);
    // The loader knows libraries by path, and an image that could not be unloaded keeps its path
    // after its descriptor is reused. Another spelling of the same path is new to it.
    let mut directory = process.join("fd");
    loop {
        let path = directory.join(file.as_raw_fd().to_string());
        // SAFETY: `RTLD_NOLOAD` runs no code.
        if unsafe { Library::open(Some(&path), RTLD_LAZY | libc::RTLD_NOLOAD) }.is_err() {
            return Ok((file, path));
        }
        directory.push(".");
    }
}

//! The exported functions, and how they exchange values with C.

mod agents;
mod copies;
mod executables;
mod memory;
mod queues;
mod signals;
mod system;

use std::ffi::c_void;

use parking_lot::MutexGuard;

use crate::entry::Locked;
use crate::runtime::Handle;
use crate::status::{Error, Result, Status};

/// A pointer through which a function returns a value. The C caller vouches for it unless null.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    fn check(&self) -> Result {
        Status::InvalidArgument.unless(!self.0.is_null(), "the pointer for the result is null")
    }

    fn set(&self, value: T) -> Result {
        self.check()?;
        // SAFETY: only C callers make an `Out`, and it is not null.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// The result of a `get_info` call, whose type depends on the attribute. Exactly the documented
/// width is written, so a caller with a wrong type finds out.
type Answer = Out<c_void>;

impl Answer {
    fn give<T>(&self, value: T) -> Result {
        Out(self.0.cast()).set(value)
    }

    fn give_bytes(&self, bytes: &[u8]) -> Result {
        self.check()?;
        // SAFETY: the attribute says that the caller has room for as many.
        unsafe {
            bytes
                .as_ptr()
                .copy_to_nonoverlapping(self.0.cast(), bytes.len())
        };
        Ok(())
    }

    /// A text in an array of `width` characters, padded with NULs.
    fn give_text(&self, text: &str, width: usize) -> Result {
        let mut bytes: Vec<u8> = text.bytes().take(width - 1).collect();
        bytes.resize(width, 0);
        self.give_bytes(&bytes)
    }
}

/// A C array whose length is another argument. The C caller vouches for it unless null.
#[repr(transparent)]
pub struct List<T>(*const T);

impl<T: Clone> List<T> {
    /// An empty list must be null, as ROCr demands.
    fn read(&self, count: usize) -> Result<Vec<T>> {
        Status::InvalidArgument.unless(
            self.0.is_null() == (count == 0),
            "a list must be null if, and only if, it is empty",
        )?;
        // SAFETY: only C callers make a `List`, and give its length with it.
        Ok((0..count)
            .map(|index| unsafe { &*self.0.add(index) }.clone())
            .collect())
    }

    fn one(&self) -> Result<T> {
        Status::InvalidArgument.unless(!self.0.is_null(), "a pointer is null")?;
        Ok(self.read(1)?.remove(0))
    }
}

type Visitor = Option<unsafe extern "C" fn(item: Handle, data: *mut c_void) -> u32>;

/// Calls `visitor`, which may call the runtime, until it returns anything but success.
fn visit(runtime: &mut Locked, items: Vec<Handle>, visitor: Visitor, data: *mut c_void) -> Result {
    let visitor = visitor.ok_or_else(|| Status::InvalidArgument.because("the callback is null"))?;
    // SAFETY: the application gave the function with its data.
    let mut statuses = items.into_iter().map(|item| unsafe { visitor(item, data) });
    let stopped = MutexGuard::unlocked(runtime, || {
        statuses.find(|&status| status != Status::Success as u32)
    });
    stopped.map_or(Ok(()), |code| Err(Error { code, reason: None }))
}

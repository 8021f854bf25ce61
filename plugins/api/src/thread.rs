//! Threads that can run while the dynamic loader is busy.
//!
//! A library's constructor may offload, and holds the loader's lock meanwhile. The standard
//! library's threads and channels take that lock to register thread-local destructors, so waiting
//! for one of them there never ends. Work given to these threads must not use such thread-locals.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::{io, ptr};

/// Dropping it waits for it.
pub struct Thread<T>(libc::pthread_t, PhantomData<T>);

impl<T: Send + 'static> Thread<T> {
    /// Its stack has at least that size, and at least the usual one.
    pub fn spawn<F: FnOnce() -> T + Send + 'static>(
        stack_bytes: usize,
        work: F,
    ) -> io::Result<Self> {
        extern "C" fn start<T, F: FnOnce() -> T>(work: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` has handed over this box.
            let work = unsafe { Box::from_raw(work.cast::<F>()) };
            Box::into_raw(Box::new(work())).cast()
        }
        let work = Box::into_raw(Box::new(work));
        // SAFETY: the attributes are initialised before use, and the box is the thread's only if
        // it starts.
        unsafe {
            let (mut thread, mut attributes, mut usual) = (0, mem::zeroed(), 0);
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_getstacksize(&attributes, &mut usual);
            libc::pthread_attr_setstacksize(&mut attributes, stack_bytes.max(usual));
            let code = libc::pthread_create(&mut thread, &attributes, start::<T, F>, work.cast());
            libc::pthread_attr_destroy(&mut attributes);
            if code != 0 {
                drop(Box::from_raw(work));
                return Err(io::Error::from_raw_os_error(code));
            }
            Ok(Self(thread, PhantomData))
        }
    }
}

impl<T> Thread<T> {
    pub fn join(self) -> T {
        // SAFETY: it is not dropped.
        unsafe { ManuallyDrop::new(self).take_result() }
    }

    /// # Safety
    /// It is called once.
    unsafe fn take_result(&self) -> T {
        let mut result = ptr::null_mut();
        // SAFETY: the thread is joinable, and returns a box of its result.
        unsafe {
            assert_eq!(libc::pthread_join(self.0, &mut result), 0);
            *Box::from_raw(result.cast())
        }
    }
}

impl<T> Drop for Thread<T> {
    fn drop(&mut self) {
        // SAFETY: `join` would have kept it from being dropped.
        unsafe { self.take_result() };
    }
}

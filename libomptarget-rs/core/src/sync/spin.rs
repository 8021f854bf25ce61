//! A mutex for critical sections that nearly always take nanoseconds.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::backoff::Backoff;
use crate::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub struct SpinLock<T> {
    locked: AtomicBool,
    data: UnsafeCell<T>,
}

// SAFETY: the lock lets one thread at a time at the data.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub const fn new(data: T) -> Self {
        Self {
            locked: AtomicBool::new(false),
            data: UnsafeCell::new(data),
        }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.acquire();
        Guard(self, PhantomData)
    }

    #[inline]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.try_acquire().then(|| Guard(self, PhantomData))
    }

    #[inline]
    fn try_acquire(&self) -> bool {
        #[cfg(test)]
        crate::tests::scheduler::let_others_run();
        !self.locked.swap(true, Ordering::Acquire)
    }

    #[inline]
    fn acquire(&self) {
        if !self.try_acquire() {
            self.acquire_contended();
        }
    }

    #[cold]
    fn acquire_contended(&self) {
        let mut backoff = Backoff::default();
        while self.locked.load(Ordering::Relaxed) || !self.try_acquire() {
            backoff.pause();
        }
    }

    /// The data, as whoever holds the lock has left it.
    ///
    /// # Safety
    /// The holder is a thread that a `fork` has left behind.
    pub unsafe fn abandoned(&self) -> &T {
        // SAFETY: the caller's promise.
        unsafe { &*self.data.get() }
    }
}

pub struct Guard<'a, T>(&'a SpinLock<T>, PhantomData<&'a mut T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.0.data.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.0.data.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        #[cfg(test)]
        crate::tests::weak_memory::write(self.0.data.get() as usize);
        self.0.locked.store(false, Ordering::Release);
    }
}

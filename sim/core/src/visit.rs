//! Lets an exit handler know that a signal handler has called `exit` in the middle of a call.

use std::cell::Cell;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// This thread is in the driver. It may hold the driver's lock, or that of the queue for it, so an
/// exit handler must not even try for it.
pub struct Visit(());

impl Visit {
    pub fn begin() -> Self {
        DEPTH.set(DEPTH.get() + 1);
        Self(())
    }

    pub fn is_under_way() -> bool {
        DEPTH.get() > 0
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

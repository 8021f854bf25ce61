//! Takes threads one at a time through slow work that may need the dynamic loader.

use super::backoff::Backoff;
use crate::call_stack;
use crate::exit::this_thread;
use crate::sync::atomic::{AtomicUsize, Ordering};

#[derive(Default)]
pub struct Turnstile {
    /// The thread inside, or 0.
    inside: AtomicUsize,
}

pub struct Turn<'a>(Option<&'a Turnstile>);

impl Turnstile {
    /// Waits for this thread's turn. `None` if it is inside already.
    ///
    /// A thread that holds the loader's lock goes through at once, since the one inside may be
    /// waiting for that lock. The work must therefore bear being done twice.
    pub fn enter(&self) -> Option<Turn<'_>> {
        let me = this_thread();
        let try_enter = || {
            self.inside
                .compare_exchange(0, me, Ordering::Acquire, Ordering::Relaxed)
        };
        match try_enter() {
            Ok(_) => {}
            Err(other) if other == me => return None,
            Err(_) if call_stack::is_inside_loader() => return Some(Turn(None)),
            Err(_) => {
                let mut backoff = Backoff::default();
                while try_enter().is_err() {
                    backoff.pause();
                }
            }
        }
        Some(Turn(Some(self)))
    }

    /// For a forked child, in which the thread inside does not exist.
    pub fn reset(&self) {
        self.inside.store(0, Ordering::Release);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(turnstile) = self.0 {
            turnstile.reset();
        }
    }
}

//! The runtime's locks.
//!
//! They cost one atomic instruction and keep no list of waiters, so a forked child can release
//! them. They are taken in this order: the registry, a device's loaded modules, its backlog,
//! its table, its pool's turn at the driver, its heap, the kept names. Only the backlog and that turn
//! are held during a driver call. Lanes and the rings of large copies are only ever tried.

mod backoff;
mod spin;
mod turnstile;

#[cfg(test)]
pub use crate::tests::weak_memory::atomic;
/// For atomics that order other memory, so that tests can run them on a weak memory model.
#[cfg(not(test))]
pub use std::sync::atomic;

pub use backoff::Backoff;
pub use spin::{Guard, SpinLock};
pub use turnstile::Turnstile;

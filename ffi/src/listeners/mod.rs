//! Everything that hears the core's events. The core knows none of them.

pub mod check;
pub mod log;
pub mod ompt;
pub mod ranges;
pub mod recorder;

//! What the simulated GPU drivers share. Nothing here knows a vendor.
//!
//! A driver reads its [`Settings`] once, passes each call through [`Calls`], keeps its
//! allocations in a [`memory::Memory`], and lets kernels reach them only through a
//! [`memory::View`]. Every free choice comes from an [`Rng`], so that a run can be replayed.
//! A kernel that goes wrong ends in a [`Fault`].

mod calls;
pub mod check;
pub mod memory;
mod report;
mod rng;
pub mod settings;
mod visit;

pub use calls::Calls;
pub use report::{Cause, Fault, FaultKind, Frame, report_error, warn, warning_count};
pub use rng::Rng;
pub use settings::{Schedule, Settings};
pub use visit::Visit;

/// How long an exit handler waits for the driver's lock, which a kernel that never ends may hold.
pub const PATIENCE_AT_EXIT: std::time::Duration = std::time::Duration::from_secs(2);

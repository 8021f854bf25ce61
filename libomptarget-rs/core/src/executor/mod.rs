//! Executes constructs and routines: plans a step, hands the plan to the stream layer, and waits as
//! seldom as it can.
//!
//! The table is locked only while a step is planned. What other threads must not use yet carries
//! this lane's ticket.

mod announce;
mod construct;
mod data;
mod forking;
mod launch;
mod ordering;
mod program_stream;
mod region;
mod routines;
mod storage;
mod unloading;
mod visibility;

pub use construct::{Construct, Deferred, Timing};
pub use data::run_data;
pub use forking::forget_other_threads;
pub use program_stream::ProgramStream;
pub use region::run_region;
pub use routines::{Side, copy};
pub use storage::catch_up;
pub use unloading::unregister;

//! A simulated `libcuda.so.1`.
//!
//! `api` holds the exported functions, `entry` what every call goes through, `driver` the state,
//! and `queue` the asynchronous work. It refuses what the real driver would, and warns of broken
//! contracts that the real driver would let pass.

mod api;
mod device;
mod driver;
mod entry;
mod error;
mod image;
mod line_tables;
mod queue;
mod stacks;
mod variables;

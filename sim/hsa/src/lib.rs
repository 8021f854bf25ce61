//! A simulated `libhsa-runtime64.so.1`.
//!
//! `api` holds the exported functions, `entry` what every call goes through, `runtime` the state,
//! `loader` the code objects, and `work` the packets and copies. Work runs on whichever thread
//! waits for it, so that a seed fixes the order. It refuses what ROCr would, and warns of broken
//! contracts that ROCr would let pass.

mod agent;
mod api;
mod entry;
mod loader;
mod profile;
mod queue;
mod runtime;
mod signal;
mod status;
mod work;

//! `libomptarget.so`: decodes what each compiler version passes, calls the core, and talks to
//! libomp.
//!
//! Every export has the contract that compiled code or `omp.h` gives it, which is what their
//! safety comments rely on. A panic aborts at the `extern "C"` boundary.

#![allow(clippy::too_many_arguments, reason = "the signatures are the ABI's")]

#[macro_use]
extern crate omptarget_export;

mod abi;
mod async_copies;
mod constructs;
mod copies;
mod devices;
mod driver_exit;
mod files;
mod flang;
mod helper_threads;
mod host_variables;
mod interop;
mod items;
mod legacy;
mod libomp;
#[cfg(linked)]
pub mod linked;
mod listeners;
mod memory;
mod nowait;
mod process;
mod rank;
mod registration;
mod report;
pub mod rust_api;
mod rust_devices;
mod sections;
mod unsupported;

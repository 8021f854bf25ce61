//! AMD GPUs, through the HSA runtime of ROCm.
//!
//! HSA offers queues, signals and copy engines, and leaves the rest to its user. `stream` builds
//! ordered streams from those, `copy` gets pageable memory to the engines, `kernel` writes the
//! packets, and `services` gives kernels a heap and a way to print.

mod agent;
mod buffer;
mod copy;
mod driver;
mod engines;
mod fault;
mod fill;
mod gpu;
mod kernel;
mod module;
mod options;
mod output;
mod platform;
mod printf;
mod queue;
mod regions;
mod services;
mod signal;
mod stream;
#[rustfmt::skip]
#[allow(dead_code, unused_imports, nonstandard_style, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]
mod sys;

omptarget_plugin_api::export_plugin!(omptarget_plugin_amdgpu, platform::Hsa);

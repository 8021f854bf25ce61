//! Upstream's exports that we refuse. `docs/internals/formats.md` lists them.
//!
//! They read no argument, so none is declared.

use std::ffi::c_int;

use omptarget_plugin_api::settings::warn;

use crate::abi::FAILURE;
use crate::report::fatal;

macro_rules! record_and_replay {
    ($($name:ident),*) => {$(
        #[export]
        extern "C" fn $name() -> c_int {
            warn(format_args!("{}: record and replay is not supported", stringify!($name)));
            FAILURE
        }
    )*};
}

record_and_replay!(__tgt_activate_record_replay, __tgt_target_kernel_replay);

/// Compiled code ignores their results, so a failure would go unnoticed.
macro_rules! cuda_style_launch {
    ($($name:ident),*) => {$(
        #[export]
        extern "C" fn $name() -> u32 {
            fatal(format_args!("{}: CUDA-style kernel launches (-foffload-via-llvm) are not supported", stringify!($name)))
        }
    )*};
}

cuda_style_launch!(
    __llvmPushCallConfiguration,
    __llvmPopCallConfiguration,
    llvmLaunchKernel
);

/// Adds a handler for requests that device code sends through LLVM's RPC channel. Our device
/// runtime has no such channel, so no request ever arrives. Libraries register their handler at
/// start-up whether or not the program needs it, which is why this is silent.
#[export]
extern "C" fn __tgt_register_rpc_callback() {}

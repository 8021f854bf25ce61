//! The GPU-runtime functions that flang's kernels import even for the host device.
//!
//! The device link takes its libraries from the host link and allows no undefined symbol, so these
//! names have to be here. The host plugin binds each image that it loads to the real functions.

use crate::report::fatal;

macro_rules! bound_by_the_host_plugin {
    ($($name:ident),*) => {$(
        #[export]
        extern "C" fn $name() -> ! {
            fatal(concat!(stringify!($name), " was called from outside a device image"))
        }
    )*};
}

bound_by_the_host_plugin!(
    __kmpc_target_init,
    __kmpc_target_deinit,
    __kmpc_parallel_60,
    __kmpc_for_static_loop_4u,
    __kmpc_for_static_loop_8u,
    __kmpc_distribute_static_loop_4u,
    __kmpc_distribute_static_loop_8u,
    __kmpc_distribute_for_static_loop_4u,
    __kmpc_distribute_for_static_loop_8u
);

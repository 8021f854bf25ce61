//! An OpenMP offload runtime: devices, images, mapping and launch.
//!
//! It knows no vendor, which is the plugins' business, and no C calling convention, which is
//! `omptarget-ffi`'s. `docs/internals/architecture.md` is the map.

mod backlog;
mod call_stack;
mod device;
mod discovery;
mod error;
mod events;
mod executor;
mod exit;
mod geometry;
mod identity;
mod instrumented;
mod kernel;
mod lane;
mod loaded;
mod loading;
mod mapping;
mod memory;
mod module;
mod runtime;
mod settings;
mod sorted_map;
mod source;
mod streams;
mod strided;
mod sync;
#[cfg(test)]
mod tests;

/// What `libomptarget.so` is built from. It is not an interface for programs, and changes freely.
#[doc(hidden)]
pub mod internal {
    pub use omptarget_image::Family;

    pub use crate::call_stack::return_address;
    pub use crate::device::Device;
    pub use crate::error::{Error, Result};
    pub use crate::events::{
        ConstructKind, Event, Interval, Listener, Movement, Needs, Operation, Origin, Reason,
        Trial, Work, now, require, subscribe,
    };
    pub use crate::executor::{
        Construct, Deferred, ProgramStream, Side, Timing, catch_up, copy, forget_other_threads,
        run_data, run_region, unregister,
    };
    pub use crate::exit::{is_another_thread_exiting, is_exiting, notice as notice_exit};
    pub use crate::geometry::{EnvironmentArgument, LaunchRequest};
    pub use crate::identity::{Identity, MAX_DEVICES};
    pub use crate::loaded::LoadedImage;
    pub use crate::mapping::{MapFlags, MapItem, Mapping, StridedItem};
    pub use crate::module::{Module, Symbol, SymbolKind};
    pub use crate::runtime::Runtime;
    pub use crate::source::{KernelName, Location, Name};
    pub use crate::strided::{Dimension, Strided};
    pub use crate::sync::SpinLock;
}

//! What differs when a Rust program links this code: it brings the plugins, and it hands the
//! entry points to C libraries itself.

use std::slice;
use std::sync::OnceLock;

use omptarget_core::internal::Family;
use omptarget_plugin_api::Result;
use omptarget_plugin_api::client::Plugin;

/// Set before any entry point is called.
pub static OPEN_PLUGIN: OnceLock<fn(Family) -> Result<Plugin>> = OnceLock::new();

/// A function that is marked `#[export]`.
#[repr(C)]
pub struct Export {
    pub name: &'static str,
    pub address: *const (),
}

// SAFETY: the address is a function's.
unsafe impl Sync for Export {}

pub fn exports() -> &'static [Export] {
    unsafe extern "Rust" {
        static __start_omptarget_exports: [Export; 0];
        static __stop_omptarget_exports: [Export; 0];
    }
    let start = (&raw const __start_omptarget_exports).addr();
    let count = ((&raw const __stop_omptarget_exports).addr() - start) / size_of::<Export>();
    // SAFETY: the linker puts these symbols around the section, which holds only `Export`s.
    unsafe { slice::from_raw_parts(start as *const Export, count) }
}

pub(crate) fn plugin_source() -> impl Fn(Family) -> Result<Plugin> {
    *OPEN_PLUGIN.get().expect("set before any entry point")
}

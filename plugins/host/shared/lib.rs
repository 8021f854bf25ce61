//! A package of its own, since cargo gives one that is also an rlib no link-time optimisation.

pub use omptarget_plugin_host::omptarget_plugin_host;

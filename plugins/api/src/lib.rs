//! The interface between the runtime and its device plugins.

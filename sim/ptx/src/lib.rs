//! A PTX interpreter that checks every memory access.
//!
//! `syntax` parses the text, `lower` turns it into the few operations of `code`, and `exec` runs
//! those a warp at a time. [`Module`] is a loaded image, and [`Launch`] one run of a kernel.

mod code;
mod exec;
mod lower;
mod module;
mod positions;
mod syntax;

pub use exec::{Heap, Launch, LaunchShape, Machine, Progress};
pub use module::{Kernel, LoadError, Module, Parameter, SourceLines};
pub use syntax::{Program, SyntaxError};

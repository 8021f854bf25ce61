//! Decodes and interprets gfx90a and gfx942 (CDNA 2 and 3) machine code.
//!
//! `opcodes` says what each operation computes, `decode` where its operands are, and `execute`
//! applies it to a wavefront. [`Grid`] interleaves the wavefronts of one dispatch. LDS and scratch
//! live here; all other memory belongs to the caller's [`Memory`].

#![forbid(unsafe_code)]

mod checking;
mod decode;
mod descriptor;
mod execute;
mod fault;
mod grid;
mod instruction;
mod opcodes;
mod positions;
mod processor;
mod program;
mod spin;
mod value;
mod wave;

pub use checking::Checking;
pub use decode::decode;
pub use descriptor::Descriptor;
pub use fault::{Cause, Fault, Request, Use};
pub use grid::{Grid, Launch};
pub use instruction::Instruction;
pub use positions::{Position, Positions};
pub use processor::Processor;
pub use program::Program;

/// Work-items in a wavefront.
pub const LANES: usize = 64;

/// Global memory. A refused access returns `None` and has no effect.
pub trait Memory {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()>;

    /// Atomically changes an aligned word of 4 or 8 bytes, and returns what it held.
    fn update(&mut self, address: u64, size: usize, change: &dyn Fn(u64) -> u64) -> Option<u64>;

    /// Tells `omptarget check` of the accesses that neighbouring threads are about to try. Returns
    /// whether they lie in one valid range.
    fn show(&mut self, _: &omptarget_sim_core::check::Access, _threads: u32) -> bool {
        true
    }
}

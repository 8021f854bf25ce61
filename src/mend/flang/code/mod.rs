//! Mends of the LLVM IR that flang makes. What they call is in `device-rtl/fortran/inline/`.

pub mod atomics;
pub mod convergence;
pub mod descriptors;
pub mod generic_mode;
pub mod heap;
pub mod host_teams;
pub mod lines;
pub mod loops;
pub mod mappers;
pub mod math;
pub mod places;
pub mod sharing;
pub mod symbols;
pub mod unsupported;

mod kernels;

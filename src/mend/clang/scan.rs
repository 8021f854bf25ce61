//! `scan` in a worksharing loop on a GPU.
//!
//! clang gives each thread its own copy of the buffer that the threads should share, so the sums
//! come out wrong, and it says nothing.

use anyhow::{Result, bail};

use crate::mend::Compilation;
use crate::mend::llvm::{Module, Value};

/// The name of a basic block that clang makes for worksharing loops, and not for `simd`.
const BLOCK: &str = "omp.outer.log.scan.body";

pub fn refuse(module: &mut Module, _: &Compilation) -> Result<()> {
    let mut blocks = module.defined_functions().flat_map(Value::blocks);
    let Some(block) = blocks.find(|block| block.name().starts_with(BLOCK)) else {
        return Ok(());
    };
    let first_branch = block.users().into_iter().rev().find_map(Value::place);
    bail!(
        "{}: clang gets `scan` in a worksharing loop wrong on GPUs, so this is refused. \
         Write the loop as `#pragma omp simd reduction(inscan, ...)`, which one thread runs, \
         or sum each thread's block in one loop and add the offsets in a second",
        first_branch.map_or("a region".into(), |place| place.to_string())
    )
}

//! Recursive functions that return a value, in GPU code.
//!
//! Where a function calls itself, LLVM's OpenMP optimiser takes the value that the inner call
//! returns for the one that the outer call will return. It leaves the result of a function alone if
//! that has the attribute `nobuiltin`, which changes nothing inside it.

use anyhow::Result;

use super::Compilation;
use super::calls::Calls;
use super::llvm::Module;

pub fn hide_results(module: &mut Module, _: &Compilation) -> Result<()> {
    for function in Calls::of(module).recursive() {
        if !function.result_type().is_void() {
            module.add_attribute(function, "nobuiltin");
        }
    }
    Ok(())
}

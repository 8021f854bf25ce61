//! Debug information for GPUs.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::Module;

/// flang's reduction helpers borrow the kernel's locations, and the mends' functions have none.
/// Either is invalid once it is inlined.
pub fn describe_helpers(module: &mut Module, _: &Compilation) -> Result<()> {
    module.describe_the_rest();
    Ok(())
}

/// With more than bare line numbers, ptxas refuses to optimise and LLVM 22 may crash.
pub fn keep_only_numbers(module: &mut Module, _: &Compilation) -> Result<()> {
    module.keep_only_line_numbers();
    Ok(())
}

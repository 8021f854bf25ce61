//! flang does not say that a function may hold a barrier. The optimiser could then copy a call of
//! it into both arms of a branch, and the threads would wait at different barriers.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::Module;

/// The optimiser takes the mark off again where it sees that nothing needs it.
pub fn mark_functions(module: &mut Module, _: &Compilation) -> Result<()> {
    for function in module.functions() {
        let name = function.name();
        let is_library = name.starts_with("llvm.") || ["malloc", "free"].contains(&&name[..]);
        if !is_library {
            module.add_attribute(function, "convergent");
        }
        if !function.is_declaration() {
            module.add_attribute(function, "nounwind");
        }
    }
    Ok(())
}

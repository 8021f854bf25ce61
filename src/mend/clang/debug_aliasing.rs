//! With `-g`, clang passes a region's mapped variables as `restrict`. The optimiser then keeps them
//! in registers across `critical`, locks and barriers, and takes two names of one array for two.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::Module;

pub fn allow(module: &mut Module, _: &Compilation) -> Result<()> {
    let functions = module.defined_functions();
    functions
        .filter(|function| function.name().contains("_debug__"))
        .for_each(|function| function.remove_from_parameters("noalias"));
    Ok(())
}

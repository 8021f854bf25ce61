//! What `--check` adds to the host's code, beyond the calls that clang's sanitizer makes.

mod accesses;
mod private_scalars;

use super::llvm::Module;

/// A call of a function of this name and a description stands for one of the checker's, in flang's
/// own intermediate code. See [`private_scalars`].
pub const PRIVATE_SCALAR: &str = "omptarget.private.";

/// `module` is the host's, and not yet optimised.
pub fn instrument_c(module: &Module) {
    private_scalars::find_in_c(module);
}

pub fn instrument_fortran(module: &Module) {
    private_scalars::replace_marks(module);
    accesses::instrument(module);
}

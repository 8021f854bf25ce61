//! Marks atomic and volatile loads and stores for `omptarget check`, in code for AMD's GPUs.
//!
//! Many become the same instructions as plain ones. The mark is a column in the line tables, so the
//! code stays as it is.

use anyhow::Result;
use omptarget_findings::{ATOMIC_COLUMN, ATOMICS_ARE_MARKED};

use crate::mend::Compilation;
use crate::mend::llvm::{Module, Value};

pub fn mark_atomics(module: &mut Module, _: &Compilation) -> Result<()> {
    let instructions = module.defined_functions().flat_map(Value::instructions);
    for access in instructions.filter(|access| access.is_atomic_or_volatile_access()) {
        module.set_column(access, ATOMIC_COLUMN);
    }
    module.link(&format!(
        "!llvm.ident = !{{!0}}\n!0 = !{{!\"{ATOMICS_ARE_MARKED}\"}}\n"
    ))
}

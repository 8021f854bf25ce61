//! Procedures that device code refers to without calling them.
//!
//! flang keeps a procedure for a device only if it is declared for one or called there. It drops
//! whatever else refers to it, before any mend can see the device's code.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::operations::{device_code, is_device_procedure, name_of};
use crate::mend::Compilation;
use crate::mend::mlir::Module;

pub fn refuse_dropped(module: &mut Module, _: &Compilation) -> Result<()> {
    let dropped = module
        .root
        .children()
        .filter(|procedure| procedure.is("func.func") && !is_device_procedure(procedure));
    let dropped: HashSet<_> = dropped.map(name_of).collect();
    for operation in device_code(module) {
        let place = || module.place(&operation.location).unwrap_or_default();
        if operation.has("copyprivate_syms") {
            bail!(
                "{}: flang leaves a `single` construct with `copyprivate` out of a device's code. \
                 Assign a shared variable in it, and copy that afterwards",
                place()
            );
        }
        let symbol = operation
            .get("symbol")
            .and_then(|symbol| symbol.strip_prefix('@'));
        if let Some(procedure) = symbol.filter(|symbol| dropped.contains(symbol)) {
            bail!(
                "{}: flang leaves the procedure `{}` out of a device's code, as it is not called by name there. \
                 Put `!$omp declare target` in it",
                place(),
                omptarget_record::fortran::source_name(procedure, true)
            );
        }
    }
    Ok(())
}

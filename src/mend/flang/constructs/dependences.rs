//! `depend` on `target update`, `enter data` and `exit data`, which flang cannot compile.
//!
//! The thread waits for the tasks that the construct depends on, and then sees it through.

use anyhow::Result;

use super::operations::data::DEPEND;
use super::operations::is_standalone;
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Value};

pub fn wait_first(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.rewrite(&mut |mut construct, _| {
        let mut code = Builder::at(&construct.location);
        if is_standalone(&construct)
            && let Some(kinds) = construct.get("depend_kinds")
        {
            let is_deferred = code.add("arith.constant", &[]).with("value", "false");
            let is_deferred = is_deferred.giving("i1");
            let items = construct.segment(DEPEND);
            let operands: Vec<&Value> = items.iter().chain([&is_deferred]).collect();
            (code.add("omp.task", &operands))
                .segments(&[0, 0, items.len(), 0, 1, 0, 0, 0, 0])
                .with("depend_kinds", kinds)
                .around(&[], Vec::new(), "omp.terminator");
            construct.set_segment(DEPEND, Vec::new());
            construct.remove("depend_kinds");
            construct.remove("nowait");
        }
        code.operations.push(construct);
        code.operations
    });
    Ok(())
}

//! `target data` with no `device` clause ends on the device on which it began. flang asks for the
//! default device twice, and the program may have changed that in between.

use anyhow::Result;

use super::operations::{call, declare, name_of};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module};

const ROUTINE: &str = "omp_get_default_device";
/// A segment of the operands.
const DEVICE: usize = 0;

pub fn ask_once(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.rewrite(&mut |mut construct, _| {
        let mut code = Builder::at(&construct.location);
        if construct.is("omp.target_data") && construct.segment(DEVICE).is_empty() {
            let device = call(&mut code, ROUTINE, &[]).giving("i32");
            construct.set_segment(DEVICE, vec![device]);
        }
        code.operations.push(construct);
        code.operations
    });
    if !module.root.children().any(|it| name_of(it) == ROUTINE) {
        declare(module, ROUTINE, "() -> i32");
    }
    Ok(())
}

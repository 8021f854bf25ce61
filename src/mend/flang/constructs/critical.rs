//! `critical` on AMD GPUs, where the lanes of a wavefront cannot wait for each other at a lock.
//!
//! clang admits them one at a time, and flang does not.

use anyhow::Result;

use super::operations::{call, declare};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Value};

const LANES: i64 = 64;
const HAS_TURN: &str = "__omptarget_rs_fortran_has_turn";
const END_TURN: &str = "__omptarget_rs_fortran_end_turn";

pub fn admit_lanes_in_turn(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.rewrite(&mut |critical, _| {
        if !critical.is("omp.critical") {
            return vec![critical];
        }
        let (mut code, mut turn) = (
            Builder::at(&critical.location),
            Builder::at(&critical.location),
        );
        let lane = Value::new("index");
        let number = turn.convert(&lane, "i32");
        let has_turn = call(&mut turn, HAS_TURN, &[&number]).giving("i1");
        turn.when(&has_turn, vec![critical]);
        call(&mut turn, END_TURN, &[]);

        let [first, last, step] = [0, LANES - 1, 1].map(|value| code.constant(value, "index"));
        code.repeat(&lane, [&first, &last, &step], turn.operations);
        code.operations
    });
    declare(module, HAS_TURN, "(i32) -> i1");
    declare(module, END_TURN, "() -> ()");
    Ok(())
}

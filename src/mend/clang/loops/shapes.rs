//! Finds the runtime's calls in unoptimised IR.

use crate::mend::llvm::Value;

pub const AMONG_TEAMS: &str = "__kmpc_distribute_static_init_";
pub const AMONG_THREADS: &str = "__kmpc_for_static_init_";
const PARALLEL: &str = "__kmpc_parallel_";

// The operands of the first two,
pub const SCHEDULE: usize = 2;
pub const LOWER: usize = 4;
pub const UPPER: usize = 5;
pub const STEP: usize = 7;
pub const CHUNK: usize = 8;
// and of the third.
pub const CONDITION: usize = 2;
pub const THREADS: usize = 3;
const REGION: usize = 5;
pub const WRAPPER: usize = 6;

/// The calls in `function` of those whose names start so.
pub fn calls_in(function: Value, start: &str) -> Vec<Value> {
    let mut calls = function.instructions();
    calls.retain(|call| {
        call.callee()
            .is_some_and(|callee| callee.name().starts_with(start))
    });
    calls
}

pub fn only_call(function: Value, start: &str) -> Option<Value> {
    let [call] = calls_in(function, start).try_into().ok()?;
    Some(call)
}

/// With `-g`, a region only passes its arguments on.
fn body_of(region: Value) -> Value {
    let mut callees = region.instructions().into_iter().filter_map(Value::callee);
    (callees.find(|callee| callee.name().contains("omp_outlined_debug__"))).unwrap_or(region)
}

/// The call in `function` that opens a region, and that region, if it is the inner half of a
/// `distribute parallel for`.
pub fn combined_region(function: Value) -> Option<(Value, Value)> {
    let parallel = only_call(function, PARALLEL)?;
    let region = body_of(Some(parallel.operand(REGION)).filter(|region| region.is_function())?);
    let takes_bounds = region
        .parameters()
        .iter()
        .any(|bound| bound.name() == ".previous.lb.");
    takes_bounds.then_some((parallel, region))
}

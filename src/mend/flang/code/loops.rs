//! Worksharing loops, whose bodies flang hands to the runtime.

use anyhow::Result;

use super::kernels::{loop_calls, work};
use crate::mend::Compilation;
use crate::mend::flang::{TEAM_CHUNK, THREAD_CHUNK};
use crate::mend::llvm::{Builder, Module, Value};

/// Moves each chunk from the mark in a loop's body to the call that runs the loop.
pub fn pass_chunks(module: &mut Module, _: &Compilation) -> Result<()> {
    for name in [TEAM_CHUNK, THREAD_CHUNK] {
        for mark in module.calls_of(name) {
            for call in loop_calls(module)
                .into_iter()
                .filter(|call| call.operand(work::BODY) == mark.function())
            {
                // The chunks come last but for one flag, with the team's first.
                let is_of_both = call
                    .callee()
                    .is_some_and(|callee| callee.name().contains("distribute_for"));
                let place =
                    call.arguments().len() - 2 - usize::from(is_of_both && name == TEAM_CHUNK);
                let code = module.before(call);
                let chunk = outside_body(mark.operand(0), call, &code);
                call.set_operand(place, code.cast_integer(chunk, call.operand(place).kind()));
            }
            mark.erase();
        }
    }
    Ok(())
}

/// Computes before `call` a value that its body takes from the variables that it captures.
fn outside_body(value: Value, call: Value, code: &Builder) -> Value {
    if call.operand(work::BODY).parameters().get(1) == Some(&value) {
        return call.operand(work::CAPTURES);
    }
    if !value.is_instruction() {
        return value;
    }
    let operands = value
        .operands()
        .into_iter()
        .map(|operand| outside_body(operand, call, code));
    code.repeat(value, &operands.collect::<Vec<_>>())
}

/// The runtime's loops know nothing of `ordered`, so the first thread gets all the iterations.
pub fn keep_order(module: &mut Module, _: &Compilation) -> Result<()> {
    let entries = module.calls_of("__kmpc_ordered");
    for call in loop_calls(module) {
        if entries
            .iter()
            .any(|entry| entry.function() == call.operand(work::BODY))
        {
            call.set_operand(work::CHUNK, call.operand(work::TRIPS));
        }
    }
    let exits = module.calls_of("__kmpc_end_ordered");
    entries.into_iter().chain(exits).for_each(Value::erase);
    Ok(())
}

/// LLVM's OpenMP optimiser knows the runtime's loops by name, and takes them to call nothing. It
/// would overlook each parallel region in a body. Their twins are compiled with the program.
pub fn show_bodies(module: &mut Module, _: &Compilation) -> Result<()> {
    for function in module.functions() {
        let name = function.name();
        if work::is_named(&name) {
            let twin = name.replace("__kmpc_", "__omptarget_rs_fortran_");
            function.replace_with(module.declare(&twin, function.content_type()));
        }
    }
    Ok(())
}

/// flang promises that no iteration of `simd` depends on another through memory. Inside another
/// loop, its private copies stay in memory, and the vectorised loop then loses their updates.
pub fn withdraw_independence(module: &mut Module, _: &Compilation) -> Result<()> {
    for access in module.defined_functions().flat_map(Value::instructions) {
        module.remove_metadata(access, "llvm.access.group");
    }
    Ok(())
}

//! Tasks with private variables, in code for AMD GPUs.
//!
//! A task finds those variables by calling a function that takes generic addresses. clang 23 passes
//! it addresses on the stack, which are half as wide, so it writes to wherever they happen to lead.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::{Module, Opcode, Value};

/// The start of the name of the variable that holds the function's address.
const FINDER: &str = ".copy_fn.";

fn calls_finder(instruction: Value) -> bool {
    let is_finder =
        |callee: Value| callee.is(Opcode::Load) && callee.operand(0).name().starts_with(FINDER);
    instruction.callee().is_some_and(is_finder)
}

pub fn pass_generic_addresses(module: &mut Module, _: &Compilation) -> Result<()> {
    let instructions = module.defined_functions().flat_map(Value::instructions);
    for call in instructions
        .filter(|&it| calls_finder(it))
        .collect::<Vec<_>>()
    {
        let before = module.before(call);
        let arguments = call.arguments().into_iter().map(|it| before.generic(it));
        let callee = call.callee().expect("it is a call");
        before.call_address(callee, module.void(), &arguments.collect::<Vec<_>>());
        call.erase();
    }
    Ok(())
}

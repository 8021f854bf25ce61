//! Calls that return a structure, in code for AMD GPUs.
//!
//! clang 22 passes the place for the result as an address on the thread's stack, and converts any
//! other address to one without a check. The function then writes somewhere else. That happens to
//! a local variable whose address is taken, since clang keeps those where other threads can reach
//! them, and to an object on the heap that a call's result initialises.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::calls::Calls;
use crate::mend::llvm::{Module, Opcode, Value};

const STACK: Option<u32> = Some(5);
const GENERIC: Option<u32> = Some(0);
const ALLOCATE: &str = "__kmpc_alloc_shared";
const FREE: &str = "__kmpc_free_shared";
const IS_IN_PARALLEL: &str = "__omptarget_rs_is_in_parallel";
const CHECK: &str = "__omptarget_rs_expect_on_stack";

fn converts(instruction: Value, from: Option<u32>, to: Option<u32>) -> bool {
    instruction.is(Opcode::AddressSpaceCast)
        && instruction.operand(0).kind().address_space() == from
        && instruction.kind().address_space() == to
}

fn conversions_to_stack(module: &Module) -> impl Iterator<Item = Value> + use<> {
    let instructions = module.defined_functions().flat_map(Value::instructions);
    instructions.filter(|&instruction| converts(instruction, GENERIC, STACK))
}

/// Whether a function of this name, which the module does not define, may open a parallel region.
fn may_start_threads(name: &str) -> bool {
    const OF_LIBRARIES: [&str; 11] = [
        "llvm.", "__", "omp_", "_ZSt", "_ZNSt", "_ZNKSt", "malloc", "free", "mem", "str", "printf",
    ];
    name.starts_with("__kmpc_parallel_")
        || !OF_LIBRARIES.iter().any(|start| name.starts_with(start))
}

/// Puts each variable that takes a result back on the stack, as long as no other thread can need it.
pub fn keep_variables_on_stack(module: &mut Module, _: &Compilation) -> Result<()> {
    let mut variables = module.calls_of(ALLOCATE);
    variables.retain(|call| (call.users().into_iter()).any(|user| converts(user, GENERIC, STACK)));
    if variables.is_empty() {
        return Ok(());
    }
    let sharing = Calls::of(module).reaching(may_start_threads);
    for shared in variables {
        let Some(bytes) = shared.operand(0).as_integer() else {
            continue;
        };
        let function = shared.function();
        let kind = module.integer(8).array(bytes as u64);
        let mut own = module.at_start_of(function).variable(kind, 16);
        let (frees, uses): (Vec<_>, _) =
            (shared.users().into_iter()).partition(|user| user.is_call_of(FREE));
        if sharing.contains(&function) {
            // A region inside another has no threads of its own.
            let after = module.after(shared);
            let is_alone = after.call(IS_IN_PARALLEL, module.integer(1), &[]);
            own = after.select(is_alone, own, shared);
            uses.into_iter()
                .for_each(|user| user.replace_operand(shared, own));
        } else {
            frees.into_iter().for_each(Value::erase);
            shared.replace_with(own);
        }
    }
    Ok(())
}

/// Whether any address is converted that did not itself come straight from the stack.
pub fn may_leave_stack(module: &Module) -> bool {
    conversions_to_stack(module).any(|conversion| {
        let address = conversion.operand(0);
        !converts(address, STACK, GENERIC)
    })
}

/// Has the kernel stop with a message at each conversion that optimising has left, if it is wrong.
pub fn check_at_run_time(module: &Module) {
    for conversion in conversions_to_stack(module) {
        (module.before(conversion)).call(CHECK, module.void(), &[conversion.operand(0)]);
    }
}

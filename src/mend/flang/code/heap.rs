//! Arrays whose size is known only at run time.

use anyhow::Result;

use super::kernels::ends_of;
use crate::mend::Compilation;
use crate::mend::llvm::{Module, Opcode, Value};

/// An automatic array of up to this size stays on the stack.
const BYTES_ON_STACK: u64 = 256;

/// flang uses what `malloc` returns for a temporary array unchecked, and a GPU's heap is small.
pub fn check_allocations(module: &mut Module, _: &Compilation) -> Result<()> {
    for call in module.calls_of("malloc") {
        let kind = call.callee().expect("it is a call").content_type();
        call.set_callee(module.declare("__omptarget_rs_fortran_allocate", kind));
    }
    Ok(())
}

/// A GPU's stack has a size that is fixed at the launch, and LLVM 22 gives what grows it a wrong
/// address on AMD. An array lasts until its declaration is reached again, or its function returns.
pub fn place_automatic_arrays(module: &mut Module, _: &Compilation) -> Result<()> {
    for function in module.defined_functions() {
        // The optimiser may end the first block anywhere after the variables that it starts with.
        let is_variable = |instruction: &Value| instruction.is(Opcode::Alloca);
        let is_fixed = |variable: &Value| variable.operand(0).as_integer().is_some();
        let instructions = function.instructions().into_iter();
        let later = instructions.skip_while(|first| is_variable(first) && is_fixed(first));
        for variable in later.filter(is_variable) {
            match is_fixed(&variable) {
                true => module.at_start_of(function).move_here(variable),
                false => place(module, variable),
            }
        }
    }
    // The stack no longer moves, and the lifetimes that flang marks are those of the old variables.
    let is_needless =
        |name: &str| name.starts_with("llvm.stackrestore") || name.starts_with("llvm.lifetime.");
    for intrinsic in module
        .functions()
        .into_iter()
        .filter(|function| is_needless(&function.name()))
    {
        intrinsic.calls().into_iter().for_each(Value::erase);
    }
    for intrinsic in module
        .functions()
        .into_iter()
        .filter(|function| function.name().starts_with("llvm.stacksave"))
    {
        intrinsic
            .calls()
            .into_iter()
            .for_each(|call| call.replace_with(call.kind().zero()));
    }
    Ok(())
}

fn place(module: &Module, array: Value) {
    let (function, pointer) = (array.function(), module.pointer());
    let start = module.at_start_of(function);
    let small = start.variable(module.integer(8).array(BYTES_ON_STACK), 16);
    let on_heap = start.variable(pointer, 8);
    start.store(pointer.zero(), on_heap);

    let code = module.before(array);
    let count = code.cast_integer(array.operand(0), module.integer(64));
    let bytes = code.multiply(count, module.size(module.size_of(array.content_type())));
    let arguments = [on_heap, bytes, small, module.size(BYTES_ON_STACK)];
    let address = code.call("__omptarget_rs_fortran_place_array", pointer, &arguments);
    let casts = array
        .users()
        .into_iter()
        .filter(|user| user.is(Opcode::AddressSpaceCast));
    casts.for_each(|cast| cast.replace_with(address));
    array.replace_with(code.cast_address(address, array.kind()));

    for end in ends_of(function) {
        module.before(end).call(
            "__omptarget_rs_fortran_release_array",
            module.void(),
            &[on_heap],
        );
    }
}

//! A team's private variables that its parallel regions use.
//!
//! With `-g`, clang leaves the copies of a `teams` reduction on the main thread's stack. Another
//! thread finds its own stack at that address, so what it adds is lost.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::{Module, Opcode, Value};

const OPENERS: [&str; 2] = ["__kmpc_parallel_51", "__kmpc_parallel_60"];
/// The argument that is null if every thread opens the region itself.
const WRAPPER: usize = 6;
const CAPTURES: usize = 7;

pub fn move_off_stack(module: &mut Module, _: &Compilation) -> Result<()> {
    for opening in OPENERS.into_iter().flat_map(|name| module.calls_of(name)) {
        let code = opening.function().instructions();
        // A kernel's own function starts before the runtime is ready, and has no such copies.
        let is_kernel = code.iter().any(|it| it.is_call_of("__kmpc_target_init"));
        if is_kernel || opening.operand(WRAPPER).is_null() {
            continue;
        }
        let list = variable_behind(opening.operand(CAPTURES));
        let fills_list =
            |it: &&Value| it.is(Opcode::Store) && variable_behind(it.operand(1)) == list;
        for store in code.iter().filter(fills_list).collect::<Vec<_>>() {
            let variable = variable_behind(store.operand(0));
            if variable.is(Opcode::Alloca) && variable.operand(0).as_integer() == Some(1) {
                share(module, variable);
            }
        }
    }
    Ok(())
}

fn variable_behind(address: Value) -> Value {
    match address.is(Opcode::AddressSpaceCast) || address.is(Opcode::ElementAddress) {
        true => variable_behind(address.operand(0)),
        false => address,
    }
}

/// Storage is taken first and given back last, as the runtime's stack of it needs.
fn share(module: &Module, variable: Value) {
    let code = variable.function().instructions();
    let start = code
        .iter()
        .find(|it| !it.is(Opcode::Alloca))
        .expect("a function ends");
    let size = module.size(module.size_of(variable.content_type()));
    let shared = (module.before(*start)).call("__kmpc_alloc_shared", module.pointer(), &[size]);
    module.promise_alignment(shared, 16);
    for &end in code.iter().filter(|it| it.is(Opcode::Return)) {
        (module.before(end)).call("__kmpc_free_shared", module.void(), &[shared, size]);
    }
    for user in variable.users() {
        if user
            .callee()
            .is_some_and(|callee| callee.name().starts_with("llvm.lifetime."))
        {
            user.erase();
        } else if user.is(Opcode::AddressSpaceCast) {
            user.replace_with(shared);
        } else if variable.kind() == module.pointer() {
            user.replace_operand(variable, shared);
        }
    }
}

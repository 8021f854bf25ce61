//! `atomic` on a complex value.
//!
//! flang calls the library with the size of a pointer, so only the real part of a `complex(8)` is
//! updated. For AMD GPUs it also passes addresses on the stack as they are.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::{Module, Opcode, Type, Value};

/// Each takes the size, the variable's address and that of a temporary.
const FUNCTIONS: [&str; 3] = [
    "__atomic_load",
    "__atomic_store",
    "__atomic_compare_exchange",
];

pub fn pass_whole_values(module: &mut Module, _: &Compilation) -> Result<()> {
    for name in FUNCTIONS {
        let Some(old) = module.function(name) else {
            continue;
        };
        old.rename("");
        for call in old.calls() {
            let mut arguments = call.arguments();
            if let Some(kind) = type_at(arguments[2]) {
                arguments[0] = module.size(module.size_of(kind));
            }
            let code = module.before(call);
            for address in arguments
                .iter_mut()
                .filter(|value| value.kind().address_space().is_some())
            {
                *address = code.generic(*address);
            }
            call.replace_with(code.call(name, call.kind(), &arguments));
        }
        if old.users().is_empty() {
            old.erase();
        }
    }
    Ok(())
}

fn type_at(temporary: Value) -> Option<Type> {
    temporary.users().into_iter().find_map(|user| match user {
        _ if user.is(Opcode::Load) => Some(user.kind()),
        _ if user.is(Opcode::Store) && user.operand(1) == temporary => Some(user.operand(0).kind()),
        _ => None,
    })
}

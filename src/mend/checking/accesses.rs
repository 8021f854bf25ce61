//! flang has no sanitizer, so this adds the calls that clang's would.

use crate::mend::llvm::{Module, Opcode, Value};

const READ: &str = "__omptarget_check_loadN_noabort";
const WRITE: &str = "__omptarget_check_storeN_noabort";
const READ_ARRAY: &str = "__omptarget_check_load_array";
const WRITE_ARRAY: &str = "__omptarget_check_store_array";

/// By the start of their names, the runtime's functions that reach a whole array, and which
/// argument is its descriptor.
const WHOLE_ARRAYS: [(&str, usize, &str); 14] = [
    ("_FortranAAssign", 1, READ_ARRAY),
    ("_FortranAAssign", 0, WRITE_ARRAY),
    ("_FortranAioOutputDescriptor", 1, READ_ARRAY),
    ("_FortranAioInputDescriptor", 1, WRITE_ARRAY),
    ("_FortranADotProduct", 0, READ_ARRAY),
    ("_FortranADotProduct", 1, READ_ARRAY),
    ("_FortranAMatmul", 1, READ_ARRAY),
    ("_FortranAMatmul", 2, READ_ARRAY),
    ("_FortranASumReal", 0, READ_ARRAY),
    ("_FortranASumInteger", 0, READ_ARRAY),
    ("_FortranAMaxvalReal", 0, READ_ARRAY),
    ("_FortranAMaxvalInteger", 0, READ_ARRAY),
    ("_FortranAMinvalReal", 0, READ_ARRAY),
    ("_FortranAMinvalInteger", 0, READ_ARRAY),
];
/// Which argument of a reduction says that it reads only some elements.
const MASK: usize = 4;

pub fn instrument(module: &Module) {
    for instruction in module.defined_functions().flat_map(Value::instructions) {
        let note = |entry, arguments: &[Value]| {
            if !is_only_local(arguments[0]) {
                module
                    .before(instruction)
                    .call(entry, module.void(), arguments);
            }
        };
        let size_of = |value: Value| module.size(module.size_of(value.kind()));
        let operands = instruction.operands();
        if instruction.is(Opcode::Load) {
            note(READ, &[operands[0], size_of(instruction)]);
        } else if instruction.is(Opcode::Store) {
            note(WRITE, &[operands[1], size_of(operands[0])]);
        } else if let Some(name) = instruction.callee().map(Value::name) {
            if name.starts_with("llvm.mem") {
                let bytes =
                    (module.before(instruction)).cast_integer(operands[2], module.integer(64));
                if !name.starts_with("llvm.memset") {
                    note(READ, &[operands[1], bytes]);
                }
                note(WRITE, &[operands[0], bytes]);
            }
            let is_masked = || {
                let mask = instruction.arguments().get(MASK).copied();
                mask.is_some_and(|mask| mask.kind().address_space().is_some() && !mask.is_null())
            };
            for (start, argument, entry) in WHOLE_ARRAYS {
                if name.starts_with(start) && !is_masked() {
                    note(entry, &[operands[argument]]);
                }
            }
        }
    }
}

/// Such a variable cannot be mapped, and is left for the optimiser to put in a register.
fn is_only_local(address: Value) -> bool {
    let is_access =
        |user: Value| user.is(Opcode::Load) || user.is(Opcode::Store) && user.operand(0) != address;
    address.is(Opcode::Alloca) && address.users().into_iter().all(is_access)
}

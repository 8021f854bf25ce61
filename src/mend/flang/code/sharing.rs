//! Variables of a team's main thread that its parallel regions use.
//!
//! flang leaves them on the stack, which no other thread of a GPU can read.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::kernels::{
    GENERIC, Kernel, calls_in_one_thread, ends_of, may_start_threads, origin, parallel, setting,
};
use crate::mend::Compilation;
use crate::mend::calls::is_outlined;
use crate::mend::llvm::{Builder, Module, Opcode, Value};

/// Tells the whole program that a procedure has a `parallel` construct.
const HAS_ORPHANED_PARALLEL: &str = "define weak_odr hidden zeroext i1 @__omptarget_rs_fortran_has_orphaned_parallel() nounwind { ret i1 true }";
/// The optimiser would put a larger variable in a team's scarce shared memory too.
const MOST_SHARED_BYTES: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// A kernel's own code, on the way to a `parallel` construct in it.
    Always,
    /// Only where a main thread runs this, in a program with [`HAS_ORPHANED_PARALLEL`].
    Perhaps,
}

pub fn move_variables_off_stack(module: &mut Module, compilation: &Compilation) -> Result<()> {
    let calls = calls_in_one_thread(module);
    let (certainly, perhaps) = (
        calls.reaching(|name| name == parallel::NAME),
        calls.reaching(may_start_threads),
    );
    let kernels = Kernel::all(module);
    let openings = module.calls_of(parallel::NAME);
    // A procedure that a region calls may be called from outside one too.
    let parts_of = |body: Value| {
        (calls.reached_from(body).into_iter())
            .filter(move |&part| is_outlined(part) && origin(part) == origin(body))
    };
    let inside_regions: HashSet<_> = openings
        .iter()
        .flat_map(|call| parts_of(call.operand(parallel::BODY)))
        .collect();

    let mut has_orphaned_parallel = false;
    for function in module.defined_functions() {
        if !perhaps.contains(&function) || inside_regions.contains(&function) {
            continue;
        }
        let kernel = kernels.iter().find(|kernel| kernel.has_part(function));
        let need = match kernel {
            Some(kernel) if kernel.get(setting::MODE) != GENERIC => continue,
            Some(_) if certainly.contains(&function) => Need::Always,
            _ => Need::Perhaps,
        };
        let kernel = kernel.filter(|kernel| kernel.function == function);
        // flang promises that a dummy argument goes no further, so the optimiser would put the
        // caller's variable back on the stack. The promise has this name from LLVM 21.
        if compilation.version >= 21 {
            function.remove_from_parameters("captures");
        }
        share_variables(module, function, kernel, need)?;
        for &opening in openings
            .iter()
            .filter(|opening| opening.function() == function)
        {
            has_orphaned_parallel |= need == Need::Perhaps;
            share_addresses(module, opening, need);
        }
    }
    if has_orphaned_parallel {
        module.link(HAS_ORPHANED_PARALLEL)?;
    }
    Ok(())
}

/// Storage that the team can reach, in place of `on_stack`.
struct Shared {
    address: Value,
    bytes: u64,
    need: Need,
}

impl Shared {
    fn allocate(module: &Module, code: &Builder, on_stack: Value, bytes: u64, need: Need) -> Self {
        let (size, pointer) = (module.size(bytes), module.pointer());
        let address = match need {
            Need::Perhaps => code.call("__omptarget_rs_fortran_share", pointer, &[on_stack, size]),
            _ if bytes > MOST_SHARED_BYTES => {
                code.call("__omptarget_rs_fortran_allocate", pointer, &[size])
            }
            _ => code.call("__kmpc_alloc_shared", pointer, &[size]),
        };
        if address.is_call_of("__kmpc_alloc_shared") {
            // The optimiser may move it, and aligns it only as it is told.
            module.promise_alignment(address, 16);
        }
        Self {
            address,
            bytes,
            need,
        }
    }

    fn free(&self, module: &Module, code: &Builder) {
        let (size, void) = (module.size(self.bytes), module.void());
        match self.need {
            Need::Perhaps => code.call(
                "__omptarget_rs_fortran_unshare",
                void,
                &[self.address, size],
            ),
            _ if self.bytes > MOST_SHARED_BYTES => code.call("free", void, &[self.address]),
            _ => code.call("__kmpc_free_shared", void, &[self.address, size]),
        };
    }
}

fn share_variables(
    module: &Module,
    function: Value,
    kernel: Option<&Kernel>,
    need: Need,
) -> Result<()> {
    let first_block = function.blocks()[0].instructions();
    let (variables, rest): (Vec<_>, Vec<_>) = first_block
        .into_iter()
        .partition(|first| first.is(Opcode::Alloca));
    let mut start = rest[0];
    if let Some(kernel) = kernel {
        // Every thread runs a kernel's first block, before the runtime is ready.
        let region = rest[rest.len() - 1].successors()[0].instructions()[0];
        let early: Vec<_> = rest
            .into_iter()
            .take_while(|&early| early != kernel.start)
            .collect();
        early
            .iter()
            .for_each(|&early| module.before(region).move_here(early));
        start = early.first().copied().unwrap_or(region);
    } else {
        variables
            .iter()
            .for_each(|&variable| module.before(start).move_here(variable));
    }

    let (mut moved, mut unused) = (Vec::new(), Vec::new());
    for variable in variables
        .into_iter()
        .filter(|&variable| is_of_program(variable) && escapes(variable))
    {
        let count = variable
            .operand(0)
            .as_integer()
            .expect("the others are on the heap by now");
        let bytes = module.size_of(variable.content_type()) * count as u64;
        let (users, code) = (variable.users(), module.before(start));
        let shared = Shared::allocate(module, &code, code.generic(variable), bytes, need);
        for user in users {
            if user.is(Opcode::AddressSpaceCast) {
                unused.push((user, shared.address));
                continue;
            }
            ensure!(
                variable.kind() == module.pointer()
                    || user.is(Opcode::Load)
                    || (user.is(Opcode::Store) && user.operand(0) != variable),
                "{}: a variable here cannot be shared with the threads of a `parallel` construct. \
                 Map it, or make it private to those threads",
                user.place()
                    .map_or(function.name(), |place| place.to_string())
            );
            user.replace_operand(variable, shared.address);
        }
        moved.push(shared);
    }
    for end in ends_of(function) {
        moved
            .iter()
            .rev()
            .for_each(|shared| shared.free(module, &module.before(end)));
    }
    unused
        .into_iter()
        .for_each(|(cast, address)| cast.replace_with(address));
    Ok(())
}

/// The compiler's own variables carry addresses to an outlined function of the same thread, or are
/// copied by [`share_addresses`].
fn is_of_program(variable: Value) -> bool {
    const OF_COMPILER: [&str; 5] = [
        "structArg",
        "tid.addr",
        "gid.addr",
        "zero.addr",
        ".omp.reduction.red_list",
    ];
    let name = variable.name();
    let holds_value = name.contains(".reloaded") && is_on_stack(variable);
    !holds_value && !OF_COMPILER.iter().any(|start| name.starts_with(start))
}

/// Whether the address is used for more than loads and stores in this function.
fn escapes(address: Value) -> bool {
    address.users().into_iter().any(|user| match user.callee() {
        Some(callee) if callee.name() == parallel::NAME => {
            user.operand(parallel::ARGUMENTS) != address
        }
        Some(callee) => !["llvm.", "_FortranA"]
            .iter()
            .any(|start| callee.name().starts_with(start)),
        None if user.is(Opcode::AddressSpaceCast) || user.is(Opcode::ElementAddress) => {
            escapes(user)
        }
        None if user.is(Opcode::Store) => user.operand(0) == address,
        None => !user.is(Opcode::Load) && !user.is(Opcode::Compare),
    })
}

/// A region's one argument points to a structure, with the addresses of the variables that it uses.
fn share_addresses(module: &Module, opening: Value, need: Need) {
    let Some(&structure) = opening.operand(parallel::BODY).parameters().get(2) else {
        return;
    };
    let Some(kind) = structure.users().into_iter().find_map(Value::indexed_type) else {
        return;
    };
    let (code, size) = (module.before(opening), module.size_of(kind));
    // For AMD GPUs a value that is no address comes by its place on the stack. A copy of each goes
    // after the structure.
    let (mut bytes, mut values) = (size, Vec::new());
    for field in structure.users() {
        let places = field
            .users()
            .into_iter()
            .filter(|&place| is_on_stack(place));
        for read in places
            .flat_map(Value::users)
            .filter(|read| read.is(Opcode::Load))
        {
            let offset = bytes.next_multiple_of(16);
            bytes = offset + module.size_of(read.kind());
            values.push((field, read, offset));
        }
    }

    let (list, byte) = (opening.operand(parallel::ARGUMENTS), module.integer(8));
    let original = code.load(module.pointer(), list);
    let on_stack = module
        .at_start_of(opening.function())
        .variable(byte.array(bytes), 16);
    let shared = Shared::allocate(module, &code, on_stack, bytes, need);
    let alignment = if values.is_empty() { 8 } else { 4 };
    code.copy(shared.address, original, size, alignment);
    for (field, read, offset) in values {
        let field = code.repeat(field, &[&[original], &field.operands()[1..]].concat());
        let value = code.load(read.kind(), code.load(read.operand(0).kind(), field));
        code.store(value, code.element(byte, shared.address, offset));
        read.set_operand(0, module.before(read).element(byte, structure, offset));
    }
    code.store(shared.address, list);
    shared.free(module, &module.after(opening));
}

/// Whether this is an address in the space that AMD GPUs have for a thread's stack.
fn is_on_stack(address: Value) -> bool {
    address.kind().address_space() == Some(5)
}

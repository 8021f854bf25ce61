//! Scalars that a region changes, though no clause names them and so it has only a copy.
//!
//! That is what a forgotten `reduction` or `map(from)` comes to, and nothing of it shows at run time.
//! After such a region, the host's code tells the checker the variable's address with a description,
//! `name;file:line` of the change. Before the next region copies the variable, and when its life
//! ends, it tells the address alone.

use super::PRIVATE_SCALAR;
use crate::mend::calls::is_outlined;
use crate::mend::llvm::{Linkage, Module, Opcode, Value};

const ENTRY: &str = "__omptarget_check_private";
const REGION: &str = "__omp_offloading_";
/// The bit of a map's type that says that no clause names the variable.
const IMPLICIT: i64 = 0x200;

fn forget(module: &Module, before: Value, variable: Value) {
    module
        .before(before)
        .call(ENTRY, module.void(), &[variable, module.pointer().zero()]);
}

fn tell(module: &Module, before: Value, variable: Value, description: &str) {
    let text = module.add_constant("", module.text(description), 0, Linkage::Private);
    module
        .before(before)
        .call(ENTRY, module.void(), &[variable, text]);
    let ends_life = |it: &Value| {
        let is_marker = it
            .callee()
            .is_some_and(|callee| callee.name().starts_with("llvm.lifetime.end"));
        it.is(Opcode::Return) || is_marker && it.arguments().contains(&variable)
    };
    let code = before.function();
    if variable.is(Opcode::Alloca) && variable.block() == code.blocks()[0] {
        for end in code.instructions().into_iter().filter(ends_life) {
            forget(module, end, variable);
        }
    }
}

pub fn replace_marks(module: &Module) {
    for mark in module.functions() {
        if let Some(description) = mark.name().strip_prefix(PRIVATE_SCALAR) {
            for call in mark.calls() {
                match description {
                    "" => forget(module, call, call.operand(0)),
                    _ => tell(module, call, call.operand(0), description),
                }
                call.erase();
            }
            mark.erase();
        }
    }
}

/// It reads the version of each region that the host would run itself.
pub fn find_in_c(module: &Module) {
    let regions = module
        .defined_functions()
        .filter(|it| it.name().starts_with(REGION));
    for call in regions
        .flat_map(Value::calls)
        .filter(|call| !call.function().name().starts_with(REGION))
    {
        let region = call.callee().expect("it is a call");
        for (argument, parameter) in call.arguments().into_iter().zip(region.parameters()) {
            let Some(read) = read_behind(argument) else {
                continue;
            };
            forget(module, read, read.operand(0));
            if let Some(place) = change_of(parameter, call).filter(|_| is_implicit(argument)) {
                let next = call
                    .next()
                    .and_then(|branch| branch.successors().first().copied());
                let after = next.map_or(call.next(), |block| block.instructions().first().copied());
                let name = argument.operand(0).name();
                let name = name.split(".casted").next().unwrap_or_default();
                tell(
                    module,
                    after.expect("a call ends no block"),
                    read.operand(0),
                    &format!("{name};{place}"),
                );
            }
        }
    }
}

fn stores_to(address: Value) -> impl Iterator<Item = Value> {
    let users = address.users().into_iter();
    users.filter(move |user| user.is(Opcode::Store) && user.operand(1) == address)
}

/// clang passes a scalar by way of a temporary as wide as a pointer.
fn is_temporary(address: Value) -> bool {
    address.is(Opcode::Alloca) && address.name().contains(".casted")
}

/// The load of the variable whose value a region's argument is.
fn read_behind(argument: Value) -> Option<Value> {
    let temporary = argument.is(Opcode::Load).then(|| argument.operand(0));
    let mut value = stores_to(temporary.filter(|&it| is_temporary(it))?)
        .next()?
        .operand(0);
    // A `bool` is narrowed and widened on the way.
    while value.is_instruction() && !value.is(Opcode::Load) {
        value = value.operand(0);
    }
    value.is(Opcode::Load).then_some(value)
}

/// The argument is stored in the launch's list of items, and the list of their types follows.
fn is_implicit(argument: Value) -> bool {
    let map_type = |store: Value| {
        let index = store.operand(1).operands().last()?.as_integer()?;
        let following = std::iter::successors(Some(store), |it| it.next());
        let mut used = following.flat_map(Value::operands);
        let types = used.find(|it| it.is_global() && it.name().starts_with(".offload_maptypes"))?;
        types.constant_value()?.element(index as u32)?.as_integer()
    };
    let stores = argument
        .users()
        .into_iter()
        .filter(|user| user.is(Opcode::Store));
    stores.filter_map(map_type).any(|bits| bits & IMPLICIT != 0)
}

/// The parameters of the outlined functions to which `call` hands `value`.
fn receivers(call: Value, value: Value) -> Vec<Value> {
    let (Some(callee), arguments) = (
        call.callee(),
        call.is(Opcode::Call).then(|| call.arguments()),
    ) else {
        return Vec::new();
    };
    let arguments = arguments.unwrap_or_default();
    // These take a place, a count and the function, which takes two numbers of threads first.
    let (body, arguments, skipped) = match callee.name().starts_with("__kmpc_fork_") {
        true => (arguments[2], &arguments[3..], 2),
        false => (callee, &arguments[..], 0),
    };
    let is_part = body.is_function() && (is_outlined(body) || body.name().starts_with(REGION));
    if !is_part {
        return Vec::new();
    }
    let parameters = body.parameters().into_iter().skip(skipped);
    let pairs = parameters
        .zip(arguments)
        .filter(|&(_, &argument)| argument == value);
    pairs.map(|(parameter, _)| parameter).collect()
}

/// Where a function keeps its parameter.
fn home_of(parameter: Value) -> Option<(Value, Value)> {
    let store = parameter
        .users()
        .into_iter()
        .find(|user| user.is(Opcode::Store) && user.operand(0) == parameter)?;
    Some((store.operand(1), store))
}

/// The place of a change to the scalar that a part of `region` has as this parameter.
fn change_of(parameter: Value, region: Value) -> Option<String> {
    let (home, first_store) = home_of(parameter)?;
    change_through(home, Some(first_store), region)
}

fn change_through(address: Value, first_store: Option<Value>, region: Value) -> Option<String> {
    let line = |it: Value| it.place().map(|place| place.in_full());
    let by_value = |read: Value| {
        let stores = read
            .users()
            .into_iter()
            .filter(|user| user.is(Opcode::Store) && is_temporary(user.operand(1)));
        let values = stores
            .flat_map(|store| store.operand(1).users())
            .filter(|it| it.is(Opcode::Load));
        values.chain([read]).find_map(|value| {
            // An inner directive that takes it by value has a `firstprivate` clause.
            let is_own = |call: &Value| {
                !call.is_call_of("__kmpc_fork_call") && !call.is_call_of("__kmpc_fork_teams")
                    || line(*call).is_some() && line(*call) == region.next().and_then(line)
            };
            let calls = value.users().into_iter().filter(is_own);
            calls
                .flat_map(|call| receivers(call, value))
                .find_map(|parameter| change_of(parameter, region))
        })
    };
    let by_reference = |parameter: Value| {
        let aliases = home_of(parameter)?
            .0
            .users()
            .into_iter()
            .filter(|it| it.is(Opcode::Load));
        aliases
            .into_iter()
            .find_map(|alias| change_through(alias, None, region))
    };
    address.users().into_iter().find_map(|user| {
        let is_change =
            user.is(Opcode::Store) && user.operand(1) == address && Some(user) != first_store
                || user.is(Opcode::AtomicUpdate)
                || user.is(Opcode::AtomicExchange);
        match is_change {
            true => Some(line(user).unwrap_or_default()),
            false if user.is(Opcode::Load) => by_value(user),
            false => receivers(user, address).into_iter().find_map(by_reference),
        }
    })
}

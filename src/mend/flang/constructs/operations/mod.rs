//! The shapes of flang 22's operations.

mod maps;

use std::collections::HashSet;

pub use maps::*;

use crate::mend::mlir::{Builder, Module, Operation, Value, inside};

/// Segments of `omp.target`'s operands.
pub mod target {
    pub const HAS_DEVICE_ADDRESS: usize = 4;
    pub const HOST_VALUES: usize = 5;
    pub const IN_REDUCTION: usize = 7;
    pub const MAPS: usize = 9;
    pub const PRIVATE: usize = 10;
}

/// Segments of the operands of `target update`, `enter data` and `exit data`.
pub mod data {
    pub const UPDATE: &str = "omp.target_update";
    pub const EXIT: &str = "omp.target_exit_data";
    pub const DEPEND: usize = 0;
    pub const MAPS: usize = 3;
}

/// The segment of a construct's operands for its list items, if it is one that maps or copies.
pub fn map_clause(construct: &Operation) -> Option<usize> {
    match &construct.name[..] {
        "omp.target" => Some(target::MAPS),
        "omp.target_data" => Some(2),
        _ => is_standalone(construct).then_some(data::MAPS),
    }
}

pub fn is_standalone(construct: &Operation) -> bool {
    [data::UPDATE, "omp.target_enter_data", data::EXIT].contains(&&construct.name[..])
}

/// Segments of `omp.map.info`'s operands.
pub mod map {
    pub const BASE_ADDRESS_FIELD: usize = 1;
    pub const MEMBERS: usize = 2;
    pub const BOUNDS: usize = 3;
}

/// Segments of `hlfir.designate`'s operands.
pub mod designate {
    pub const COMPONENT_SHAPE: usize = 1;
    pub const SUBSCRIPTS: usize = 2;
}

/// The operands of `omp.map.bounds`. The first two count from zero.
pub mod bounds {
    pub const LOWER: usize = 0;
    pub const UPPER: usize = 1;
    pub const EXTENT: usize = 2;
    pub const STRIDE: usize = 3;
}

/// `attribute` is like `optional` or `intent_in`.
pub fn has_attribute(declaration: &Operation, attribute: &str) -> bool {
    let attributes = declaration.get("fortran_attrs").unwrap_or_default();
    attributes
        .split(['<', ',', ' ', '>'])
        .any(|word| word == attribute)
}

/// Those of an array whose type has them all.
pub fn static_extents(array: &Value) -> Option<Vec<i64>> {
    let parts = inside(array.inside("!fir.ref")?, "!fir.array")?.split('x');
    let extents =
        parts.take_while(|part| part.starts_with(|c: char| c == '?' || c.is_ascii_digit()));
    extents.map(|extent| extent.parse().ok()).collect()
}

/// The arguments of an `omp.target` that stand for its private variables.
pub fn private_arguments(region: &Operation) -> impl Iterator<Item = &Value> {
    let arguments = region.body().arguments.iter().rev();
    arguments
        .take(region.list("private_syms").len())
        .map(|(argument, _)| argument)
}

pub fn is_device_procedure(operation: &Operation) -> bool {
    let mark = operation.get("omp.declare_target");
    operation.is("func.func") && mark.is_some_and(|mark| !mark.contains("(host)"))
}

/// The operations of a module's regions and device procedures.
pub fn device_code(module: &Module) -> impl Iterator<Item = &Operation> {
    let outermost = module.root.all().into_iter();
    (outermost.filter(|outer| outer.is("omp.target") || is_device_procedure(outer)))
        .flat_map(Operation::all)
}

/// The symbol that an operation defines.
pub fn name_of(operation: &Operation) -> &str {
    operation
        .get("sym_name")
        .unwrap_or_default()
        .trim_matches('"')
}

/// The same address, by way of memory, so that flang cannot tell whose it is.
pub fn hidden(code: &mut Builder, address: &Value) -> Value {
    let (number, slot) = (code.convert(address, "i64"), code.variable("i64"));
    code.store(&number, &slot);
    let number = code.load(&slot);
    code.convert(&number, &address.kind)
}

/// The names under which the code in `region` knows `variable`, or a part of it.
pub fn aliases(region: &Operation, variable: &Value) -> HashSet<String> {
    const RENAMING: [&str; 6] = [
        "hlfir.declare",
        "hlfir.designate",
        "fir.convert",
        "fir.embox",
        "fir.emboxchar",
        "fir.rebox",
    ];
    let mut names = HashSet::from([variable.name.clone()]);
    for operation in region.all() {
        if RENAMING.contains(&&operation.name[..]) && names.contains(&operation.operands[0].name) {
            names.extend(operation.results.iter().map(|result| result.name.clone()));
        }
    }
    names
}

/// The segment of a construct's operands for `reduction`.
pub fn reduction_clause(construct: &Operation) -> usize {
    match &construct.name[..] {
        "omp.teams" | "omp.simd" => 6,
        "omp.sections" => 3,
        _ => 5,
    }
}

pub fn reduced_by(construct: &Operation) -> &[Value] {
    match construct.has("reduction_syms") {
        true => construct.segment(reduction_clause(construct)),
        false => &[],
    }
}

/// The variable that a statement gives a value.
pub fn assigned_by(operation: &Operation) -> Option<&Value> {
    match &operation.name[..] {
        "hlfir.assign" => operation.operands.get(1),
        "omp.atomic.update" | "omp.atomic.write" => operation.operands.first(),
        _ => None,
    }
}

/// Adds a call of a function of the device runtime, which [`declare`] must make known.
pub fn call<'a>(code: &'a mut Builder, name: &str, arguments: &[&Value]) -> &'a mut Operation {
    code.add("fir.call", arguments)
        .with("callee", format!("@\"{name}\""))
}

/// Declares a function if the module calls it. `signature` is like `(i32) -> ()`.
pub fn declare(module: &mut Module, name: &str, signature: &str) {
    let callee = format!("@\"{name}\"");
    if module
        .root
        .all()
        .iter()
        .any(|operation| operation.get("callee") == Some(&callee))
    {
        let mut code = Builder::at(&module.root.location);
        (code.add("func.func", &[]))
            .with("sym_name", format!("\"{name}\""))
            .with("sym_visibility", "\"private\"")
            .with("function_type", signature)
            .regions = vec![Vec::new()];
        module
            .root
            .body_mut()
            .operations
            .append(&mut code.operations);
    }
}

//! Reads and makes maps and their bounds.

use std::collections::HashMap;

use super::super::derived_types::is_descriptor;
use super::{bounds, map, map_clause, private_arguments, target};
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value, inside};

/// Bounds for `count` elements from `start`.
pub fn new_bounds(code: &mut Builder, start: &Value, count: &Value) -> Value {
    let (one, end) = (
        code.constant(1, "index"),
        code.arithmetic("addi", start, count),
    );
    let last = code.arithmetic("subi", &end, &one);
    (code.add("omp.map.bounds", &[start, &last, &end, &one, &one]))
        .segments(&[1; 5])
        .giving("!omp.map_bounds_ty")
}

/// The `fir.box_dims` that gave the stride or the first index of the bounds `range`.
pub fn descriptor_read_by<'a>(
    range: &Operation,
    definitions: &'a Definitions,
) -> Option<&'a Operation> {
    let mut sources = range.operands[bounds::STRIDE..]
        .iter()
        .filter_map(|it| definitions.of(it));
    sources.find(|read| read.is("fir.box_dims"))
}

pub const BYTES: &str = "!fir.ref<!fir.array<?xi8>>";

/// A map of so many bytes from `start`, whose type is [`BYTES`]. It has no result yet.
pub fn map_of_bytes<'a>(
    code: &'a mut Builder,
    start: &Value,
    count: &Value,
    flags: &str,
) -> &'a mut Operation {
    let zero = code.constant(0, "index");
    let range = new_bounds(code, &zero, count);
    let item = code.add("omp.map.info", &[start, &range]);
    map_by_reference(item.segments(&[1, 0, 0, 1]).with("var_type", "i8"), flags);
    item
}

/// A copy of the bounds `range`, with another value for one `part`.
fn with_bounds(code: &mut Builder, range: &Operation, part: usize, value: Value) -> Value {
    let mut copy = range.clone();
    copy.operands[part] = value;
    copy.results.clear();
    code.operations
        .push_mut(copy)
        .giving(&range.results[0].kind)
}

/// The maps of an `omp.target`, each with the argument that stands for its variable in the region.
pub fn mapped_arguments(region: &Operation) -> impl Iterator<Item = (&Value, &Value)> {
    let earlier = [
        target::HAS_DEVICE_ADDRESS,
        target::HOST_VALUES,
        target::IN_REDUCTION,
    ];
    let first = earlier
        .map(|clause| region.segment(clause).len())
        .iter()
        .sum();
    let arguments = region.body().arguments.iter().skip(first);
    (region.segment(target::MAPS).iter()).zip(arguments.map(|(argument, _)| argument))
}

/// A copy of a map, for the object itself. It has no result yet.
pub fn without_members(parent: &Operation) -> Operation {
    let mut whole = parent.clone();
    whole.set_segment(map::MEMBERS, Vec::new());
    whole.remove("members_index");
    whole.set("partial_map", "false");
    whole.results.clear();
    whole
}

/// Adds a map to an `omp.target`, and gives its argument.
pub fn add_map(region: &mut Operation, item: Value) -> Value {
    let (argument, privates) = (Value::new(&item.kind), private_arguments(region).count());
    region.set_segment(
        target::MAPS,
        [region.segment(target::MAPS), &[item]].concat(),
    );
    let arguments = &mut region.body_mut().arguments;
    arguments.insert(
        arguments.len() - privates,
        (argument.clone(), String::new()),
    );
    argument
}

pub fn map_flags(map: &Operation) -> Vec<&str> {
    let flags = map.get("map_type").and_then(|flags| inside(flags, "#omp"));
    let flags = flags.and_then(|flags| flags.strip_prefix("clause_map_flags "));
    flags.unwrap_or_default().split('|').collect()
}

pub fn maps_descriptor(map: &Operation) -> bool {
    map.get("var_type").is_some_and(is_descriptor)
}

/// The address of the descriptor whose data a map is of. For some, the address is read from it first.
pub fn descriptor_of<'a>(item: &Operation, definitions: &'a Definitions) -> Option<&'a Value> {
    let field = match definitions
        .of(&item.operands[0])
        .filter(|it| it.is("fir.load"))
    {
        Some(load) => load.operands.first(),
        None => item.segment(map::BASE_ADDRESS_FIELD).first(),
    };
    let field = definitions
        .of(field?)
        .filter(|it| it.is("fir.box_offset"))?;
    Some(&field.operands[0])
}

/// Makes a map empty where `condition` does not hold.
pub fn empty_unless(
    code: &mut Builder,
    item: &mut Operation,
    condition: &Value,
    definitions: &Definitions,
) {
    let mut ranges = item.segment(map::BOUNDS).to_vec();
    let one = code.constant(1, "index");
    if let Some(first) = ranges.first_mut() {
        let range = definitions.of(first).expect("a map follows its bounds");
        let [lower, upper] = [bounds::LOWER, bounds::UPPER].map(|end| &range.operands[end]);
        let before_start = code.arithmetic("subi", lower, &one);
        let upper = code.select(condition, upper, &before_start);
        *first = with_bounds(code, range, bounds::UPPER, upper);
    } else {
        let zero = code.constant(0, "index");
        let count = code.select(condition, &one, &zero);
        ranges.push(new_bounds(code, &zero, &count));
    }
    item.set_segment(map::BOUNDS, ranges);
}

/// The maps of a construct, with their members.
pub fn items_of<'a>(construct: &Operation, definitions: &'a Definitions) -> Vec<&'a Operation> {
    let items = map_clause(construct).map_or(&[][..], |clause| construct.segment(clause));
    items
        .iter()
        .filter_map(|item| definitions.of(item))
        .collect()
}

/// What the source calls one of a construct's `items`. For data, its descriptor has that.
pub fn written_name<'a>(item: &'a Operation, items: &[&'a Operation]) -> &'a str {
    let kin = items
        .iter()
        .copied()
        .filter(|it| it.operands[0] == item.operands[0]);
    let names = [item]
        .into_iter()
        .chain(kin)
        .filter_map(|it| it.get("name"));
    names
        .map(|it| it.trim_matches('"'))
        .find(|it| !it.is_empty())
        .unwrap_or_default()
}

/// Adds a map to a construct of any kind.
pub fn add_item(construct: &mut Operation, item: Value) {
    match map_clause(construct).filter(|_| !construct.is("omp.target")) {
        Some(maps) => construct.set_segment(maps, [construct.segment(maps), &[item]].concat()),
        None => drop(add_map(construct, item)),
    }
}

pub fn is_by_value(map: &Operation) -> bool {
    map.get("map_capture_type") == Some("#omp<variable_capture_kind(ByCopy)>")
}

/// `flags` is like `to|from`.
pub fn map_by_reference(map: &mut Operation, flags: &str) {
    map.set("map_type", format!("#omp<clause_map_flags {flags}>"));
    map.set("map_capture_type", "#omp<variable_capture_kind(ByRef)>");
}

/// Gives new flags to maps, which are known by the names of their results.
pub fn change_maps(module: &mut Module, flags: &HashMap<String, impl AsRef<str>>) {
    module.root.for_each(&mut |operation| {
        if let Some(flags) = operation
            .results
            .first()
            .and_then(|result| flags.get(&result.name))
        {
            map_by_reference(operation, flags.as_ref());
        }
    });
}

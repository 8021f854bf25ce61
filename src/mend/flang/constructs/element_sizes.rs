//! Maps of data whose type does not give its size: strings of a length that is known only at run
//! time, polymorphic arrays, and arrays of assumed rank.
//!
//! flang maps one character, the declared type, or one element. In an array of strings whose
//! shape is not constant, it counts a section's start in characters. These maps count bytes instead.

use anyhow::Result;

use super::derived_types::{is_polymorphic, wrappers};
use super::operations::{bounds, descriptor_of, map, map_flags, new_bounds};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

/// A segment of `hlfir.declare`'s operands.
const LENGTH: usize = 2;

pub fn count_bytes(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    module.root.rewrite(&mut |mut item, _| {
        let mut code = Builder::at(&item.location);
        if item.is("omp.map.info")
            && !map_flags(&item).contains(&"attach")
            && let Some(bytes) = element_bytes(&item, &definitions, &mut code)
        {
            let (start, bytes) = byte_range(&mut code, &item, bytes, &definitions);
            item.set_segment(map::BOUNDS, vec![new_bounds(&mut code, &start, &bytes)]);
            item.set("var_type", "i8");
        }
        code.operations.push(item);
        code.operations
    });
    Ok(())
}

/// Where a map's bounds start and how much they cover, for elements of so many `bytes`.
pub(super) fn byte_range(
    code: &mut Builder,
    item: &Operation,
    mut bytes: Value,
    definitions: &Definitions,
) -> (Value, Value) {
    let [zero, one] = [0, 1].map(|value| code.constant(value, "index"));
    let (mut start, mut stride) = (zero.clone(), bytes.clone());
    for range in item.segment(map::BOUNDS) {
        let range = definitions.of(range).expect("a map follows its bounds");
        let [lower, upper, extent] = [bounds::LOWER, bounds::UPPER, bounds::EXTENT]
            .map(|part| code.convert(&range.operands[part], "index"));
        let end = code.arithmetic("addi", &upper, &one);
        let count = code.arithmetic("subi", &end, &lower);
        let count = code.arithmetic("maxsi", &count, &zero);
        start = code.advance(&start, &lower, &stride);
        bytes = code.arithmetic("muli", &bytes, &count);
        stride = code.arithmetic("muli", &stride, &extent);
    }
    (start, bytes)
}

/// What one step of the map's bounds stands for, if flang gets that wrong.
fn element_bytes(item: &Operation, definitions: &Definitions, code: &mut Builder) -> Option<Value> {
    let (variable, kind) = (&item.operands[0], item.get("var_type")?);
    let (_, character) = wrappers(kind).split_once("!fir.char<").unzip();

    let Some(variable) = descriptor_of(item, definitions) else {
        let is_array =
            variable.kind.contains("<!fir.array<") && !item.segment(map::BOUNDS).is_empty();
        let (parameters, _) = character.filter(|_| is_array)?.split_once('>')?;
        let (character_bytes, length) = parameters.split_once(',').unwrap_or((parameters, "1"));
        let character_bytes = character_bytes.parse().ok()?;
        let length = match length.parse() {
            Ok(length) => code.constant(length, "index"),
            Err(_) => {
                let declaration = definitions
                    .of(variable)
                    .filter(|it| it.is("hlfir.declare"))?;
                code.convert(declaration.segment(LENGTH).first()?, "index")
            }
        };
        let character_bytes = code.constant(character_bytes, "index");
        return Some(code.arithmetic("muli", &length, &character_bytes));
    };

    let descriptor = variable.inside("!fir.ref")?;
    let has_any_rank = kind.starts_with("!fir.array<*:");
    // A mapper goes by the declared type.
    let is_polymorphic = is_polymorphic(descriptor)
        && !item.segment(map::BOUNDS).is_empty()
        && !item.has("mapper_id");
    if descriptor.starts_with("!fir.boxchar<")
        || !(character.is_some() || has_any_rank || is_polymorphic)
    {
        return None;
    }
    let descriptor = code.load(variable);
    let bytes = code.add("fir.box_elesize", &[&descriptor]).giving("index");
    if !has_any_rank {
        return Some(bytes);
    }
    let elements = code.add("fir.box_total_elements", &[&descriptor]);
    let elements = elements.giving("index");
    Some(code.arithmetic("muli", &bytes, &elements))
}

//! Optional arguments that are absent, which no clause is to map (OpenMP 5.2, section 5.8.3).
//!
//! flang reads or maps them all the same. One that has a descriptor counts as present in a region.

use std::collections::HashMap;

use anyhow::Result;

use super::operations::{
    bounds, has_attribute, is_by_value, map, map_by_reference, mapped_arguments, new_bounds,
    private_arguments, target, with_bounds,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

fn is_optional(declaration: &Operation) -> bool {
    declaration.is("hlfir.declare") && has_attribute(declaration, "optional")
}

/// The map of an absent argument becomes empty, and so the region is given its null address.
pub fn map_nothing(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    module.root.rewrite(&mut |mut item, _| {
        let is_concerned = item.is("omp.map.info")
            && definitions.of(&item.operands[0]).is_some_and(is_optional)
            && item.segment(map::BASE_ADDRESS_FIELD).is_empty()
            && item.segment(map::MEMBERS).is_empty();
        if !is_concerned {
            return vec![item];
        }
        if is_by_value(&item) {
            map_by_reference(&mut item, "to|priv|implicit");
        }
        let mut code = Builder::at(&item.location);
        let is_present = code
            .add("fir.is_present", &[&item.operands[0]])
            .giving("i1");
        let mut ranges = item.segment(map::BOUNDS).to_vec();
        let one = code.constant(1, "index");
        if let Some(first) = ranges.first_mut() {
            let range = definitions.of(first).expect("a map follows its bounds");
            let [lower, upper] = [bounds::LOWER, bounds::UPPER].map(|end| &range.operands[end]);
            let before_start = code.arithmetic("subi", lower, &one);
            let upper = code.select(&is_present, upper, &before_start);
            *first = with_bounds(&mut code, range, bounds::UPPER, upper);
        } else {
            let zero = code.constant(0, "index");
            let count = code.select(&is_present, &one, &zero);
            ranges.push(new_bounds(&mut code, &zero, &count));
        }
        item.set_segment(map::BOUNDS, ranges);
        code.operations.push(item);
        code.operations
    });
    Ok(())
}

/// The region gets a copy of the descriptor in any case, so one more value says whether to use it.
pub fn pass_presence(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let originals = originals_of_copies(module, &definitions);
    module.root.rewrite(&mut |mut region, _| {
        if !region.is("omp.target") {
            return vec![region];
        }
        let concerned = mapped_arguments(&region).filter_map(|(item, argument)| {
            let item = definitions.of(item)?;
            let is_descriptor = item.segment(map::BASE_ADDRESS_FIELD).is_empty();
            let original = originals.get(&item.operands[0].name)?;
            is_descriptor.then(|| (original, argument.clone()))
        });
        let mut outside = Builder::at(&region.location);
        for (original, argument) in Vec::from_iter(concerned) {
            let flag = add_value(&mut region, &mut outside, original);
            let mut inside = outside.nested();
            let (flag, zero) = (inside.load(&flag), inside.constant(0, "i32"));
            let is_present = inside.differ(&flag, &zero);
            let absent = inside.add("fir.absent", &[]).giving(&argument.kind);
            let chosen = inside.select(&is_present, &argument, &absent);
            region.replace_uses(&argument, &chosen);
            region.body_mut().operations.splice(..0, inside.operations);
        }
        outside.operations.push(region);
        outside.operations
    });
    Ok(())
}

/// The optional arguments, by the variables that flang copies their descriptors to.
fn originals_of_copies(module: &Module, definitions: &Definitions) -> HashMap<String, Value> {
    let original = |choice: &Operation| {
        let test = definitions.of(&choice.operands[0])?;
        let test = Some(test).filter(|test| test.is("fir.is_present"))?;
        let store = choice.children().find(|store| store.is("fir.store"))?;
        is_optional(definitions.of(&test.operands[0])?)
            .then(|| (store.operands[1].name.clone(), test.operands[0].clone()))
    };
    let choices = module.root.all().into_iter();
    (choices.filter(|choice| choice.is("fir.if")))
        .filter_map(original)
        .collect()
}

/// Passes the region whether `original` is present, and gives the argument for that.
fn add_value(region: &mut Operation, code: &mut Builder, original: &Value) -> Value {
    let is_present = code.add("fir.is_present", &[original]).giving("i1");
    let (number, variable) = (code.convert(&is_present, "i32"), code.variable("i32"));
    code.store(&number, &variable);
    let item = (code.add("omp.map.info", &[&variable]))
        .segments(&[1, 0, 0, 0])
        .with("var_type", "i32")
        .with("map_type", "#omp<clause_map_flags implicit>")
        .with("map_capture_type", "#omp<variable_capture_kind(ByCopy)>")
        .giving(&variable.kind);
    region.set_segment(
        target::MAPS,
        [region.segment(target::MAPS), &[item]].concat(),
    );

    let (argument, privates) = (
        Value::new(&variable.kind),
        private_arguments(region).count(),
    );
    let arguments = &mut region.body_mut().arguments;
    arguments.insert(
        arguments.len() - privates,
        (argument.clone(), String::new()),
    );
    argument
}

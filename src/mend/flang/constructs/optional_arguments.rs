//! Optional arguments that are absent, which no clause is to map (OpenMP 5.2, section 5.8.3).
//!
//! flang reads or maps them all the same. One that has a descriptor counts as present in a region.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::operations::{
    add_map, aliases, empty_unless, has_attribute, is_by_value, map, map_flags, mapped_arguments,
    private_arguments,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Block, Builder, Definitions, Module, Operation, Value, inside};

fn is_optional(declaration: &Operation) -> bool {
    declaration.is("hlfir.declare") && has_attribute(declaration, "optional")
}

fn ask_presence(code: &mut Builder, argument: &Value) -> Value {
    code.add("fir.is_present", &[argument]).giving("i1")
}

/// For `do concurrent`, flang copies a descriptor as the procedure starts, without asking for it first.
pub fn guard_copies(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    module.root.rewrite(&mut |store, parent| {
        if parent != "func.func"
            || !is_copy_of_descriptor(&store, &definitions)
            || !definitions.of(&store.operands[0]).is_some_and(is_optional)
        {
            return vec![store];
        }
        let mut code = Builder::at(&store.location);
        let is_present = ask_presence(&mut code, &store.operands[0]);
        code.when(&is_present, vec![store]);
        code.operations
    });
    Ok(())
}

/// Into a temporary: the program's own statements name a declaration.
fn is_copy_of_descriptor(store: &Operation, definitions: &Definitions) -> bool {
    store.is("fir.store")
        && definitions
            .of(&store.operands[1])
            .is_some_and(|it| it.is("fir.alloca"))
        && ["!fir.box", "!fir.class"]
            .iter()
            .any(|kind| store.operands[0].inside(kind).is_some())
}

/// The maps of regions that have storage even for an absent argument: copies of scalars, descriptors,
/// and objects whose components are mapped. Each comes with the argument that the region's code uses.
fn with_storage<'a>(
    region: &Operation,
    definitions: &'a Definitions,
) -> Vec<(&'a Operation, Value)> {
    let places = region.list("private_maps").into_iter().rev();
    let private: HashMap<_, _> = places.zip(private_arguments(region)).collect();
    let maps = mapped_arguments(region).enumerate();
    let found = maps.filter_map(|(place, (item, argument))| {
        let (item, copy) = (
            definitions.of(item)?,
            private.get(&place.to_string()[..]).copied(),
        );
        let is_scalar_copy = item.segment(map::BOUNDS).is_empty()
            && (copy.is_some() || is_by_value(item) || map_flags(item).contains(&"priv"));
        (is_scalar_copy || !item.segment(map::MEMBERS).is_empty())
            .then(|| (item, copy.unwrap_or(argument).clone()))
    });
    found.collect()
}

/// The results of all those maps.
fn all_with_storage(module: &Module, definitions: &Definitions) -> HashSet<String> {
    let regions = module
        .root
        .all()
        .into_iter()
        .filter(|it| it.is("omp.target"));
    let maps = regions.flat_map(|region| with_storage(region, definitions));
    maps.map(|(item, _)| item.results[0].name.clone()).collect()
}

/// Any other map of an absent argument becomes empty, and so a region is given its null address.
pub fn map_nothing(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let stored = all_with_storage(module, &definitions);
    module.root.rewrite(&mut |mut item, _| {
        let is_concerned = item.is("omp.map.info")
            && !stored.contains(&item.results[0].name)
            && definitions.of(&item.operands[0]).is_some_and(is_optional)
            && item.segment(map::BASE_ADDRESS_FIELD).is_empty()
            && item.segment(map::MEMBERS).is_empty();
        if !is_concerned {
            return vec![item];
        }
        let mut code = Builder::at(&item.location);
        let is_present = ask_presence(&mut code, &item.operands[0]);
        empty_unless(&mut code, &mut item, &is_present, &definitions);
        code.operations.push(item);
        code.operations
    });
    Ok(())
}

/// Where a region has storage in any case, one more value says whether to use it.
pub fn pass_presence(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let originals = originals_of_copies(module, &definitions);
    module.root.rewrite(&mut |mut region, _| {
        if !region.is("omp.target") {
            return vec![region];
        }
        let concerned =
            with_storage(&region, &definitions)
                .into_iter()
                .filter_map(|(item, argument)| {
                    let variable = &item.operands[0];
                    let is_declared = definitions.of(variable).is_some_and(is_optional);
                    let original = originals
                        .get(&variable.name)
                        .or(is_declared.then_some(variable))?;
                    Some((original, argument))
                });
        let mut outside = Builder::at(&region.location);
        for (original, argument) in concerned {
            let flag = add_value(&mut region, &mut outside, original);
            let mut inside = outside.nested();
            let (flag, zero) = (inside.load(&flag), inside.constant(0, "i32"));
            let is_present = inside.differ(&flag, &zero);
            let or_absent = |code: &mut Builder, value: &Value| {
                let absent = code.add("fir.absent", &[]).giving(&value.kind);
                code.select(&is_present, value, &absent)
            };
            if argument.inside("!fir.ref") == Some(&original.kind) {
                // `do concurrent` is given the descriptor's address, and reads it in any case.
                let names = aliases(&region, &argument);
                region.rewrite(&mut |load, _| {
                    if !load.is("fir.load") || !names.contains(&load.operands[0].name) {
                        return vec![load];
                    }
                    let mut code = Builder::at(&load.location);
                    let descriptor = code.load(&load.operands[0]);
                    or_absent(&mut code, &descriptor);
                    code.operations.last_mut().expect("just added").results = load.results;
                    code.operations
                });
            } else {
                region.replace_uses(&argument, &or_absent(&mut inside, &argument));
            }
            region.body_mut().operations.splice(..0, inside.operations);
        }
        outside.operations.push(region);
        outside.operations
    });
    Ok(())
}

/// flang reads an argument's bounds and components to make its maps. For an absent one it is given
/// zeros to read, which stand for no data.
pub fn read_stand_ins(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let readers = readers_for_maps(module, &definitions);
    let copies = originals_of_copies(module, &definitions);
    let mut variables = Builder::at(&module.root.location);
    module.root.rewrite(&mut |mut step, _| {
        let mut code = Builder::at(&step.location);
        let result = step.results.first().cloned();
        if let Some(copy) = result.as_ref().filter(|it| copies.contains_key(&it.name)) {
            code.operations.push(step);
            let zeros = add_zeros(&mut variables, &mut code, &copy.kind);
            let zeros = code.load(&zeros);
            code.store(&zeros, copy);
            return code.operations;
        }
        if result.is_some_and(|it| readers.contains(&it.name)) {
            let argument = &step.operands[0];
            let stand_in = if argument.inside("!fir.ref").is_some() {
                add_zeros(&mut variables, &mut code, &argument.kind)
            } else {
                let address = format!("!fir.ref<{}>", argument.kind);
                let zeros = add_zeros(&mut variables, &mut code, &address);
                code.load(&zeros)
            };
            let is_present = ask_presence(&mut code, argument);
            step.operands[0] = code.select(&is_present, argument, &stand_in);
        }
        code.operations.push(step);
        code.operations
    });
    module
        .root
        .body_mut()
        .operations
        .extend(variables.operations);
    Ok(())
}

/// Gives the address of zeros, as one of the type `address`. Each type has one such variable.
fn add_zeros(variables: &mut Builder, code: &mut Builder, address: &str) -> Value {
    /// flang would give a descriptor a type and a rank.
    const ANY_OTHER: &str = "!fir.array<64xi64>";
    let object = inside(address, "!fir.ref").filter(|kind| kind.starts_with("!fir.type<"));
    let kind = object.unwrap_or(ANY_OTHER);
    let mut defined = variables.operations.iter();
    let place = defined.position(|variable| variable.get("type") == Some(kind));
    let name = format!(
        "\"omptarget.absent.{}\"",
        place.unwrap_or(variables.operations.len())
    );
    if place.is_none() {
        let mut value = variables.nested();
        let zeros = value.add("fir.zero_bits", &[]).giving(kind);
        value.add("fir.has_value", &[&zeros]);
        (variables.add("fir.global", &[]))
            .with("sym_name", &name)
            .with("symref", format!("@{name}"))
            .with("linkName", "\"internal\"")
            .with("type", kind)
            .regions = vec![vec![Block::new(&[], value.operations)]];
    }
    let variable = code
        .add("fir.address_of", &[])
        .with("symbol", format!("@{name}"));
    let variable = variable.giving(&format!("!fir.ref<{kind}>"));
    code.convert(&variable, address)
}

/// The results of what reads a descriptor or a scalar object that is optional, on the way to a map.
fn readers_for_maps(module: &Module, definitions: &Definitions) -> HashSet<String> {
    let (mut seen, mut readers) = (HashSet::new(), HashSet::new());
    let stored = all_with_storage(module, definitions);
    let mut pending = module.root.all();
    pending.retain(|item| item.is("omp.map.info"));
    while let Some(operation) = pending.pop() {
        if !seen.insert(&operation.results[0].name) || operation.is("hlfir.declare") {
            continue;
        }
        pending.extend(
            operation
                .operands
                .iter()
                .filter_map(|it| definitions.of(it)),
        );
        let Some(first) = operation.operands.first() else {
            continue;
        };
        let has_known_size = ["!fir.box<", "!fir.ref<!fir.box<", "!fir.ref<!fir.type<"]
            .iter()
            .any(|start| first.kind.starts_with(start));
        let is_reading = match &operation.name[..] {
            "omp.map.info" => {
                stored.contains(&operation.results[0].name)
                    || !operation.segment(map::MEMBERS).is_empty() && has_known_size
            }
            name => name != "fir.is_present" && has_known_size,
        };
        if is_reading && definitions.of(first).is_some_and(is_optional) {
            readers.insert(operation.results[0].name.clone());
        }
    }
    readers
}

/// The optional arguments, by the variables that flang copies their descriptors to.
fn originals_of_copies(module: &Module, definitions: &Definitions) -> HashMap<String, Value> {
    let original = |choice: &Operation| {
        let test = definitions.of(&choice.operands[0])?;
        let test = Some(test).filter(|test| test.is("fir.is_present"))?;
        let store = choice
            .children()
            .find(|it| is_copy_of_descriptor(it, definitions))?;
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
    let is_present = ask_presence(code, original);
    let (number, variable) = (code.convert(&is_present, "i32"), code.variable("i32"));
    code.store(&number, &variable);
    let item = (code.add("omp.map.info", &[&variable]))
        .segments(&[1, 0, 0, 0])
        .with("var_type", "i32")
        .with("map_type", "#omp<clause_map_flags implicit>")
        .with("map_capture_type", "#omp<variable_capture_kind(ByCopy)>")
        .giving(&variable.kind);
    add_map(region, item)
}

//! Which list items take their allocatable components along.
//!
//! flang leaves them behind in `target update`, for a component that is a list item, and for a variable
//! in no clause unless an earlier construct of the file had one of its type. It also runs a mapper for
//! each element of an allocatable array that has nothing more to map.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::default_mappers::DefaultMappers;
use super::derived_types::{is_allocatable, is_polymorphic};
use super::holders::{holders_in, items_of};
use super::operations::{designate, map, map_flags, mapped_arguments, maps_descriptor};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

pub fn choose_mappers(module: &mut Module, _: &Compilation) -> Result<()> {
    let (definitions, mut mappers) = (module.definitions(), DefaultMappers::of(module));
    let mut is_deep = HashMap::new();
    for construct in module.root.all() {
        let items = items_of(construct, &definitions);
        let holders: HashSet<_> = items.iter().flat_map(|item| holders_in(item)).collect();
        let reached = reached_in_depth(construct, &definitions, &mut mappers);
        for item in items {
            let is_wanted = match map_flags(item).contains(&"implicit") {
                true => reached.contains(&item.operands[0].name),
                false => !holders.contains(&item.results[0].name),
            };
            is_deep.insert(
                item.results[0].name.clone(),
                is_wanted && item.segment(map::MEMBERS).is_empty(),
            );
        }
    }
    let places = places_of_polymorphic_data(module);
    module.root.rewrite(&mut |mut item, _| {
        let has_flangs = item
            .get("mapper_id")
            .map(|symbol| mappers.predefined.contains(symbol));
        if !item.is("omp.map.info") || has_flangs == Some(false) {
            return vec![item];
        }
        let mut code = Builder::at(&item.location);
        item.remove("mapper_id");
        let kind = item.get("var_type").unwrap_or_default();
        let is_wanted = is_deep.get(&item.results[0].name).copied();
        if is_wanted.unwrap_or(has_flangs.is_some())
            && !maps_descriptor(&item)
            && let Some(symbol) = mappers.symbol_for(kind, &item.location)
        {
            item.set("mapper_id", symbol);
            if let Some(place) = places.get(&item.results[0].name) {
                let descriptor = code.load(&item.operands[0]);
                mappers.declared_bytes(&mut code, &descriptor, place);
            }
        }
        code.operations.push(item);
        code.operations
    });
    mappers.add_to(module);
    Ok(())
}

/// The file and line of each such map.
fn places_of_polymorphic_data(module: &Module) -> HashMap<String, String> {
    let maps = module.root.all().into_iter().filter(|item| {
        item.is("omp.map.info")
            && is_polymorphic(&item.operands[0].kind)
            && !item.segment(map::BASE_ADDRESS_FIELD).is_empty()
    });
    let places = maps.map(|item| {
        let [file, line, _] = module.written_place(&item.location).unwrap_or_default();
        (item.results[0].name.clone(), format!("{file}:{line}"))
    });
    places.collect()
}

/// The variables whose components a region may use, beyond those that have maps of their own.
/// Taking no others along saves their transfers, and cannot be seen.
fn reached_in_depth(
    construct: &Operation,
    definitions: &Definitions,
    mappers: &mut DefaultMappers,
) -> HashSet<String> {
    if !construct.is("omp.target") {
        return HashSet::new();
    }
    let operations = construct.all();
    let variables = mapped_arguments(construct).filter_map(|(item, argument)| {
        let item = definitions.of(item)?;
        let own_data = usize::from(maps_descriptor(item));
        let has_component_maps = item.segment(map::MEMBERS).len() > own_data;
        let is_reached = mappers.is_needed(&argument.kind)
            && is_reached(&operations, argument, has_component_maps, mappers);
        is_reached.then(|| item.operands[0].name.clone())
    });
    variables.collect()
}

/// flang's own maps of components cover `x%a` and `x%b%a`, but no path with a subscript or a
/// descriptor along it.
fn is_reached(
    operations: &[&Operation],
    variable: &Value,
    has_component_maps: bool,
    mappers: &mut DefaultMappers,
) -> bool {
    let mut is_covered = HashMap::from([(&variable.name, has_component_maps)]);
    for operation in operations {
        let Some((object, mut covered)) =
            (operation.operands.iter()).find_map(|it| Some((it, *is_covered.get(&it.name)?)))
        else {
            continue;
        };
        match &operation.name[..] {
            "hlfir.declare" | "fir.load" | "fir.box_addr" | "fir.box_dims" | "fir.embox"
            | "fir.rebox" | "fir.is_present" => {}
            "hlfir.designate" if !mappers.is_declared(&object.kind) => {
                let is_descriptor = is_allocatable(&operation.results[0].kind);
                if is_descriptor && !covered {
                    return true;
                }
                covered &= !is_descriptor && operation.segment(designate::SUBSCRIPTS).is_empty();
            }
            _ => return true,
        }
        let parts = operation
            .results
            .iter()
            .filter(|it| mappers.is_needed(&it.kind));
        is_covered.extend(parts.map(|part| (&part.name, covered)));
    }
    false
}

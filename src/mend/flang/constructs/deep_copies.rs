//! Which list items take their allocatable components along.
//!
//! flang leaves them behind in `target update`, for a component that is a list item, and for a variable
//! in no clause unless an earlier construct of the file had one of its type. It also runs a mapper for
//! each element of an allocatable array that has nothing more to map.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::component_uses::{self, Components, Uses};
use super::default_mappers::{COPIED, DefaultMappers, SENT};
use super::derived_types::{is_derived, is_polymorphic};
use super::holders::holders_in;
use super::operations::{
    add_map, items_of, map, map_by_reference, map_flags, maps_descriptor, without_members,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation};

/// Of an object with maps for some of its components, flang maps no others. Where the region uses
/// more, the whole gets a map of its own. That is implicit, so that it may be present in part.
pub fn map_whole_objects(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    module.root.rewrite(&mut |mut region, _| {
        if !region.is("omp.target") {
            return vec![region];
        }
        let mut code = Builder::at(&region.location);
        let (items, uses) = (
            items_of(&region, &definitions),
            component_uses::of_region(&region, &definitions),
        );
        let holders: HashSet<_> = items.iter().flat_map(|item| holders_in(item)).collect();
        for item in items.iter().filter(|it| !maps_descriptor(it)) {
            let is_listed_holder = holders.contains(&item.results[0].name) && !is_implicit(item);
            if (is_listed_holder || !item.segment(map::MEMBERS).is_empty())
                && uses
                    .get(&item.operands[0].name)
                    .is_some_and(|uses| uses.is_any)
            {
                let whole = code.operations.push_mut(without_members(item));
                if !is_implicit(item) {
                    map_by_reference(whole, COPIED);
                }
                add_map(&mut region, whole.giving(&item.results[0].kind));
            }
        }
        code.operations.push(region);
        code.operations
    });
    Ok(())
}

fn is_implicit(item: &Operation) -> bool {
    map_flags(item).contains(&"implicit")
}

/// What a map takes along, and whether the object's own bytes have to come back.
type Choice = (Components, bool);

/// Taking no more than a region uses saves the transfers, and cannot be seen.
fn choose(item: &Operation, is_holder: bool, uses: Option<&Uses>) -> Choice {
    let is_parent = !item.segment(map::MEMBERS).is_empty();
    match uses.filter(|_| is_implicit(item)) {
        Some(uses) if is_parent => (Components::default(), uses.may_change),
        Some(uses) => (uses.components.clone(), uses.may_change),
        None if is_parent || is_holder || is_implicit(item) => (Components::default(), true),
        None => {
            let components = uses.map(|uses| uses.components.clone());
            (
                Components {
                    maps_all: true,
                    ..components.unwrap_or_default()
                },
                true,
            )
        }
    }
}

pub fn choose_mappers(module: &mut Module, _: &Compilation) -> Result<()> {
    let (definitions, mut mappers) = (module.definitions(), DefaultMappers::of(module));
    let mut choices = HashMap::new();
    for construct in module.root.all() {
        let items = items_of(construct, &definitions);
        let holders: HashSet<_> = items.iter().flat_map(|item| holders_in(item)).collect();
        let uses = construct
            .is("omp.target")
            .then(|| component_uses::of_region(construct, &definitions));
        for item in items {
            let (result, uses) = (
                &item.results[0].name,
                uses.as_ref()
                    .and_then(|uses| uses.get(&item.operands[0].name)),
            );
            choices.insert(result.clone(), choose(item, holders.contains(result), uses));
        }
    }
    let places = places_of_polymorphic_data(module);
    module.root.rewrite(&mut |mut item, _| {
        let has_flangs = item
            .get("mapper_id")
            .map(|it| mappers.predefined.contains(it));
        let kind = item.get("var_type").unwrap_or_default().to_owned();
        if !item.is("omp.map.info")
            || !is_derived(&kind)
            || maps_descriptor(&item)
            || has_flangs == Some(false)
        {
            return vec![item];
        }
        // The others are in the program's own mappers.
        let as_it_was = || {
            (
                Components {
                    maps_all: has_flangs.is_some(),
                    ..Components::default()
                },
                true,
            )
        };
        let (components, may_change) = choices
            .remove(&item.results[0].name)
            .unwrap_or_else(as_it_was);
        // A `nowait` region would otherwise put back what the host has changed meanwhile.
        let is_only_sent = !may_change && mappers.has_descriptors(&kind);
        let mut code = Builder::at(&item.location);
        item.remove("mapper_id");
        let own = Some(if is_only_sent { SENT } else { COPIED });
        if let Some(symbol) = mappers.symbol_for(&kind, &components, own, &item.location) {
            item.set("mapper_id", symbol);
            if let Some(place) = places.get(&item.results[0].name) {
                let descriptor = code.load(&item.operands[0]);
                mappers.declared_bytes(&mut code, &descriptor, place);
            }
        } else if is_only_sent && map_flags(&item).join("|") == COPIED {
            map_by_reference(&mut item, SENT);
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

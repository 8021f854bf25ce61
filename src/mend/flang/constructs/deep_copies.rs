//! Which list items take their allocatable components along.
//!
//! flang leaves them behind in `target update`, for a component that is a list item, and for a variable
//! in no clause unless an earlier construct of the file had one of its type. It also runs a mapper for
//! each element of an allocatable array that has nothing more to map.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::component_uses::{self, Components, Uses};
use super::default_mappers::{COPIED, DefaultMappers, SENT};
use super::derived_types::{DerivedType, is_derived, is_polymorphic};
use super::holders::{holders_in, members_of};
use super::operations::{
    add_map, items_of, map, map_by_reference, map_flags, mapped_arguments, maps_descriptor, target,
    without_members,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation, Value};

/// flang adds maps of its own for some components that a region uses. It goes by their last names, so
/// it can pick others, and gives them the map type of whichever component a clause lists.
pub fn drop_guesses(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let is_guess = |item: &&Operation| {
        item.get("name")
            .is_some_and(|it| it.ends_with(".implicit_map\""))
    };
    let guesses = module.root.all().into_iter().filter(is_guess);
    let descriptors: HashSet<_> = guesses.map(|it| it.operands[0].name.clone()).collect();
    let is_dropped = |item: &Value| {
        definitions
            .of(item)
            .is_some_and(|it| descriptors.contains(&it.operands[0].name))
    };
    module.root.for_each(&mut |user| {
        if user.is("omp.target") {
            let dropped = mapped_arguments(user).filter(|(item, _)| is_dropped(item));
            let arguments = Vec::from_iter(dropped.map(|(_, argument)| argument.clone()));
            user.body_mut()
                .arguments
                .retain(|(it, _)| !arguments.contains(it));
            let kept = user
                .segment(target::MAPS)
                .iter()
                .filter(|it| !is_dropped(it));
            user.set_segment(target::MAPS, kept.cloned().collect());
        } else if user.is("omp.map.info") && user.segment(map::MEMBERS).iter().any(is_dropped) {
            let kept = members_of(user).filter(|(member, _)| !is_dropped(member));
            let (members, paths): (Vec<_>, Vec<_>) = kept
                .map(|(member, path)| (member.clone(), format!("[{path}]")))
                .unzip();
            if members.is_empty() {
                let results = std::mem::take(&mut user.results);
                *user = without_members(user);
                user.results = results;
            } else {
                user.set_segment(map::MEMBERS, members);
                user.set("members_index", format!("[{}]", paths.join(", ")));
            }
        }
    });
    Ok(())
}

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
            if (holders.contains(&item.results[0].name) || !item.segment(map::MEMBERS).is_empty())
                && uses
                    .get(&item.operands[0].name)
                    .is_some_and(|uses| uses.is_any)
            {
                let whole = code.operations.push_mut(without_members(item));
                map_by_reference(whole, COPIED);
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

/// Taking no more than a region uses saves the transfers.
fn choose(item: &Operation, is_holder: bool, uses: Option<&Uses>) -> Choice {
    let is_parent = !item.segment(map::MEMBERS).is_empty();
    match uses.filter(|_| is_implicit(item)) {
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
    let (mut choices, mut changed_types) = (HashMap::new(), HashSet::new());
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
            if uses.is_some_and(|uses| uses.may_change) {
                changed_types.extend(
                    mappers
                        .types
                        .element_of(&item.operands[0].kind)
                        .map(|it| it.name),
                );
            }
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
        // A `nowait` region would otherwise put back what the host has changed meanwhile. But where
        // regions overlap, the last must bring back what another has written.
        let is_changed = |it: DerivedType| changed_types.contains(&it.name);
        let is_only_sent = !may_change
            && !mappers.types.element_of(&kind).is_some_and(is_changed)
            && mappers.has_descriptors(&kind);
        let mut code = Builder::at(&item.location);
        item.remove("mapper_id");
        // Under `defaultmap(present)` it is enough that the data of its components is.
        if is_implicit(&item)
            && map_flags(&item).contains(&"present")
            && mappers.has_descriptors(&kind)
        {
            map_by_reference(&mut item, COPIED);
        }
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

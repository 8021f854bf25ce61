//! Which list items take their allocatable components along.
//!
//! flang leaves them behind in `target update`, for a component that is a list item, and for a variable
//! in no clause unless an earlier construct of the file had one of its type. It also runs a mapper for
//! each element of an allocatable array that has nothing more to map.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::component_uses::{self, Components, Uses};
use super::default_mappers::{COPIED, DefaultMappers, SENT, Task};
use super::derived_types::{is_derived, is_polymorphic};
use super::holders::holders_among;
use super::operations::{
    items_of, map, map_by_reference, map_flags, maps_descriptor, written_name,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation};

fn is_implicit(item: &Operation) -> bool {
    map_flags(item).contains(&"implicit")
}

/// What a map takes along. In no clause, taking no more than a region uses saves the transfers.
fn components_for(item: &Operation, is_holder: bool, uses: Option<&Uses>) -> Components {
    let mut components = uses.map(|it| it.components.clone()).unwrap_or_default();
    if is_implicit(item) {
        return components;
    }
    components.maps_all = true;
    match is_holder {
        true => Components::default(),
        false => components,
    }
}

/// What the constructs of a file need of its maps, which are known by the names of their results.
#[derive(Default)]
struct Needs {
    tasks: HashMap<String, Task>,
    /// Those of objects in no clause, whose own bytes need not come back. A `nowait` region would
    /// otherwise put back what the host has changed meanwhile.
    only_sent: HashSet<String>,
}

impl Needs {
    fn of(module: &Module, mappers: &mut DefaultMappers) -> Self {
        let (definitions, mut needs) = (module.definitions(), Self::default());
        let (mut in_no_clause, mut changed_types) = (Vec::new(), HashSet::new());
        for construct in module.root.all() {
            let items = items_of(construct, &definitions);
            let holders = holders_among(&items);
            let of_variables = component_uses::of_region(construct, &definitions);
            for item in &items {
                let (result, variable) = (&item.results[0].name, &item.operands[0]);
                let uses = of_variables.get(&variable.name);
                let components = components_for(item, holders.contains(result), uses);
                let name = Some(written_name(item, &items).to_owned());
                needs.tasks.insert(
                    result.clone(),
                    Task {
                        variable: name,
                        components,
                        own: None,
                    },
                );
                match uses.zip(mappers.types.element_of(&variable.kind)) {
                    Some((uses, kind)) if uses.may_change => drop(changed_types.insert(kind.name)),
                    Some((_, kind))
                        if is_implicit(item) && mappers.has_descriptors(&kind.written) =>
                    {
                        in_no_clause.push((result.clone(), kind.name));
                    }
                    _ => {}
                }
            }
        }
        // Where regions overlap, the last must bring back what another has written.
        in_no_clause.retain(|(_, kind)| !changed_types.contains(kind));
        needs
            .only_sent
            .extend(in_no_clause.into_iter().map(|(result, _)| result));
        needs
    }
}

pub fn choose_mappers(module: &mut Module, _: &Compilation) -> Result<()> {
    let mut mappers = DefaultMappers::of(module);
    let (mut needs, places) = (
        Needs::of(module, &mut mappers),
        places_of_polymorphic_data(module),
    );
    module.root.rewrite(&mut |mut item, _| {
        let mapper = item.get("mapper_id");
        let has_flangs = mapper.is_some_and(|it| mappers.predefined.contains(it));
        let kind = item.get("var_type").unwrap_or_default().to_owned();
        if !is_derived(&kind) || maps_descriptor(&item) || mapper.is_some() && !has_flangs {
            return vec![item];
        }
        let (mut code, result) = (Builder::at(&item.location), item.results[0].name.clone());
        item.remove("mapper_id");
        // Under `defaultmap(present)` it is enough that the data of its components is.
        if is_implicit(&item)
            && map_flags(&item).contains(&"present")
            && mappers.has_descriptors(&kind)
        {
            map_by_reference(&mut item, COPIED);
        }
        // A map of no construct's is in one of the program's mappers.
        let mut task = needs.tasks.remove(&result).unwrap_or_else(|| Task {
            components: Components {
                maps_all: has_flangs,
                ..Components::default()
            },
            ..Task::default()
        });
        let own = if needs.only_sent.contains(&result) {
            SENT
        } else {
            COPIED
        };
        task.own = Some(own);
        if let Some(symbol) = mappers.symbol_for(&kind, task, &item.location) {
            item.set("mapper_id", symbol);
            if let Some(place) = places.get(&result) {
                let descriptor = code.load(&item.operands[0]);
                mappers.declared_bytes(&mut code, &descriptor, place);
            }
        } else if map_flags(&item).join("|") == COPIED {
            map_by_reference(&mut item, own);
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

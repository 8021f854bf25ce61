//! `enter data`, `exit data` and `target data` of allocatable and pointer components, such as `x%u`.
//!
//! flang also gives `x` storage, or only the part that has those descriptors. `x` then counts as
//! present, so that a region reads its other components stale, unset or out of bounds, and no other
//! can be mapped. As in C, only the data is mapped instead, and attached if `x` is present. Each region
//! maps `x` itself.

use std::collections::HashSet;

use anyhow::Result;

use super::default_mappers::attach;
use super::derived_types::is_pointer;
use super::element_sizes::byte_range;
use super::holders::{holders_in, is_listed};
use super::operations::{
    data, empty_unless, items_of, map, map_clause, maps_descriptor, written_name,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

pub fn map_alone(module: &mut Module, _: &Compilation) -> Result<()> {
    let (definitions, mut parents) = (module.definitions(), HashSet::new());
    for construct in module
        .root
        .all()
        .into_iter()
        .filter(|it| !it.is("omp.target"))
    {
        let items = items_of(construct, &definitions);
        let suitable = items
            .iter()
            .filter(|it| leads_only_to_data(it, &items, &definitions, module));
        parents.extend(suitable.map(|parent| parent.results[0].name.clone()));
    }
    module.root.rewrite(&mut |mut construct, _| {
        let mut code = Builder::at(&construct.location);
        let items = items_of(&construct, &definitions);
        for parent in items
            .iter()
            .filter(|it| parents.contains(&it.results[0].name))
        {
            let clause = map_clause(&construct).expect("it has items");
            let mut maps = construct.segment(clause).to_vec();
            maps.retain(|it| {
                *it != parent.results[0] && !parent.segment(map::MEMBERS).contains(it)
            });
            for data in leaves_of(parent, &definitions) {
                let name = written_name(data, &items);
                maps.push(map_data(&mut code, data, name, &definitions));
                if !construct.is(data::EXIT) {
                    maps.push(attach_section(&mut code, data, name, &definitions));
                }
            }
            construct.set_segment(clause, maps);
        }
        code.operations.push(construct);
        code.operations
    });
    Ok(())
}

/// Under `from` or `alloc`, nothing of what the program's own mapper lists is sent, not even bounds.
pub fn send_bounds_in_mappers(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    module.root.rewrite(&mut |mut list, _| {
        let mut code = Builder::at(&list.location);
        if list.is("omp.declare_mapper.info") {
            let items = Vec::from_iter(list.operands.iter().filter_map(|it| definitions.of(it)));
            for descriptor in items.iter().filter(|it| maps_descriptor(it)) {
                let data = items
                    .iter()
                    .find(|it| !maps_descriptor(it) && it.operands[0] == descriptor.operands[0]);
                let name = descriptor.get("name").unwrap_or_default().trim_matches('"');
                list.operands
                    .extend(data.map(|data| attach_section(&mut code, data, name, &definitions)));
            }
        }
        code.operations.push(list);
        code.operations
    });
    Ok(())
}

fn attach_section(
    code: &mut Builder,
    data: &Operation,
    name: &str,
    definitions: &Definitions,
) -> Value {
    let descriptor = code.load(&data.operands[0]);
    let bytes = code.add("fir.box_elesize", &[&descriptor]).giving("index");
    let (start, _) = byte_range(code, data, bytes, definitions);
    attach(code, &data.operands[0], &start, name)
}

fn leaves_of<'a>(parent: &Operation, definitions: &'a Definitions) -> Vec<&'a Operation> {
    let holders: HashSet<_> = holders_in(parent).collect();
    let members = parent.segment(map::MEMBERS).iter();
    let leaves = members.filter(|it| !holders.contains(&it.name));
    leaves.filter_map(|it| definitions.of(it)).collect()
}

/// Nothing on the way may be listed itself, or lie behind a pointer, which a region does not follow.
fn leads_only_to_data(
    parent: &Operation,
    items: &[&Operation],
    definitions: &Definitions,
    module: &Module,
) -> bool {
    let leaves = leaves_of(parent, definitions);
    let is_data = |it: &&Operation| {
        !it.segment(map::BASE_ADDRESS_FIELD).is_empty() && it.operands[0] != parent.operands[0]
    };
    let members = parent
        .segment(map::MEMBERS)
        .iter()
        .filter_map(|it| definitions.of(it));
    let mut on_the_way = members.filter(|it| {
        !maps_descriptor(it)
            && it.operands[0] != parent.operands[0]
            && !leaves.iter().any(|leaf| leaf.results == it.results)
    });
    !leaves.is_empty()
        && leaves.iter().all(is_data)
        && !is_listed(parent, items, module)
        && !on_the_way.any(|it| is_pointer(&it.operands[0].kind) || is_listed(it, items, module))
}

/// The same map, by the data's own address.
fn map_data(code: &mut Builder, data: &Operation, name: &str, definitions: &Definitions) -> Value {
    let (mut alone, address) = (
        data.clone(),
        code.load(&data.segment(map::BASE_ADDRESS_FIELD)[0]),
    );
    let has_data = code.is_not_null(&address);
    empty_unless(code, &mut alone, &has_data, definitions);
    alone.set_segment(map::BASE_ADDRESS_FIELD, Vec::new());
    alone.operands[0] = address.clone();
    alone.results.clear();
    code.operations
        .push_mut(alone)
        .with("name", format!("\"{name}\""))
        .giving(&address.kind)
}

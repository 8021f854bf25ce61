//! The maps that flang adds on the way to a list item: descriptors, and objects such as `self` in
//! `self%u`.
//!
//! It gives them the clause's map type. So `from(self%u)` also overwrites all else in `self` with the
//! device's stale copy, and a pointer that has been given another target gets its old bounds back.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::operations::{
    change_maps, data, items_of, map, map_flags, maps_descriptor, without_members, written_name,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

/// Each with the numbers of the components that lead to it, such as `0, 2`.
pub(super) fn members_of(parent: &Operation) -> impl Iterator<Item = (&Value, &str)> {
    let paths = parent.get("members_index").unwrap_or_default();
    (parent.segment(map::MEMBERS).iter()).zip(paths.trim_matches(['[', ']']).split("], ["))
}

/// The members that others lie in, as `b(k)` is in `map(b(k)%u)`.
pub(super) fn holders_in(parent: &Operation) -> impl Iterator<Item = &String> {
    let is_holder =
        |path: &str| members_of(parent).any(|(_, other)| other.starts_with(&format!("{path},")));
    members_of(parent)
        .filter(move |(_, path)| is_holder(path))
        .map(|(member, _)| &member.name)
}

/// Those of a construct's maps that others lie in, whether as their parent or as a member.
pub(super) fn holders_among<'a>(items: &[&'a Operation]) -> HashSet<&'a String> {
    let parents = items
        .iter()
        .filter(|it| !it.segment(map::MEMBERS).is_empty());
    parents
        .flat_map(|&parent| holders_in(parent).chain([&parent.results[0].name]))
        .collect()
}

/// Only a list item's location has a name, which for data is on its descriptor.
pub(super) fn is_listed(item: &Operation, items: &[&Operation], module: &Module) -> bool {
    (items.iter()).any(|it| it.operands[0] == item.operands[0] && module.is_named(&it.location))
}

pub fn copy_only_list_items(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let (mut unlisted, mut changes) = (HashSet::new(), HashMap::new());
    for construct in module.root.all() {
        let items = items_of(construct, &definitions);
        let holders = holders_among(&items);
        for item in &items {
            let (result, mut flags) = (&item.results[0].name, map_flags(item));
            let is_holder = holders.contains(result);
            if maps_descriptor(item) {
                flags.retain(|&flag| flag != "from" && flag != "present");
            } else if is_holder && !flags.contains(&"implicit") && !is_listed(item, &items, module)
            {
                unlisted.insert(result.clone());
                flags.retain(|flag| !["always", "from", "present"].contains(flag));
            }
            if flags != map_flags(item) && !construct.is(data::UPDATE) {
                flags.push("storage");
                changes.insert(result.clone(), flags.join("|"));
            }
        }
    }
    change_maps(module, &changes);
    module
        .root
        .rewrite(&mut |construct, _| match construct.is(data::UPDATE) {
            true => update_each_alone(construct, &unlisted, &definitions),
            false => vec![construct],
        });
    Ok(())
}

/// Every map of `target update` has to copy, so the others are taken out.
fn update_each_alone(
    mut update: Operation,
    unlisted: &HashSet<String>,
    definitions: &Definitions,
) -> Vec<Operation> {
    let (items, mut code) = (
        items_of(&update, definitions),
        Builder::at(&update.location),
    );
    let is_copied = |item: &&&Operation| match maps_descriptor(item) {
        true => !map_flags(item).contains(&"from"),
        false => !unlisted.contains(&item.results[0].name),
    };
    let mut kept = Vec::new();
    for item in items.iter().filter(is_copied) {
        let alone = code.operations.push_mut(without_members(item));
        alone.set("name", format!("\"{}\"", written_name(item, &items)));
        kept.push(alone.giving(&item.results[0].kind));
    }
    update.set_segment(data::MAPS, kept);
    code.operations.push(update);
    code.operations
}

/// In `target update from(x%b%u)` with an allocatable `b`, flang gives those on the way no direction,
/// and then rejects its own code. Returns whether there was any.
pub fn give_directions(module: &mut Module) -> bool {
    let (definitions, mut changes) = (module.definitions(), HashMap::new());
    for update in module
        .root
        .all()
        .into_iter()
        .filter(|it| it.is(data::UPDATE))
    {
        for parent in items_of(update, &definitions) {
            let members = parent
                .segment(map::MEMBERS)
                .iter()
                .filter_map(|it| definitions.of(it));
            let (lacking, others): (Vec<_>, Vec<_>) = members
                .chain([parent])
                .partition(|it| map_flags(it) == ["none"]);
            let flags = others.first().map(|it| map_flags(it).join("|"));
            changes.extend(
                lacking
                    .iter()
                    .filter_map(|it| Some((it.results[0].name.clone(), flags.clone()?))),
            );
        }
    }
    change_maps(module, &changes);
    !changes.is_empty()
}

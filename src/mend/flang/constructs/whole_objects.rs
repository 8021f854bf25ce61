//! Objects of which flang maps some components for a region, and not the rest.

use std::collections::HashSet;

use anyhow::Result;

use super::component_uses;
use super::default_mappers::COPIED;
use super::holders::{holders_among, members_of};
use super::operations::{
    add_map, items_of, map, map_by_reference, mapped_arguments, maps_descriptor, target,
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

/// Where a region uses more of an object than its clauses list, the whole gets a map of its own. That
/// is implicit, so that it may be present in part.
pub fn map_the_rest(module: &mut Module, _: &Compilation) -> Result<()> {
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
        let holders = holders_among(&items);
        for item in items.iter().filter(|it| !maps_descriptor(it)) {
            if holders.contains(&item.results[0].name)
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

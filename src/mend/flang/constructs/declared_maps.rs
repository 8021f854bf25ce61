//! Maps of `declare target` variables.
//!
//! flang takes every section of one to start at its first element. It never sets the pointer to a
//! `link` variable whose map has members, as that of an allocatable array does.

use std::collections::HashMap;

use anyhow::Result;

use super::operations::{
    add_item, data, hidden, items_of, map, map_by_reference, map_clause, map_flags, without_members,
};
use super::static_variables::{storage_of, variables};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation};

/// The whole variable gets a map that copies nothing, and a section one that hides whose it is.
pub fn add_plain_maps(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let declared = variables(module).filter_map(|(symbol, variable)| {
        Some((
            symbol,
            variable.get("omp.declare_target")?.contains("(link)"),
        ))
    });
    let declared: HashMap<_, _> = declared.collect();
    module.root.rewrite(&mut |mut construct, _| {
        let mut code = Builder::at(&construct.location);
        for item in items_of(&construct, &definitions) {
            let variable = definitions
                .of(&item.operands[0])
                .filter(|it| it.is("hlfir.declare"));
            let Some(&is_linked) =
                variable.and_then(|it| declared.get(storage_of(it, &definitions)?))
            else {
                continue;
            };
            let (old, has_members) = (&item.results[0], !item.segment(map::MEMBERS).is_empty());
            let is_section = item.operands[0].kind.starts_with("!fir.ref<!fir.array<")
                && item.get("name").is_some_and(|name| name.ends_with(")\""));
            if has_members && is_linked && !construct.is(data::UPDATE) {
                add_item(
                    &mut construct,
                    code.operations
                        .push_mut(storage_for(item))
                        .giving(&old.kind),
                );
            } else if !has_members && is_section {
                let mut section = without_members(item);
                section.operands[0] = hidden(&mut code, &item.operands[0]);
                let mut new = code.operations.push_mut(section).giving(&old.kind);
                if !construct.is(data::UPDATE) {
                    add_item(&mut construct, new);
                    new = code
                        .operations
                        .push_mut(storage_for(item))
                        .giving(&old.kind);
                }
                let clause = map_clause(&construct).expect("it has items");
                let maps = construct
                    .segment(clause)
                    .iter()
                    .map(|it| if it == old { &new } else { it });
                construct.set_segment(clause, maps.cloned().collect());
            }
        }
        code.operations.push(construct);
        code.operations
    });
    Ok(())
}

fn storage_for(item: &Operation) -> Operation {
    let mut whole = without_members(item);
    whole.set_segment(map::BOUNDS, Vec::new());
    whole.remove("mapper_id");
    let name = item.get("name").unwrap_or_default().trim_matches('"');
    whole.set(
        "name",
        format!("\"{}\"", name.split('(').next().unwrap_or_default()),
    );
    let flags = if map_flags(item).contains(&"del") {
        "storage|del"
    } else {
        "storage"
    };
    map_by_reference(&mut whole, flags);
    whole
}

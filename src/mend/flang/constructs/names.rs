//! What the runtime's messages and the profile call things.
//!
//! flang names only the variables that a clause lists, and of those with a descriptor only that. It
//! tells the runtime nothing of where a construct stands, even with `-g`.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::operations::{call, declare, map, map_clause, maps_descriptor};
use crate::mend::Compilation;
use crate::mend::flang::{DESCRIPTOR, PLACE};
use crate::mend::mlir::{Builder, Module};

/// flang takes a map's name from its location.
pub fn name_variables(module: &mut Module, _: &Compilation) -> Result<()> {
    let mut names = HashMap::new();
    // A map follows its members, and those with no name take its own.
    for item in module
        .root
        .all()
        .into_iter()
        .rev()
        .filter(|item| item.is("omp.map.info"))
    {
        let own = item
            .get("name")
            .filter(|name| *name != "\"\"")
            .map(without_scope);
        let inherited = [&item.operands[0], &item.results[0]].map(|it| names.get(&it.name));
        let Some(name) = own.or(inherited.into_iter().flatten().next().cloned()) else {
            continue;
        };
        // A component's data is a member of the object, and has only this in common with its descriptor.
        names.insert(item.operands[0].name.clone(), name.clone());
        for map in item.segment(map::MEMBERS).iter().chain(&item.results) {
            names.insert(map.name.clone(), name.clone());
        }
        if maps_descriptor(item) {
            let own = format!("\"{}{DESCRIPTOR}\"", name.trim_matches('"'));
            names.insert(item.results[0].name.clone(), own);
        }
    }
    let items = module
        .root
        .all()
        .into_iter()
        .filter(|item| item.is("omp.map.info"));
    let locations = items.filter_map(|item| {
        let (result, [file, line, column]) =
            (&item.results[0].name, module.written_place(&item.location)?);
        Some((
            result.clone(),
            format!("loc({}(\"{file}\":{line}:{column}))", names.get(result)?),
        ))
    });
    let mut locations: HashMap<_, _> = locations.collect();
    module.root.for_each(&mut |item| {
        if let Some(location) = item
            .results
            .first()
            .and_then(|result| locations.remove(&result.name))
        {
            item.location = location;
        }
    });
    Ok(())
}

/// `do concurrent` knows a variable by a name like `"_QFsolveEspeed"`.
fn without_scope(quoted: &str) -> String {
    match quoted
        .rsplit_once('E')
        .filter(|_| quoted.starts_with("\"_Q"))
    {
        Some((_, rest)) => format!("\"{rest}"),
        None => quoted.into(),
    }
}

/// Puts a mark before each construct, and before the end of `target data`, for
/// [`fill_in`](crate::mend::flang::code::places::fill_in).
pub fn mark_places(module: &mut Module, _: &Compilation) -> Result<()> {
    let constructs = module
        .root
        .all()
        .into_iter()
        .filter(|construct| map_clause(construct).is_some());
    let marks = constructs.filter_map(|construct| {
        let place = module.written_place(&construct.location)?.join(":");
        Some((construct.location.clone(), format!("{PLACE}{place}")))
    });
    let marks: HashMap<_, _> = marks.collect();
    module.root.rewrite(&mut |mut construct, _| {
        let mut code = Builder::at(&construct.location);
        if let Some(mark) = marks
            .get(&construct.location)
            .filter(|_| map_clause(&construct).is_some())
        {
            call(&mut code, mark, &[]);
            if construct.is("omp.target_data") {
                let blocks = construct.regions[0]
                    .iter_mut()
                    .map(|block| &mut block.operations);
                for ending in blocks
                    .filter(|block| block.last().is_some_and(|last| last.is("omp.terminator")))
                {
                    ending.insert(ending.len() - 1, code.operations[0].clone());
                }
            }
        }
        code.operations.push(construct);
        code.operations
    });
    for mark in BTreeSet::from_iter(marks.into_values()) {
        declare(module, &mark, "() -> ()");
    }
    Ok(())
}

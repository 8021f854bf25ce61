//! The variables that an offloaded `do concurrent` gives a value.
//!
//! flang passes all scalars by value, so neither a `reduce` variable comes back, nor one that a single
//! iteration assigns.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::operations::{aliases, assigned_by, change_maps, is_by_value, mapped_arguments};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation, Value};

pub fn return_scalars(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let mut changes = HashMap::new();
    module.root.for_each(&mut |region| {
        if !region.is("omp.target") {
            return;
        }
        let pairs: Vec<_> = mapped_arguments(region)
            .map(|(item, argument)| (item.clone(), argument.clone()))
            .collect();
        for (item, argument) in pairs {
            // Only these regions know their variables by mangled names.
            let is_of_loop =
                |map: &&Operation| map.get("name").is_some_and(|name| name.starts_with("\"_Q"));
            if !definitions
                .of(&item)
                .filter(is_of_loop)
                .is_some_and(is_by_value)
            {
                continue;
            }
            let names = aliases(region, &argument);
            let is_it = |value: &Value| names.contains(&value.name);
            let operations = region.all();
            let is_reduced = (operations.iter())
                .any(|teams| teams.has("reduction_syms") && teams.operands.iter().any(is_it));
            let is_assigned = operations.into_iter().filter_map(assigned_by).any(is_it);
            if is_reduced || is_assigned {
                changes.insert(item.name, "to|from|implicit");
            }
            if is_assigned && !is_reduced {
                let declared = (region.body().operations.iter())
                    .filter(|it| it.is("hlfir.declare") && it.operands[0].name == argument.name)
                    .flat_map(|declaration| declaration.results.clone());
                let declared: Vec<_> = declared.collect();
                region.for_each(&mut |threads| {
                    if threads.is("omp.parallel") {
                        write_through(threads, &argument, &declared, &names);
                    }
                });
            }
        }
    });
    change_maps(module, &changes);
    Ok(())
}

/// Each thread keeps its own copy, since every iteration may use the variable as a temporary.
fn write_through(
    region: &mut Operation,
    shared: &Value,
    declared: &[Value],
    names: &HashSet<String>,
) {
    let mut start = Builder::at(&region.location);
    // Threads reach the shared one in any order by design, which `omptarget check` must not report.
    let kind = shared.inside("!fir.ref").unwrap_or_default();
    let volatile = start
        .add("fir.volatile_cast", &[shared])
        .giving(&format!("!fir.ref<{kind}, volatile>"));
    let initial = start.add("fir.load", &[&volatile]).giving(kind);
    let own = start.variable(&initial.kind);
    start.store(&initial, &own);
    region.rewrite(&mut |statement, _| {
        let mut code = Builder::at(&statement.location);
        let assigns_it =
            assigned_by(&statement).is_some_and(|variable| names.contains(&variable.name));
        code.operations.push(statement);
        if assigns_it {
            let value = code.load(&own);
            code.store(&value, &volatile);
        }
        code.operations
    });
    for name in declared {
        region.replace_uses(name, &own);
    }
    region.body_mut().operations.splice(..0, start.operations);
}

/// Fortran lets each iteration use an array as a temporary, and flang has them all share it.
pub fn refuse_shared_scratch(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    for region in module
        .root
        .all()
        .into_iter()
        .filter(|it| it.is("omp.target"))
    {
        let Some(nest) = region.all().into_iter().find(|it| it.is("omp.loop_nest")) else {
            continue;
        };
        for (item, argument) in mapped_arguments(region) {
            let name = definitions.of(item).and_then(|map| map.get("name"));
            let Some(name) = name
                .filter(|name| name.starts_with("\"_Q") && argument.kind.contains("!fir.array<"))
            else {
                continue;
            };
            let (names, varying) = (aliases(region, argument), varying_values(nest));
            let is_same_place =
                |to: &Value| names.contains(&to.name) && !varying.contains(&to.name);
            if let Some(write) = unconditional(nest)
                .into_iter()
                .find(|it| assigned_by(it).is_some_and(is_same_place))
            {
                let name = name
                    .trim_matches('"')
                    .rsplit('E')
                    .next()
                    .unwrap_or_default();
                bail!(
                    "{}: every iteration of this `do concurrent` assigns the same elements of '{name}', and flang would have them share it. Add `local({name})`",
                    module.place(&write.location).unwrap_or_default()
                );
            }
        }
    }
    Ok(())
}

/// The values, and the scalar variables, that may differ from one iteration to another.
fn varying_values(nest: &Operation) -> HashSet<String> {
    let mut varying: HashSet<_> = nest
        .body()
        .arguments
        .iter()
        .map(|(index, _)| index.name.clone())
        .collect();
    loop {
        let known = varying.len();
        for operation in nest.all() {
            let is_call = operation.is("fir.call");
            if is_call
                || operation
                    .operands
                    .iter()
                    .any(|it| varying.contains(&it.name))
            {
                let changes_operands =
                    is_call || operation.is("fir.store") || operation.is("hlfir.assign");
                let is_scalar = |it: &&Value| {
                    changes_operands && it.kind.starts_with("!fir.ref<i") && !is_element(nest, it)
                };
                let inner = operation
                    .regions
                    .iter()
                    .flatten()
                    .flat_map(|block| &block.arguments)
                    .map(|(it, _)| it);
                let changed = operation
                    .results
                    .iter()
                    .chain(operation.operands.iter().filter(is_scalar))
                    .chain(inner);
                varying.extend(changed.map(|it| it.name.clone()).collect::<Vec<_>>());
            }
        }
        if varying.len() == known {
            return varying;
        }
    }
}

fn is_element(nest: &Operation, address: &Value) -> bool {
    nest.all()
        .iter()
        .any(|it| it.is("hlfir.designate") && it.results.contains(address))
}

/// The statements that are not under a condition, which could single out one iteration.
fn unconditional(around: &Operation) -> Vec<&Operation> {
    let blocks = around.regions.iter().filter_map(|region| region.first());
    let statements = blocks
        .flat_map(|block| &block.operations)
        .filter(|it| !it.is("fir.if"));
    statements
        .flat_map(|it| [vec![it], unconditional(it)].concat())
        .collect()
}

//! The scalars that an offloaded `do concurrent` gives a value.
//!
//! flang passes them all by value, so neither a `reduce` variable comes back, nor one that a single
//! iteration assigns.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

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
                write_through(region, &argument, &names);
            }
        }
    });
    change_maps(module, &changes);
    Ok(())
}

/// Each thread keeps its own copy, since every iteration may use the variable as a temporary.
fn write_through(region: &mut Operation, shared: &Value, names: &HashSet<String>) {
    let mut start = Builder::at(&region.location);
    // Threads reach the shared one in any order by design, which `omptarget check` must not report.
    let kind = shared.inside("!fir.ref").unwrap_or_default();
    let volatile = start
        .add("fir.volatile_cast", &[shared])
        .giving(&format!("!fir.ref<{kind}, volatile>"));
    let initial = start.add("fir.load", &[&volatile]).giving(kind);
    let own = start.variable(&initial.kind);
    start.store(&initial, &own);
    region.replace_uses(shared, &own);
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
    region.body_mut().operations.splice(..0, start.operations);
}

//! `nowait` constructs that read storage of flang's own making after the program has gone on.
//!
//! That is the descriptor of an assumed-shape argument or an associate name, which lies on the stack,
//! and a private variable that is not passed by value.

use std::collections::HashMap;

use anyhow::Result;

use super::operations::{is_by_value, map_clause, map_flags};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation};

/// An argument's descriptor holds until its procedure returns, which then waits. Any other such
/// construct blocks.
pub fn keep_storage_alive(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    for procedure in &mut module.root.body_mut().operations {
        let is_of_argument = temporaries(procedure, &definitions);
        // The procedure's wait would not cover a construct inside a task of its own.
        let has_tasks = procedure
            .all()
            .iter()
            .any(|it| it.is("omp.task") && it.all().iter().any(|inner| inner.has("nowait")));
        let mut must_wait = false;
        procedure.rewrite(&mut |mut construct, _| {
            let clause = map_clause(&construct).filter(|_| construct.has("nowait"));
            let items = clause.map_or(Vec::new(), |clause| construct.segment(clause).to_vec());
            let private = Vec::from_iter(
                construct
                    .list("private_maps")
                    .into_iter()
                    .flat_map(str::parse::<usize>),
            );
            for (place, item) in items.iter().enumerate() {
                let Some(item) = definitions.of(item).filter(|item| !is_by_value(item)) else {
                    continue;
                };
                let is_private = private.contains(&place) || map_flags(item).contains(&"priv");
                match is_of_argument.get(&item.operands[0].name) {
                    Some(true) if !has_tasks && !is_private => must_wait = true,
                    None if !is_private => {}
                    _ => construct.remove("nowait"),
                }
            }
            vec![construct]
        });
        if must_wait {
            procedure.rewrite(&mut |end, _| {
                let mut code = Builder::at(&end.location);
                if end.is("func.return") {
                    code.add("omp.taskwait", &[]);
                }
                code.operations.push(end);
                code.operations
            });
        }
    }
    Ok(())
}

/// The variables that the source does not have, and whether each only ever holds an argument.
fn temporaries(procedure: &Operation, definitions: &Definitions) -> HashMap<String, bool> {
    let mut found = HashMap::new();
    for store in procedure.all().into_iter().filter(|it| it.is("fir.store")) {
        let [value, variable] = [0, 1].map(|index| &store.operands[index]);
        if definitions
            .of(variable)
            .is_some_and(|it| it.is("fir.alloca"))
        {
            let is_argument = definitions
                .of(value)
                .is_some_and(|it| it.has("dummy_arg_no"));
            *found.entry(variable.name.clone()).or_insert(true) &= is_argument;
        }
    }
    found
}

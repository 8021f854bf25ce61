//! `task` and `taskloop` on AMD GPUs, on which flang crashes.
//!
//! The device runtime runs a task at once on the thread that creates it, so the same can be written
//! in place.

use std::collections::HashMap;

use anyhow::Result;

use super::operations::name_of;
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation, Value};

// The regions of `omp.private`.
const INITIALIZE: usize = 0;
const COPY: usize = 1;
const RELEASE: usize = 2;

pub fn run_in_place(module: &mut Module, _: &Compilation) -> Result<()> {
    let recipes = module
        .root
        .children()
        .filter(|recipe| recipe.is("omp.private"));
    let recipes: HashMap<_, _> = recipes
        .map(|recipe| (format!("@{}", name_of(recipe)), recipe.clone()))
        .collect();
    module.root.rewrite(&mut |mut task, _| {
        let private_clause = match &task.name[..] {
            "omp.task" => 7,
            "omp.taskloop" => 8,
            _ => return vec![task],
        };
        let (symbols, originals) = (task.list("private_syms"), task.segment(private_clause));
        // Its other arguments are for reductions, which flang refuses.
        if task.body().arguments.len() != originals.len() {
            return vec![task];
        }
        let [mut before, mut after] = [(); 2].map(|()| Builder::at(&task.location));
        let privatize = |(symbol, original): (&str, &Value)| {
            privatize(&recipes[symbol], original, &mut before, &mut after)
        };
        let copies: Vec<_> = symbols.into_iter().zip(originals).map(privatize).collect();
        for ((argument, _), copy) in std::mem::take(&mut task.body_mut().arguments)
            .iter()
            .zip(&copies)
        {
            task.replace_uses(argument, copy);
        }
        let in_place = match task.is("omp.task") {
            true => before.add("omp.taskgroup", &[]).segments(&[0; 3]),
            false => before
                .add("omp.simd", &[])
                .segments(&[0; 7])
                .with("safelen", "1 : i64"),
        };
        in_place.regions = task.regions;
        [before.operations, after.operations].concat()
    });
    Ok(())
}

fn privatize(
    recipe: &Operation,
    original: &Value,
    before: &mut Builder,
    after: &mut Builder,
) -> Value {
    let mut copy = before.variable(recipe.get("type").unwrap_or_default());
    for part in [INITIALIZE, COPY]
        .map(|part| recipe.regions[part].first())
        .into_iter()
        .flatten()
    {
        copy = before.inline(part, &[original, &copy]).remove(0);
    }
    if let Some(release) = recipe.regions[RELEASE].first() {
        after.inline(release, &[&copy]);
    }
    copy
}

//! The index of a `loop` construct is `lastprivate` (OpenMP 5.2, section 5.1.1). flang makes it private.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;

use super::operations::{aliases, assigned_by};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation, Value, unescape};

/// Segments of the operands.
const PRIVATE_OF_SIMD: usize = 5;
const PRIVATE_OF_DO: usize = 4;

pub fn keep_last_values(module: &mut Module, _: &Compilation) -> Result<()> {
    let operations = module.root.all();
    let loads = operations.iter().filter(|it| it.is("fir.load"));
    let read: HashSet<_> = loads.map(|load| load.operands[0].name.clone()).collect();
    let needs_it = |construct: &&&Operation| {
        (construct.is("omp.simd") || construct.is("omp.wsloop"))
            && !construct.has("omp.composite")
            && construct
                .operands
                .iter()
                .any(|variable| read.contains(&variable.name))
            && was_loop(module, construct)
    };
    let places: HashSet<_> = operations
        .iter()
        .filter(needs_it)
        .map(|it| (it.name.clone(), it.location.clone()))
        .collect();
    module.root.rewrite(&mut |construct, _| {
        let mut code = Builder::at(&construct.location);
        let is_meant = places.contains(&(construct.name.clone(), construct.location.clone()));
        let nest = construct
            .children()
            .find(|it| is_meant && it.is("omp.loop_nest"));
        for (variable, range) in nest.into_iter().flat_map(|nest| indices(&construct, nest)) {
            if read.contains(&variable.name) {
                let last = after_last_iteration(&mut code, range);
                let last = code.convert(&last, variable.inside("!fir.ref").unwrap_or_default());
                code.store(&last, variable);
            }
        }
        code.operations.insert(0, construct);
        code.operations
    });
    Ok(())
}

/// flang has already turned it into `simd` or `do`, so only the source can tell.
fn was_loop(module: &Module, construct: &Operation) -> bool {
    let directive = || {
        let [file, line, _] = module.written_place(&construct.location)?;
        let source = fs::read(unescape(file)).ok()?;
        let line = source
            .split(|&byte| byte == b'\n')
            .nth(line.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(String::from_utf8_lossy(line).to_lowercase())
    };
    directive().is_some_and(|line| {
        let before_clauses = line.split('(').next().unwrap_or_default();
        let words = before_clauses.split_whitespace().skip(1);
        words
            .take_while(|word| !word.starts_with('!'))
            .any(|word| word == "loop")
    })
}

/// Each index's original variable, with its first value, its last and its step.
fn indices<'a>(construct: &'a Operation, nest: &'a Operation) -> Vec<(&'a Value, [&'a Value; 3])> {
    let (counters, statements) = (&nest.body().arguments, nest.all());
    let copies = construct
        .body()
        .arguments
        .iter()
        .take(construct.list("private_syms").len());
    let originals = construct.segment(if construct.is("omp.simd") {
        PRIVATE_OF_SIMD
    } else {
        PRIVATE_OF_DO
    });
    let index = |(original, (copy, _)): (&'a Value, &(Value, String))| {
        let names = aliases(construct, copy);
        let mut assignments = statements
            .iter()
            .filter(|it| assigned_by(it).is_some_and(|to| names.contains(&to.name)));
        let level = assignments.find_map(|it| {
            counters
                .iter()
                .position(|(counter, _)| *counter == it.operands[0])
        })?;
        Some((
            original,
            [0, 1, 2].map(|part| &nest.operands[part * counters.len() + level]),
        ))
    };
    originals.iter().zip(copies).filter_map(index).collect()
}

fn after_last_iteration(code: &mut Builder, [first, last, step]: [&Value; 3]) -> Value {
    let distance = code.arithmetic("subi", last, first);
    let distance = code.arithmetic("addi", &distance, step);
    let trips = code.arithmetic("divsi", &distance, step);
    let none = code.constant(0, &first.kind);
    let trips = code.arithmetic("maxsi", &trips, &none);
    code.advance(first, &trips, step)
}

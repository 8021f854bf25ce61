//! `reduction` of an array on a GPU.
//!
//! flang passes the descriptors of the private copies between threads, and each then reads another's
//! stack. Here each thread adds its copy to the original instead, with an atomic update an element.

use std::collections::BTreeMap;

use anyhow::Result;

use super::operations::{aliases, call, declare, name_of, reduction_clause};
use crate::mend::Compilation;
use crate::mend::mlir::{Block, Builder, Module, Operation, Value};

const IS_ON_STACK: &str = "__omptarget_rs_fortran_is_on_stack";

// The regions of `omp.declare_reduction`.
const ALLOCATE: usize = 0;
const INITIALIZE: usize = 1;
const COMBINE: usize = 2;
const RELEASE: usize = 4;

/// By the symbols that refer to them.
type Recipes = BTreeMap<String, Operation>;

pub fn combine_atomically(module: &mut Module, _: &Compilation) -> Result<()> {
    let recipes = module.root.children().filter(|recipe| {
        recipe.is("omp.declare_reduction")
            && recipe
                .get("type")
                .is_some_and(|kind| kind.contains("!fir.array<"))
    });
    let recipes = recipes.map(|recipe| (format!("@{}", name_of(recipe)), recipe.clone()));
    let recipes: Recipes = recipes.collect();

    // Where a team only hands its copy on to a loop's own reduction, it needs none.
    module.root.for_each(&mut |teams| {
        if teams.is("omp.teams")
            && teams
                .all()
                .iter()
                .any(|parallel| parallel.is("omp.parallel") && parallel.has("omp.composite"))
        {
            take_reductions(teams, &recipes, |teams, copy| {
                let names = aliases(teams, copy);
                let mut users = teams.all().into_iter().filter(|user| {
                    user.operands
                        .iter()
                        .any(|operand| names.contains(&operand.name))
                });
                users.all(|user| user.is("hlfir.declare") || user.is("omp.wsloop"))
            })
            .into_iter()
            .for_each(|taken| teams.replace_uses(&taken.copy, &taken.original));
        }
    });

    module.root.rewrite(&mut |mut construct, parent| {
        let [mut before, mut after] = [(); 2].map(|()| Builder::at(&construct.location));
        let is_region = construct.is("omp.teams") || construct.is("omp.parallel");
        // Nothing may come between the parts of `distribute parallel do`.
        let reducing = match &construct.name[..] {
            "omp.distribute" => {
                Some(&mut construct.body_mut().operations[0]).filter(|inner| inner.is("omp.wsloop"))
            }
            "omp.wsloop" if parent != "omp.distribute" => Some(&mut construct),
            _ => Some(&mut construct).filter(|_| is_region),
        };
        if let Some(reducing) = reducing {
            for taken in take_reductions(reducing, &recipes, |_, _| true) {
                let own = taken.expand(&mut before, &mut after);
                reducing.replace_uses(&taken.copy, &own);
            }
        }
        if is_region {
            construct
                .body_mut()
                .operations
                .splice(..0, before.operations.drain(..));
            let mut blocks = construct.regions[0]
                .iter_mut()
                .map(|block| &mut block.operations);
            if let Some(ending) =
                blocks.find(|block| block.last().is_some_and(|last| last.is("omp.terminator")))
            {
                ending.splice(
                    ending.len() - 1..ending.len() - 1,
                    after.operations.drain(..),
                );
            }
        } else if construct.is("omp.wsloop")
            && !after.operations.is_empty()
            && !construct.has("nowait")
        {
            construct.set("nowait", "");
            after.add("omp.barrier", &[]);
        }
        [before.operations, vec![construct], after.operations].concat()
    });
    module
        .root
        .body_mut()
        .operations
        .extend(recipes.values().map(finisher));
    declare(module, IS_ON_STACK, "(!fir.ref<i8>) -> i1");
    Ok(())
}

struct Reduction<'a> {
    recipe: &'a Operation,
    original: Value,
    /// The region's argument.
    copy: Value,
}

/// Removes those reductions of arrays from `construct` whose argument `is_wanted` accepts.
fn take_reductions<'a>(
    construct: &mut Operation,
    recipes: &'a Recipes,
    is_wanted: impl Fn(&Operation, &Value) -> bool,
) -> Vec<Reduction<'a>> {
    let clause = reduction_clause(construct);
    let [mut symbols, mut by_reference] = ["reduction_syms", "reduction_byref"]
        .map(|key| Vec::from_iter(construct.list(key).into_iter().map(String::from)));
    let (mut originals, mut taken) = (construct.segment(clause).to_vec(), Vec::new());
    let first_argument = construct.body().arguments.len() - originals.len();
    for index in (0..originals.len()).rev() {
        let copy = construct.body().arguments[first_argument + index].0.clone();
        if let Some(recipe) = recipes
            .get(&symbols[index])
            .filter(|_| is_wanted(construct, &copy))
        {
            construct
                .body_mut()
                .arguments
                .remove(first_argument + index);
            symbols.remove(index);
            by_reference.remove(index);
            taken.push(Reduction {
                recipe,
                original: originals.remove(index),
                copy,
            });
        }
    }
    if originals.is_empty() {
        construct.remove("reduction_syms");
        construct.remove("reduction_byref");
    } else {
        construct.set("reduction_syms", format!("[{}]", symbols.join(", ")));
        construct.set(
            "reduction_byref",
            format!("array<i1: {}>", by_reference.join(", ")),
        );
    }
    construct.set_segment(clause, originals);
    taken
}

impl Reduction<'_> {
    /// Gives the private copy.
    fn expand(&self, before: &mut Builder, after: &mut Builder) -> Value {
        let [allocate, initialize] =
            [ALLOCATE, INITIALIZE].map(|part| &self.recipe.regions[part][0]);
        let storage = before.inline(allocate, &[]).remove(0);
        let own = before
            .inline(initialize, &[&self.original, &storage])
            .remove(0);
        call(after, &finisher_name(self.recipe), &[&self.original, &own]);
        own
    }
}

fn finisher_name(recipe: &Operation) -> String {
    format!("__omptarget_rs_finish_{}", name_of(recipe))
}

/// A function that adds a private copy to the original and releases it. `distribute parallel do`
/// could not hold the atomic updates itself.
fn finisher(recipe: &Operation) -> Operation {
    let kind = recipe.get("type").unwrap_or_default();
    let ([original, own], mut body) = ([kind; 2].map(Value::new), Builder::at(&recipe.location));
    // No other thread can reach an original on the stack, and NVIDIA has no atomics there.
    let descriptor = body.load(&original);
    let address = body
        .add("fir.box_addr", &[&descriptor])
        .giving("!fir.ref<i8>");
    let is_own = call(&mut body, IS_ON_STACK, &[&address]).giving("i1");
    let combiner = &recipe.regions[COMBINE][0];
    let [plain, atomic] = [combiner, &with_atomic_updates(combiner)].map(|combiner| {
        let mut code = body.nested();
        code.inline(combiner, &[&original, &own]);
        code.operations
    });
    body.add("fir.if", &[&is_own])
        .around(&[], plain, "fir.result")
        .around(&[], atomic, "fir.result");
    if let Some(release) = recipe.regions[RELEASE].first() {
        body.inline(release, &[&own]);
    }

    let mut code = body.nested();
    (code.add("func.func", &[]))
        .with("sym_name", format!("\"{}\"", finisher_name(recipe)))
        .with("sym_visibility", "\"private\"")
        .with("function_type", format!("({kind}, {kind}) -> ()"))
        .marked("llvm.linkage", "#llvm.linkage<internal>")
        .marked(
            "omp.declare_target",
            "#omp.declaretarget<device_type = (nohost), capture_clause = (to), automap = false>",
        )
        .around(&[&original, &own], body.operations, "func.return");
    code.operations.remove(0)
}

/// The innermost loop of a combiner loads two elements, and stores a result over the first.
fn with_atomic_updates(combiner: &Block) -> Block {
    let mut combiner = combiner.clone();
    for operation in &mut combiner.operations {
        operation.for_each(&mut |innermost| {
            if !innermost.is("fir.do_loop") {
                return;
            }
            let body = &mut innermost.body_mut().operations;
            let Some(store) = body.iter().position(|store| store.is("fir.store")) else {
                return;
            };
            let [result, element] = [0, 1].map(|index| body[store].operands[index].clone());
            let last_load = body
                .iter()
                .rposition(|load| load.is("fir.load"))
                .expect("a combiner loads");
            let mut update = Builder::at(&body[store].location);
            update.operations.extend(body.drain(last_load + 1..store));
            update.add("omp.yield", &[&result]);
            let load = body
                .iter()
                .position(|load| load.is("fir.load") && load.operands[0] == element);
            let old = body
                .remove(load.expect("a combiner loads its result's element"))
                .results
                .remove(0);

            let mut code = update.nested();
            code.add("omp.atomic.update", &[&element]).regions =
                vec![vec![Block::new(&[&old], update.operations)]];
            body.splice(last_load..=last_load, code.operations);
        });
    }
    combiner
}

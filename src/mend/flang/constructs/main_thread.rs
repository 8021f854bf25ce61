//! Regions that flang would have every thread run from the start, and that need a main thread.
//!
//! flang does that to any region whose only construct is a parallel loop. Each thread then repeats
//! the statements around the loop, and has its own copy of the variables that the team should share.

use anyhow::Result;

use super::operations::{
    aliases, assigned_by, call, declare, is_by_value, mapped_arguments, private_arguments, target,
};
use crate::mend::Compilation;
use crate::mend::flang::NEEDS_MAIN_THREAD;
use crate::mend::mlir::{Builder, Definitions, Module, Operation};

pub fn mark_regions(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    module.root.for_each(&mut |region| {
        if region.is("omp.target")
            && ((has_statements(region) && !is_one_directive(region))
                || shares_scalar(region, &definitions))
        {
            let mut code = Builder::at(&region.location);
            call(&mut code, NEEDS_MAIN_THREAD, &[]);
            region.body_mut().operations.splice(..0, code.operations);
        }
    });
    declare(module, NEEDS_MAIN_THREAD, "() -> ()");
    Ok(())
}

/// With a statement between `teams` and `distribute`, flang still has the host count the loop's
/// iterations, and crashes for want of its bounds. Another directive beside the loop prevents that.
pub fn keep_bounds_in_region(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.for_each(&mut |region| {
        let has_loop =
            |region: &Operation| region.all().iter().any(|inner| inner.is("omp.distribute"));
        if region.is("omp.target") && has_loop(region) && !is_one_directive(region) {
            region.for_each(&mut |teams| {
                if teams.is("omp.teams") {
                    let mut code = Builder::at(&teams.location);
                    code.add("omp.flush", &[]);
                    teams.body_mut().operations.splice(..0, code.operations);
                }
            });
        }
    });
    Ok(())
}

/// Whether anything but the clauses of constructs is evaluated outside the parallel loop.
fn has_statements(construct: &Operation) -> bool {
    construct.children().any(|child| match &child.name[..] {
        "omp.teams" => has_statements(child),
        "omp.parallel" => false,
        "hlfir.assign" | "fir.call" | "fir.dispatch" | "fir.freemem" => true,
        "fir.store" => {
            child.operands[0].kind.contains("!fir.ptr<")
                || child.operands[0].kind.contains("!fir.heap<")
        }
        _ => !child.regions.is_empty(),
    })
}

/// The host evaluates the loop's bounds only if the source has nothing between the directives.
/// What looks like a statement then sets up a private variable.
fn is_one_directive(region: &Operation) -> bool {
    let from_host = &region.body().arguments[region.segment(target::HAS_DEVICE_ADDRESS).len()..];
    let from_host = &from_host[..region.segment(target::HOST_VALUES).len()];
    let loops = region
        .all()
        .into_iter()
        .filter(|inner| inner.is("omp.loop_nest"));
    let mut bounds = loops.flat_map(|nest| &nest.operands);
    bounds.any(|bound| from_host.iter().any(|(value, _)| value == bound))
}

/// Whether threads take turns at a variable that is private to the region.
fn shares_scalar(region: &Operation, definitions: &Definitions) -> bool {
    let exclusive = region.all().into_iter();
    let exclusive =
        exclusive.filter(|inner| inner.is("omp.critical") || inner.name.starts_with("omp.atomic."));
    let assigned: Vec<_> = exclusive
        .flat_map(Operation::all)
        .filter_map(assigned_by)
        .collect();
    let by_value =
        mapped_arguments(region).filter(|(item, _)| definitions.of(item).is_some_and(is_by_value));
    let mut own = by_value
        .map(|(_, argument)| argument)
        .chain(private_arguments(region));
    !assigned.is_empty()
        && own.any(|argument| {
            let names = aliases(region, argument);
            assigned
                .iter()
                .any(|variable| names.contains(&variable.name))
        })
}

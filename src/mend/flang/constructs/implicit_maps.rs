//! Variables that a region uses and no clause names (OpenMP 5.2, section 5.8.1).

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::operations::{
    aliases, assigned_by, change_maps, has_attribute, is_by_value, map_by_reference, map_flags,
    mapped_arguments, private_arguments, reduced_by, target,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Module, Operation, Value};

/// Gives each such variable the flags, if any, that `choose` finds from its type, region and argument.
fn change(module: &mut Module, choose: impl Fn(&str, &Operation, &Value) -> Option<&'static str>) {
    let definitions = module.definitions();
    let mut changes = HashMap::new();
    for region in module
        .root
        .all()
        .into_iter()
        .filter(|region| region.is("omp.target"))
    {
        for (item, argument) in mapped_arguments(region) {
            let Some(map) = definitions.of(item) else {
                continue;
            };
            let is_meant_as_private = is_by_value(map) || map_flags(map) == ["to", "implicit"];
            if let Some(kind) = argument.inside("!fir.ref").filter(|_| is_meant_as_private) {
                changes
                    .extend(choose(kind, region, argument).map(|flags| (item.name.clone(), flags)));
            }
        }
    }
    change_maps(module, &changes);
}

/// A `character` variable is not a scalar to OpenMP, so it is mapped `tofrom`; flang makes it
/// `firstprivate`. One that cannot change is not copied back, since it may be a literal.
pub fn map_characters(module: &mut Module, _: &Compilation) -> Result<()> {
    change(module, |kind, region, argument| {
        let flags = || {
            if may_change(region, argument) {
                "to|from|implicit"
            } else {
                "to|implicit"
            }
        };
        kind.starts_with("!fir.char<").then(flags)
    });
    Ok(())
}

/// flang gives a `type(c_ptr)` or `type(c_funptr)` variable storage, and copies nothing.
pub fn copy_c_pointers(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.for_each(&mut |item| {
        let is_pointer =
            |kind: &str| kind.starts_with("!fir.type<_QM__fortran_builtinsT__builtin_c_");
        if item.get("var_type").is_some_and(is_pointer) && map_flags(item) == ["implicit"] {
            map_by_reference(item, "to|from|implicit");
        }
    });
    Ok(())
}

/// In a file with `firstprivate` on `target`, flang writes that clause for scalars itself, and at
/// times for one that `map` names.
pub fn prefer_maps(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let declaration = |variable: &Value| Some(&definitions.of(variable)?.results);
    module.root.for_each(&mut |region| {
        if !region.is("omp.target") {
            return;
        }
        let mut changes = Vec::new();
        for (original, private) in region
            .segment(target::PRIVATE)
            .iter()
            .rev()
            .zip(private_arguments(region))
        {
            let names_it = |map: &Operation| {
                let is_explicit = map.has("name") && !map_flags(map).contains(&"implicit");
                is_explicit
                    && declaration(original).is_some_and(|names| names.contains(&map.operands[0]))
            };
            let mut maps =
                mapped_arguments(region).filter(|(_, mapped)| mapped.kind == private.kind);
            let mapped = maps.find(|(item, _)| definitions.of(item).is_some_and(names_it));
            changes.extend(mapped.map(|(_, mapped)| (private.clone(), mapped.clone())));
        }
        changes
            .iter()
            .for_each(|(private, mapped)| region.replace_uses(private, mapped));
    });
    Ok(())
}

/// In such a file flang also writes it for a `character` variable, where it cannot
/// be told from the program's own.
pub fn refuse_private_characters(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    for region in module
        .root
        .all()
        .into_iter()
        .filter(|region| region.is("omp.target"))
    {
        let recipes = region.list("private_syms").into_iter().rev();
        let originals = region.segment(target::PRIVATE).iter().rev();
        for ((recipe, variable), original) in recipes.zip(private_arguments(region)).zip(originals)
        {
            let is_character = ["!fir.ref<!fir.char<", "!fir.boxchar<"]
                .iter()
                .any(|start| variable.kind.starts_with(start));
            if !is_character || !recipe.contains("_firstprivate_") {
                continue;
            }
            let place = module.place(&region.location).unwrap_or_default();
            ensure!(
                !may_change(region, variable),
                "{place}: this region changes a `character` variable, and flang would not copy it back. Name it in `map` or `private`"
            );
            ensure!(
                !definitions
                    .of(original)
                    .is_some_and(|it| has_attribute(it, "optional")),
                "{place}: flang would take an optional `character` argument for present here. Name it in `map`"
            );
        }
    }
    Ok(())
}

fn may_change(region: &Operation, variable: &Value) -> bool {
    let names = aliases(region, variable);
    let is_it = |value: &Value| names.contains(&value.name);
    let operations = region.all();
    let is_constant = operations.iter().any(|declaration| {
        declaration.operands.first() == Some(variable) && has_attribute(declaration, "intent_in")
    });
    let passes_it = |call: &Operation| {
        let only_reads = call
            .get("callee")
            .is_some_and(|name| name.starts_with("@_FortranA") && !name.contains("Internal"));
        call.is("fir.call") && !only_reads && call.operands.iter().any(is_it)
    };
    !is_constant
        && operations
            .iter()
            .any(|operation| assigned_by(operation).is_some_and(is_it) || passes_it(operation))
}

/// flang maps a scalar that does not fit in an argument `to` the device, where it should be
/// `firstprivate`. If the variable is present, the region then reads and changes that copy.
pub fn keep_large_scalars_private(module: &mut Module, _: &Compilation) -> Result<()> {
    change(module, |kind, _, _| {
        ["complex<f64>", "i128"]
            .contains(&kind)
            .then_some("to|priv|implicit")
    });
    Ok(())
}

/// A scalar in no clause is `firstprivate` even where a `teams` directive of its own reduces it.
/// Nothing can follow `teams` in a region, so the result is never seen. Some compilers map it.
pub fn warn_of_lost_results(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    for region in module
        .root
        .all()
        .into_iter()
        .filter(|it| it.is("omp.target"))
    {
        let leagues = region.children().filter(|it| it.is("omp.teams"));
        let reduced = Vec::from_iter(leagues.flat_map(reduced_by));
        for (item, argument) in mapped_arguments(region).filter(|_| !reduced.is_empty()) {
            let names = aliases(region, argument);
            if let Some(item) = definitions
                .of(item)
                .filter(|it| is_by_value(it) || map_flags(it).contains(&"priv"))
                && reduced
                    .iter()
                    .any(|variable| names.contains(&variable.name))
            {
                let name = item.get("name").unwrap_or_default().trim_matches('"');
                eprintln!(
                    "omptarget: warning: {}: the result of the reduction is lost, since `{name}` is private to the region. Add `map(tofrom: {name})` to `target`",
                    module.place(&region.location).unwrap_or_default()
                );
            }
        }
    }
    Ok(())
}

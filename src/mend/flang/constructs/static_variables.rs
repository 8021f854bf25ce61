//! Variables of modules and common blocks, as a device's procedures use them.
//!
//! flang gives every device a copy of each. Unless it is `declare target` with `enter` or `to`,
//! nothing is ever copied there, not even by a map.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};

use super::operations::{call, declare, is_device_procedure, name_of};
use crate::mend::Compilation;
use crate::mend::flang::LINKED;
use crate::mend::mlir::{Builder, Definitions, Module, Operation};

pub(super) fn variables(module: &Module) -> impl Iterator<Item = (String, &Operation)> {
    let variables = module.root.children().filter(|it| it.is("fir.global"));
    variables.map(|variable| (format!("@{}", name_of(variable)), variable))
}

/// The symbol of the storage that a declaration is of, or of the common block that it lies in.
pub(super) fn storage_of<'a>(
    mut operation: &'a Operation,
    definitions: &'a Definitions,
) -> Option<&'a str> {
    while !operation.is("fir.address_of") {
        operation = definitions.of(operation.operands.first()?)?;
    }
    operation.get("symbol")
}

/// A module's file does not say which of its variables are declared, so another's are not judged.
fn is_undeclared(variable: &Operation) -> bool {
    let is_defined = variable.has("initVal") || variable.children().next().is_some();
    is_defined && !variable.has("constant") && !variable.has("omp.declare_target")
}

fn lacks_initial_value(variable: &Operation) -> bool {
    (variable.children().next()).is_some_and(|first| first.is("fir.zero_bits"))
}

/// With `requires unified_shared_memory` a device has only a pointer to the host's variable, as for
/// `link`, but regions take that pointer for the variable and procedures use an unset copy. Each
/// becomes a `link` variable, and so do those of other files, where a procedure uses them.
pub fn share_with_host(module: &mut Module, _: &Compilation) -> Result<()> {
    const LINK: &str = "#omp.declaretarget<device_type = (any), capture_clause = (link)>";
    let requirements = module.root.get("omp.requires").unwrap_or_default();
    if !requirements.contains("unified_shared_memory") {
        return Ok(());
    }
    let procedures = module.root.children().filter(|it| is_device_procedure(it));
    let addresses = procedures
        .flat_map(Operation::all)
        .filter(|it| it.is("fir.address_of"));
    let used: HashSet<_> = addresses
        .filter_map(|it| Some(it.get("symbol")?[1..].to_owned()))
        .collect();
    for variable in &mut module.root.body_mut().operations {
        // flang's own, such as the descriptions of types, have dots or an `X` in their names.
        let name = name_of(variable);
        let is_programs = !name.contains(['.', 'X']) && !name.starts_with("_QQ");
        let is_exported = variable.get("linkName").is_none_or(|it| it == "\"common\"");
        if variable.is("fir.global")
            && !variable.has("constant")
            && (variable.has("omp.declare_target")
                || is_programs && is_exported && used.contains(name))
        {
            variable.remove("omp.declare_target");
            variable.marked("omp.declare_target", LINK);
        }
    }
    Ok(())
}

/// Makes the link fail if a procedure of another file uses such a variable.
pub fn hide_undeclared(module: &mut Module, _: &Compilation) -> Result<()> {
    for variable in &mut module.root.body_mut().operations {
        let is_exported = variable.is("fir.global") && !variable.has("linkName");
        if is_exported && is_undeclared(variable) && lacks_initial_value(variable) {
            variable.set("linkName", "\"internal\"");
        }
    }
    Ok(())
}

/// One that has an initial value may never change, and gets a warning.
pub fn refuse_undeclared(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let undeclared: HashMap<_, _> = variables(module)
        .filter(|(_, it)| is_undeclared(it))
        .collect();
    for procedure in module.root.children().filter(|it| is_device_procedure(it)) {
        let operations = procedure.all();
        let operands = operations.iter().flat_map(|user| &user.operands);
        let used: HashSet<_> = operands.map(|value| &value.name).collect();
        for declaration in operations.iter().filter(|it| it.is("hlfir.declare")) {
            let unique = declaration.get("uniq_name").unwrap_or_default();
            let (scope, name) = unique
                .trim_matches('"')
                .rsplit_once('E')
                .unwrap_or_default();
            let Some(symbol) = storage_of(declaration, &definitions) else {
                continue;
            };
            // A procedure's own saved variable is the device's too. Others are the main program's,
            // a module's or a common block's.
            let is_own = scope.contains('F') && scope != "_QF" && symbol[1..].starts_with(scope);
            let is_in_modules_block = !scope.contains('F') && !symbol.starts_with("@_Q");
            if let Some(variable) = undeclared.get(symbol)
                && !is_in_modules_block
                && !is_own
                && name.starts_with(|first: char| first.is_ascii_lowercase())
                && declaration.results.iter().any(|it| used.contains(&it.name))
            {
                let message = format!(
                    "{}: this procedure runs on devices, where `{name}` never gets the host's value, even if it is mapped. \
                     Pass it as an argument, make it a `parameter`, or declare it with `!$omp declare target`",
                    module.place(&procedure.location).unwrap_or_default()
                );
                ensure!(!lacks_initial_value(variable), message);
                eprintln!("omptarget: warning: {message}");
            }
        }
    }
    Ok(())
}

/// Has procedures ask for the mapped copy of a `link` variable, as regions do.
pub fn follow_links(module: &mut Module, _: &Compilation) -> Result<()> {
    const ADDRESS: &str = "!fir.ref<i8>";
    let is_linked = |variable: &Operation| {
        let mark = variable.get("omp.declare_target");
        mark.is_some_and(|mark| mark.contains("(link)"))
    };
    let linked = variables(module).filter(|(_, variable)| is_linked(variable));
    let linked: BTreeSet<_> = linked.map(|(symbol, _)| symbol).collect();
    let asker = |symbol: &str| format!("{LINKED}{}", &symbol[1..]);
    let operations = module.root.body_mut().operations.iter_mut();
    for procedure in operations.filter(|it| is_device_procedure(it)) {
        procedure.rewrite(&mut |address, _| {
            let Some(symbol) = address.get("symbol").filter(|&it| linked.contains(it)) else {
                return vec![address];
            };
            let mut code = Builder::at(&address.location);
            let mapped = call(&mut code, &asker(symbol), &[]).giving(ADDRESS);
            code.add("fir.convert", &[&mapped]).results = address.results;
            code.operations
        });
    }
    for symbol in linked {
        declare(module, &asker(&symbol), &format!("() -> {ADDRESS}"));
    }
    Ok(())
}

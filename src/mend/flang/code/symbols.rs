//! The symbols of GPU code.

use anyhow::{Context, Result};

use crate::mend::Compilation;
use crate::mend::flang::LINKED;
use crate::mend::llvm::{Linkage, Module, Value};

/// flang exports every procedure, so a link would keep those that no kernel calls, and could assume
/// nothing about the callers of the others.
pub fn hide_procedures(module: &mut Module, _: &Compilation) -> Result<()> {
    let procedures = module
        .defined_functions()
        .filter(|procedure| procedure.has_linkage(Linkage::External));
    procedures.for_each(Value::hide);
    Ok(())
}

/// flang names the lock of a `critical` construct with dots, which PTX does not allow. Each gets the
/// name that clang gives it, so the two languages share a lock.
pub fn rename_locks(module: &mut Module, _: &Compilation) -> Result<()> {
    for lock in module.variables() {
        if let Some(rest) = lock.name().strip_prefix(".gomp_critical_user_") {
            lock.rename(&format!("_gomp_critical_user_{}", rest.replace('.', "$")));
        }
    }
    Ok(())
}

/// Follows a `link` variable's name in that of the pointer to its mapped copy.
const LINK: &str = "_decl_tgt_ref_ptr";

pub fn load_links(module: &mut Module, _: &Compilation) -> Result<()> {
    // A procedure of another file is not told of the clause, and had better not link.
    for link in module.variables() {
        let symbol = link.name().strip_suffix(LINK).map(str::to_owned);
        let copy = symbol.and_then(|symbol| module.variable(&symbol));
        if let Some(copy) =
            copy.filter(|it| it.has_linkage(Linkage::External) && !it.is_declaration())
        {
            copy.set_linkage(Linkage::Internal);
        }
    }
    for asker in module.functions() {
        let Some(symbol) = asker.name().strip_prefix(LINKED).map(str::to_owned) else {
            continue;
        };
        let link = module.variable(&format!("{symbol}{LINK}"));
        let link = link.with_context(|| format!("flang has made no link for {symbol}"))?;
        for call in asker.calls() {
            call.replace_with(module.before(call).load(module.pointer(), link));
        }
    }
    Ok(())
}

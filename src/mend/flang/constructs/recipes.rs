//! The code that makes private copies and combines them.
//!
//! For a device, flang takes every call out of it, unless a region has the same one. Components
//! then lack their default values, for one. The host's code for the same source still has them.

use std::collections::{HashMap, HashSet};
use std::fs;

use anyhow::{Result, ensure};
use omptarget_record::fortran::source_name;

use super::operations::{device_code, name_of};
use crate::mend::Compilation;
use crate::mend::mlir::{Module, Operation};

fn callees(recipe: &Operation) -> Vec<&str> {
    let symbols = recipe
        .all()
        .into_iter()
        .filter_map(|call| call.get("callee"));
    symbols
        .map(|symbol| symbol.trim_start_matches('@'))
        .collect()
}

pub fn restore_calls(module: &mut Module, compilation: &Compilation) -> Result<()> {
    let mut places = HashMap::new();
    for construct in device_code(module) {
        for symbol in [
            construct.list("private_syms"),
            construct.list("reduction_syms"),
        ]
        .concat()
        {
            places.insert(symbol[1..].to_owned(), construct.location.clone());
        }
    }
    let Some(file) = compilation.host_module.filter(|_| !places.is_empty()) else {
        return Ok(());
    };
    let host = Module::parse(&fs::read_to_string(file)?)?;
    let of_host: HashMap<_, _> = (host.root.children()).map(|it| (name_of(it), it)).collect();
    let mut known: HashSet<_> = (module.root.children())
        .map(|it| name_of(it).to_owned())
        .collect();

    let mut operations = std::mem::take(&mut module.root.body_mut().operations);
    for recipe in &mut operations {
        let name = name_of(recipe);
        let Some((place, &whole)) = places.get(name).zip(of_host.get(name)) else {
            continue;
        };
        if callees(recipe).len() == callees(whole).len() {
            continue;
        }
        *recipe = whole.copy_at(&recipe.location);
        for callee in callees(whole)
            .into_iter()
            .filter(|&it| known.insert(it.into()))
        {
            let mut declaration = of_host[callee].copy_at(&recipe.location);
            ensure!(
                declaration.regions[0].is_empty(),
                "{}: flang leaves the procedure `{}` out of a device's code, as only a reduction calls it. \
                 Put `!$omp declare target` in it",
                module.place(place).unwrap_or_default(),
                source_name(callee, true)
            );
            declaration.remove("omp.declare_target");
            module.root.body_mut().operations.push(declaration);
        }
    }
    module.root.body_mut().operations.splice(..0, operations);
    Ok(())
}

//! A mapped member of a common block or of an `equivalence` set, or an associate name for a part of a
//! static variable.
//!
//! Its address is a constant offset from a symbol. flang folds that into the region's code before it
//! puts the kernel's argument in its place, so the kernel uses storage that nothing is copied to.

use std::collections::HashSet;

use anyhow::Result;

use super::operations::{hidden, target};
use super::static_variables::storage_of;
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation};

/// Passes each such address through memory, so that it is not a constant.
pub fn hide_addresses(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let regions = module
        .root
        .all()
        .into_iter()
        .filter(|region| region.is("omp.target"));
    let items = regions.flat_map(|region| region.segment(target::MAPS));
    let items: HashSet<_> = items.map(|item| item.name.clone()).collect();
    let is_member = |variable: &Operation| {
        let source = variable.operands.first().and_then(|it| definitions.of(it));
        variable.is("hlfir.declare")
            && source.is_some_and(|it| {
                !it.is("fir.address_of") && storage_of(it, &definitions).is_some()
            })
    };
    module.root.rewrite(&mut |mut map, _| {
        let mut code = Builder::at(&map.location);
        let is_item = map
            .results
            .first()
            .is_some_and(|item| items.contains(&item.name));
        if is_item && definitions.of(&map.operands[0]).is_some_and(is_member) {
            map.operands[0] = hidden(&mut code, &map.operands[0]);
        }
        code.operations.push(map);
        code.operations
    });
    Ok(())
}

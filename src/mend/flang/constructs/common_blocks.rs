//! A mapped member of a common block, or of an `equivalence` set.
//!
//! Its address is a constant offset from a symbol. flang folds that into the region's code before it
//! puts the kernel's argument in its place, so the kernel uses a block that nothing is copied to.

use std::collections::HashSet;

use anyhow::Result;

use super::operations::{hidden, target};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation};

/// The segment of `hlfir.declare`'s operands that names the block.
const STORAGE: usize = 4;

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
        variable.is("hlfir.declare") && !variable.segment(STORAGE).is_empty()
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

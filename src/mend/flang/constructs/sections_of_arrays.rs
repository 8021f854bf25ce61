//! The address of an array section with a scalar subscript, such as `a(2:9, j, k)`.
//!
//! flang records 1 as the extent of such a dimension, and later multiplies by it as the array's.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::operations::bounds::{EXTENT, LOWER, STRIDE, UPPER};
use super::operations::{map, static_extents};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

enum Extent {
    Constant(i64),
    Computed(Value),
}

pub fn restore_extents(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let mut extents = HashMap::new();
    for item in module
        .root
        .all()
        .into_iter()
        .filter(|item| item.is("omp.map.info"))
    {
        // No address depends on the last extent.
        let (_, leading) = item.segment(map::BOUNDS).split_last().unzip();
        for (dimension, name) in leading.unwrap_or_default().iter().enumerate() {
            let bounds = definitions
                .of(name)
                .filter(|bounds| bounds.operands[LOWER] == bounds.operands[UPPER]);
            if let Some(bounds) = bounds {
                let extent = extent_of(item, dimension, bounds, &definitions).with_context(|| {
                    format!(
                        "{}: flang gets the address of the section {} wrong. Write each subscript as a range, such as `j:j`",
                        module.place(&item.location).unwrap_or_default(),
                        item.get("name").unwrap_or_default()
                    )
                })?;
                extents.insert(name.name.clone(), extent);
            }
        }
    }
    module.root.rewrite(&mut |mut bounds, _| {
        let mut code = Builder::at(&bounds.location);
        match bounds
            .results
            .first()
            .and_then(|result| extents.remove(&result.name))
        {
            Some(Extent::Constant(extent)) => {
                bounds.operands[EXTENT] = code.constant(extent, "index")
            }
            Some(Extent::Computed(extent)) => bounds.operands[EXTENT] = extent,
            None => {}
        }
        code.operations.push(bounds);
        code.operations
    });
    Ok(())
}

/// From the descriptor that the stride was read from, or else from the array's type.
fn extent_of(
    item: &Operation,
    dimension: usize,
    bounds: &Operation,
    definitions: &Definitions,
) -> Option<Extent> {
    let stride = definitions.of(&bounds.operands[STRIDE]);
    if let Some(read) = stride.filter(|read| read.is("fir.box_dims")) {
        return Some(Extent::Computed(read.results[1].clone()));
    }
    Some(Extent::Constant(
        *static_extents(&item.operands[0])?.get(dimension)?,
    ))
}

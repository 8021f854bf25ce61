//! Array sections in list items.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};

use super::operations::bounds::{EXTENT, LOWER, UPPER};
use super::operations::{
    aliases, descriptor_read_by, map, mapped_arguments, reduced_by, static_extents,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

pub(super) enum Extent {
    Constant(i64),
    Computed(Value),
}

/// For a scalar subscript, as in `a(2:9, j, k)`, flang records 1 as the dimension's extent, and later
/// multiplies by it as the array's.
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
                        "{}: flang gets the address of a section with a scalar subscript wrong here. Write each subscript as a range, such as `j:j`",
                        module.place(&bounds.location).unwrap_or_default()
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

/// From the descriptor that the bounds were read from, or else from the array's type.
pub(super) fn extent_of(
    item: &Operation,
    dimension: usize,
    bounds: &Operation,
    definitions: &Definitions,
) -> Option<Extent> {
    if let Some(read) = descriptor_read_by(bounds, definitions) {
        return Some(Extent::Computed(read.results[1].clone()));
    }
    Some(Extent::Constant(
        *static_extents(&item.operands[0])?.get(dimension)?,
    ))
}

/// For `reduction` of a section or an element, flang reduces the whole array and maps only that part.
pub fn map_all_that_is_reduced(module: &mut Module, _: &Compilation) -> Result<()> {
    let (definitions, mut widened) = (module.definitions(), HashSet::new());
    let regions = module.root.all().into_iter();
    for region in regions.filter(|region| region.is("omp.target")) {
        for (item, argument) in mapped_arguments(region) {
            let name = definitions.of(item).and_then(|map| map.get("name"));
            let name = name.unwrap_or_default().trim_matches('"');
            if name.ends_with(')') && is_reduced(region, argument) {
                ensure!(
                    static_extents(argument).is_some(),
                    "{}: flang reduces the whole array, where only {name} is mapped. Name the whole array, or reduce a scalar",
                    module.place(&region.location).unwrap_or_default()
                );
                widened.insert(item.name.clone());
            }
        }
    }
    module.root.for_each(&mut |item| {
        if (item.results.iter()).any(|result| widened.contains(&result.name)) {
            item.set_segment(map::BOUNDS, Vec::new());
        }
    });
    Ok(())
}

/// A reduction is given a descriptor of the array, which for most is a new one.
fn is_reduced(region: &Operation, array: &Value) -> bool {
    let (mut names, operations) = (aliases(region, array), region.all());
    for store in operations.iter().filter(|store| store.is("fir.store")) {
        if names.contains(&store.operands[0].name) {
            names.insert(store.operands[1].name.clone());
        }
    }
    operations.iter().any(|construct| {
        reduced_by(construct)
            .iter()
            .any(|variable| names.contains(&variable.name))
    })
}

/// A section such as `a(3:0)` is empty, and flang gives it a negative size.
pub fn allow_empty(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.rewrite(&mut |mut range, _| {
        let mut code = Builder::at(&range.location);
        if range.is("omp.map.bounds") {
            let [lower, upper] =
                [LOWER, UPPER].map(|end| code.convert(&range.operands[end], "index"));
            let one = code.constant(1, "index");
            let before_start = code.arithmetic("subi", &lower, &one);
            range.operands[UPPER] = code.arithmetic("maxsi", &upper, &before_start);
        }
        code.operations.push(range);
        code.operations
    });
    Ok(())
}

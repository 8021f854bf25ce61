//! A `parameter` that a region subscripts, such as a stencil's weights.
//!
//! flang 22 has the region use the declaration outside it, and then rejects its own code.

use super::operations::has_attribute;
use crate::mend::mlir::{Block, Builder, Definitions, Module, Operation};

/// Repeats those declarations in each region. Returns whether there was any.
pub fn declare_in_regions(module: &mut Module) -> bool {
    let (definitions, mut has_changed) = (module.definitions(), false);
    module.root.for_each(&mut |region| {
        if !region.is("omp.target") {
            return;
        }
        let inner = &region.all()[1..];
        let mut steps = Vec::new();
        for value in inner.iter().flat_map(|user| &user.operands) {
            if let Some(declaration) = definitions.of(value)
                && has_attribute(declaration, "parameter")
                && !inner.iter().any(|it| it.results.contains(value))
            {
                add_with_operands(declaration, &definitions, &mut steps);
            }
        }
        let outer = Vec::from_iter(steps.iter().flat_map(|step| step.results.clone()));
        let mut original = Builder::at(&region.location);
        original.operations = steps;
        original.add("omp.yield", &Vec::from_iter(&outer));
        let mut code = original.nested();
        let copies = code.inline(&Block::new(&[], original.operations), &[]);
        for statement in region.regions[0]
            .iter_mut()
            .flat_map(|block| &mut block.operations)
        {
            (outer.iter().zip(&copies))
                .for_each(|(outer, copy)| statement.replace_uses(outer, copy));
        }
        has_changed |= !outer.is_empty();
        region.body_mut().operations.splice(..0, code.operations);
    });
    has_changed
}

fn add_with_operands(step: &Operation, definitions: &Definitions, steps: &mut Vec<Operation>) {
    if !steps.iter().any(|earlier| earlier.results == step.results) {
        for operand in step.operands.iter().filter_map(|it| definitions.of(it)) {
            add_with_operands(operand, definitions, steps);
        }
        steps.push(step.clone());
    }
}

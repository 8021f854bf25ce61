//! `target enter data` of a polymorphic or assumed-rank argument, or of an optional allocatable one.
//!
//! flang maps a copy of the descriptor on its stack, which nothing ever unmaps. Whatever variable
//! lies there later counts as present, and is not copied. Each region maps a descriptor anew.

use anyhow::Result;

use super::operations::{data, map, map_by_reference};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation};

pub fn unmap_at_once(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let is_temporary = |item: &&Operation| {
        !item.segment(map::MEMBERS).is_empty()
            && (definitions.of(&item.operands[0])).is_some_and(|it| it.is("fir.alloca"))
    };
    module.root.rewrite(&mut |mut entry, _| {
        if !entry.is("omp.target_enter_data") {
            return vec![entry];
        }
        let mut code = Builder::at(&entry.location);
        let (items, mut released) = (entry.segment(data::MAPS).iter(), Vec::new());
        for descriptor in items
            .filter_map(|it| definitions.of(it))
            .filter(is_temporary)
        {
            let variable = &descriptor.operands[0];
            let item = code
                .add("omp.map.info", &[variable])
                .segments(&[1, 0, 0, 0]);
            item.set("var_type", descriptor.get("var_type").unwrap_or_default());
            map_by_reference(item, "storage");
            released.push(item.giving(&variable.kind));
        }
        if !released.is_empty() {
            entry.remove("nowait");
            let exit = code.operations.push_mut(entry.clone());
            exit.name = "omp.target_exit_data".into();
            exit.set_segment(data::MAPS, released);
        }
        [vec![entry], code.operations].concat()
    });
    Ok(())
}

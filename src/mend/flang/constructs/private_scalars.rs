//! For `--check`: marks the scalars that a region changes, though it has only a copy of them.

use std::collections::{BTreeSet, HashMap};

use super::operations::{
    aliases, assigned_by, call, declare, is_by_value, map_flags, mapped_arguments,
};
use crate::mend::checking::PRIVATE_SCALAR;
use crate::mend::mlir::{Builder, Module, Operation, Value};

const ADDRESS: &str = "!fir.ref<i8>";

pub fn mark(module: &mut Module) {
    let definitions = module.definitions();
    // By the name of a map: its variable, and the description of a change if there is one.
    let mut scalars = HashMap::new();
    for region in module
        .root
        .all()
        .into_iter()
        .filter(|it| it.is("omp.target"))
    {
        for (item, argument) in mapped_arguments(region) {
            let is_scalar =
                |map: &&Operation| is_by_value(map) && map_flags(map).contains(&"implicit");
            let Some(map) = definitions.of(item).filter(is_scalar) else {
                continue;
            };
            let name = map.get("name").unwrap_or_default().trim_matches('"');
            let description = change_of(region, argument)
                .filter(|_| !name.is_empty())
                .map(|change| {
                    let [file, line, _] =
                        module.written_place(&change.location).unwrap_or_default();
                    format!("{name};{file}:{line}")
                });
            scalars.insert(item.name.clone(), (map.operands[0].clone(), description));
        }
    }
    let mut marks = BTreeSet::new();
    module.root.rewrite(&mut |region, _| {
        let [mut before, mut after] = [(); 2].map(|()| Builder::at(&region.location));
        let items = region.operands.iter().filter(|_| region.is("omp.target"));
        for (variable, description) in items.filter_map(|item| scalars.get(&item.name)) {
            let address = before.convert(variable, ADDRESS);
            let mut add = |code: &mut Builder, description: &str| {
                let mark = format!("{PRIVATE_SCALAR}{description}");
                call(code, &mark, &[&address]);
                marks.insert(mark);
            };
            add(&mut before, "");
            description
                .iter()
                .for_each(|description| add(&mut after, description));
        }
        [before.operations, vec![region], after.operations].concat()
    });
    for mark in marks {
        declare(module, &mark, &format!("({ADDRESS}) -> ()"));
    }
}

fn change_of<'a>(region: &'a Operation, variable: &Value) -> Option<&'a Operation> {
    let names = aliases(region, variable);
    let changes_it = |it: &&Operation| assigned_by(it).is_some_and(|to| names.contains(&to.name));
    region.all().into_iter().find(changes_it)
}

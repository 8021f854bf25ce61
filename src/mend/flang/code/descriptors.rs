//! flang lists an array with a descriptor as the descriptor's parts, then the field that holds the
//! data's address, and then the data. It gives that field the data's name.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::flang::DESCRIPTOR;
use crate::mend::llvm::{Module, Value};

/// So that the profile does not take the field for a part of the array.
pub fn name_address_fields(module: &mut Module, _: &Compilation) -> Result<()> {
    let is_descriptor = |name: Value| {
        name.constant_value()
            .and_then(Value::as_text)
            .is_some_and(|text| text.contains(DESCRIPTOR))
    };
    let lists = module
        .variables()
        .into_iter()
        .filter(|list| list.name().starts_with(".offload_mapnames"));
    for list in lists {
        let given = list.constant_value().map_or(Vec::new(), Value::operands);
        let mut names = given.clone();
        for (index, &[earlier, field, data]) in given.array_windows().enumerate() {
            if field == data && is_descriptor(earlier) && !is_descriptor(data) {
                names[index + 1] = earlier;
            }
        }
        if names != given {
            list.set_initializer(module.pointer().list(&names));
        }
    }
    Ok(())
}

//! Edits the loops that clang writes for worksharing constructs on a GPU.

mod last_values;
mod nests;
mod text;

use text::Module;

/// Takes a module of unoptimised, textual IR.
pub fn edit(text: &str) -> String {
    let module = Module::read(text);
    let bodies = || module.bodies.values();
    let mends: Vec<_> = bodies()
        .filter_map(|body| last_values::copy_from_last_thread(&module, body))
        .collect();
    let helpers = (!mends.is_empty()).then(|| last_values::helpers(text));
    let flattened = bodies().map(|body| nests::flatten(&module, body));
    let mut edited = module.edited(flattened.chain(mends).flatten());
    edited.extend(helpers);
    edited
}

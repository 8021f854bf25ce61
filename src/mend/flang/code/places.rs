//! Tells the runtime where each construct stands.

use std::collections::HashSet;
use std::iter;

use anyhow::Result;

use super::kernels::origin;
use crate::mend::Compilation;
use crate::mend::flang::PLACE;
use crate::mend::llvm::{Linkage, Module, Value};

/// The last two fields of an `ident_t` are the length and address of `;file;function;line;column;;`.
const LENGTH: usize = 3;
const TEXT: usize = 4;

pub fn fill_in(module: &mut Module, _: &Compilation) -> Result<()> {
    let starting = |start: &'static str| {
        (module.functions().into_iter()).filter(move |function| function.name().starts_with(start))
    };
    for call in starting("__tgt_target_").flat_map(Value::calls) {
        let (Some(place), Some(unknown)) = (mark_before(call), call.operand(0).constant_value())
        else {
            continue;
        };
        if let [column, line, file] = place.rsplitn(3, ':').collect::<Vec<_>>()[..] {
            let text = format!(";{file};{};{line};{column};;", origin(call.function()));
            let mut fields = unknown.operands();
            fields[LENGTH] = fields[LENGTH].kind().constant(text.len() as u64);
            fields[TEXT] = module.add_constant("", module.text(&text), 0, Linkage::Private);
            call.set_operand(
                0,
                module.add_constant("", unknown.kind().structure(&fields), 0, Linkage::Private),
            );
        }
    }
    for mark in starting(PLACE) {
        mark.calls().into_iter().for_each(Value::erase);
        mark.erase();
    }
    Ok(())
}

/// Only the construct's own clauses lie between, so any way back leads there. A `nowait` construct
/// is called from a task, which has no mark.
fn mark_before(call: Value) -> Option<String> {
    let mut seen = HashSet::new();
    let entering = |instruction: &Value| {
        instruction
            .block()
            .users()
            .into_iter()
            .find(|branch| branch.is_instruction() && seen.insert(*branch))
    };
    iter::successors(Some(call), entering).find_map(|end| {
        let earlier = end
            .block()
            .instructions()
            .into_iter()
            .take_while(|&earlier| earlier != end);
        let names = earlier.filter_map(Value::callee).map(Value::name);
        names
            .filter_map(|name| Some(name.strip_prefix(PLACE)?.to_owned()))
            .last()
    })
}

//! Marks atomic and volatile loads and stores for `omptarget check`, in code for AMD's GPUs.
//!
//! Many become the same instructions as plain ones. The mark is a column in the line tables, so the
//! code stays as it is.

use std::collections::HashMap;

use omptarget_findings::{ATOMIC_COLUMN, ATOMICS_ARE_MARKED};

/// Beyond any that clang gives to a piece of metadata.
const UNUSED_NUMBER: u32 = 4_000_000_000;

pub fn mark(module: String) -> String {
    if !module.contains("\ntarget triple = \"amdgcn") {
        return module;
    }
    let locations: HashMap<_, _> = (module.lines())
        .filter_map(|line| line.split_once(" = !DILocation("))
        .collect();
    let marked = |line: &str| {
        let instruction = line.strip_prefix("  ")?;
        let instruction = instruction.split_once(" = ").map_or(instruction, |it| it.1);
        let rest = (instruction.strip_prefix("load ")).or(instruction.strip_prefix("store "))?;
        let (before, attached) = line.split_once(", !dbg ")?;
        let (number, after) = attached.split_at(attached.find(',').unwrap_or(attached.len()));
        let fields = locations.get(number)?.split(", ");
        let fields: Vec<_> = fields.filter(|it| !it.starts_with("column:")).collect();
        (rest.starts_with("atomic ") || rest.starts_with("volatile ")).then(|| {
            let fields = fields.join(", ");
            format!("{before}, !dbg !DILocation(column: {ATOMIC_COLUMN}, {fields}{after}")
        })
    };
    let lines = (module.lines()).map(|line| marked(line).unwrap_or_else(|| line.into()) + "\n");
    lines.collect::<String>()
        + &format!("!llvm.ident = !{{!{UNUSED_NUMBER}}}\n")
        + &format!("!{UNUSED_NUMBER} = !{{!\"{ATOMICS_ARE_MARKED}\"}}\n")
}

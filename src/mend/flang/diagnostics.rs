//! What flang says as it reads a source file, where that calls for more than passing it on.

use anyhow::{Result, bail};

use crate::mend::mlir::place_in;

/// With these, flang 22 takes `firstprivate` and `private` on `target`. They also change how it
/// passes every other scalar, so only a file that needs them gets them.
pub const PRIVATE_ON_TARGET: [&str; 2] = ["-mmlir", "-enable-delayed-privatization-staging"];

pub fn needs_private_on_target(diagnostics: &str) -> bool {
    diagnostics.contains("PRIVATE in TARGET construct")
}

/// If flang has rejected code of its own making, what it had said before.
pub fn before_rejection(diagnostics: &str) -> Option<&str> {
    let (before, _) = diagnostics.split_once("verification of lowering to FIR failed")?;
    let (before, _) = before.split_once("error: ")?;
    Some(&before[..before.rfind('\n').map_or(0, |end| end + 1)])
}

/// A part of a message of flang 22's, and ours. It goes on after the first, as if there were no stride.
const REFUSALS: [(&str, &str); 7] = [
    (
        "stride cannot be specified",
        "flang ignores the stride of a section in `map`, `to` or `from`. \
         For `target update`, point a pointer at the section and name that; otherwise map the whole range",
    ),
    (
        "Reduction of dynamically-shaped arrays",
        "flang cannot compile `reduction` of an array whose size is not constant for a GPU. \
         Give it a constant size, or map it and update its elements with `atomic`",
    ),
    (
        "lastprivate clause in constructs other than",
        "flang cannot compile `lastprivate` on `distribute`. Map the variable, and assign it in the last iteration",
    ),
    (
        "does not dominate this use",
        "flang cannot compile this construct. For `teams loop` with the `reduction` of an array, \
         write `teams distribute parallel do`. In `map`, name an object before its components",
    ),
    (
        "'fir.call' op using value defined outside the region",
        "flang cannot call an internal procedure from a region, if any of them uses a variable of their host. \
         Move it to a module, and pass it those variables",
    ),
    (
        "local_init conversion",
        "flang cannot offload `do concurrent` with `local_init`. Write `local`, and assign the variable first",
    ),
    (
        "DEPEND in TASKWAIT",
        "flang cannot compile `depend` on `taskwait`. Write an empty `task` with that clause and `if(.false.)`",
    ),
];

pub fn refuse(diagnostics: &str) -> Result<()> {
    for line in diagnostics.lines() {
        if let Some((_, reason)) = REFUSALS.iter().find(|(part, _)| line.contains(part)) {
            bail!("{}: {reason}", place_in(line).unwrap_or_default());
        }
    }
    Ok(())
}

//! Intermediate code that flang makes and then rejects, before the passes that end its first step.
//!
//! MLIR writes such a module out on request, with a list of those passes. Once it is mended, flang's
//! `fir-opt` runs them.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use omptarget_toolchain::joined;

use super::jobs::{Job, Jobs, with};
use crate::mend::flang::OF_REJECTED_CODE;
use crate::mend::mlir::Module;

/// It lies beside flang.
pub const TOOL: &str = "fir-opt";

/// Writes the `output` that `job` failed to. Returns false if the fault is not one that has a mend.
pub fn recover(plan: &Jobs, job: &Job, output: &Path) -> Result<bool> {
    let file = plan.scratch.path().join("rejected.mlir");
    let request = joined("-mlir-pass-pipeline-crash-reproducer=", &file);
    // It fails again, as it should.
    let _ = plan.run_quietly(&with(job, &["-mmlir".into(), request]))?;
    let text = fs::read_to_string(&file).context("flang has left no intermediate code")?;
    let (code, passes) = passes_in(&text).context("flang's intermediate code lists no passes")?;
    let mut module = Module::parse(code).context("cannot read flang's intermediate code")?;
    let found = Vec::from_iter(OF_REJECTED_CODE.iter().map(|mend| mend(&mut module)));
    if !found.contains(&true) {
        return Ok(false);
    }
    fs::write(&file, module.to_string())?;
    let tool = fs::canonicalize(&job[0])?.with_file_name(TOOL);
    let words: [OsString; _] = [
        tool.clone().into(),
        format!("--pass-pipeline={passes})").into(),
        "--mlir-print-op-generic".into(),
        "--mlir-print-debuginfo".into(),
        joined("-o=", output),
        file.into(),
    ];
    // Another fault may remain, which flang has described better.
    let (outcome, _) = plan
        .run_quietly(&words.into())
        .with_context(|| format!("cannot run {}", tool.display()))?;
    Ok(outcome.is_ok())
}

/// The module, and the list without its last pass, which only flang has, and its last bracket.
fn passes_in(text: &str) -> Option<(&str, &str)> {
    let (code, notes) = text.rsplit_once("{-#")?;
    let (_, list) = notes.split_once("pipeline: \"")?;
    Some((code, list.split_once(", unknown<")?.0))
}

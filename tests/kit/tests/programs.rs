//! Runs every variant of the programs under `tests/programs`. See `docs/internals/testing.md`.

use std::env;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use omptarget_testkit::{Variant, checkout, variants_under};

fn trial(variant: Variant) -> Trial {
    let name = variant.name.clone();
    match variant.missing() {
        Some(tool) => Trial::test(name, move || {
            Err(format!("needs {tool}: run `packaging/scripts/setup test`").into())
        })
        .with_ignored_flag(env::var_os("CI").is_none()),
        None => Trial::test(name, move || Ok(variant.check()?)),
    }
}

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    let mut variants = variants_under(&checkout().join("tests/programs"))
        .unwrap_or_else(|error| panic!("{error}"));
    // Unlike libtest's filter, this one takes several parts that must all match: `device/+:19:O0`.
    if !arguments.exact
        && let Some(filter) = arguments.filter.take()
    {
        variants.retain(|variant| filter.split('+').all(|part| variant.name.contains(part)));
    }
    libtest_mimic::run(&arguments, variants.into_iter().map(trial).collect()).exit_code()
}

//! Runs each script under `tests/builds` for each of its targets. See `docs/internals/testing.md`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use omptarget_testkit::{Item, build_dir, checkout, clean_command, execute, tempdir, tree};

fn trial(script: PathBuf, target: String) -> Trial {
    let name = format!("{}:{target}", script.file_stem().unwrap().display());
    Trial::test(name, move || {
        let bin = tree().path(Item::Command).with_file_name("");
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited)))?;
        let dir = tempdir()?;
        let mut bash = clean_command("bash");
        bash.arg(script).current_dir(&dir).env("PATH", path);
        bash.env("TARGET", target).env_remove("MAKEFLAGS");
        let outcome = execute(bash.env("CUDA_HOME", build_dir().join("cuda")));
        outcome.succeeded().then_some(()).ok_or(outcome.into())
    })
}

fn targets(script: &Path) -> Vec<String> {
    let text = fs::read_to_string(script).unwrap();
    let mut lines = text.lines();
    let list = lines.find_map(|line| line.strip_prefix("# TARGETS:"));
    let list = list.unwrap_or_else(|| panic!("{} names no TARGETS", script.display()));
    list.split_whitespace().map(String::from).collect()
}

fn main() -> ExitCode {
    let entries = fs::read_dir(checkout().join("tests/builds")).unwrap();
    let mut scripts: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "sh"));
    scripts.sort();
    let trials = scripts.iter().flat_map(|script| {
        let targets = targets(script).into_iter();
        targets.map(|target| trial(script.clone(), target))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

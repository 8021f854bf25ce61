//! An instrumented AMDGPU image leaves a profile that LLVM's tools accept.

use std::fs;
use std::path::Path;

use omptarget_testkit::{Build, Outcome, Target, clean_command, execute, tempdir};

fn program(target: Target, flags: &[&str]) -> Build {
    let flags = flags.iter().flat_map(|flag| ["-Xarch_device", flag]);
    Build::new("tests/kit/tests/fixtures/branches.c")
        .target(target)
        .flags(flags)
}

/// Merges the raw profiles in `directory` into `merged`, and shows the counts of `classify`.
fn counts(directory: &Path, merged: &Path) -> Outcome {
    let raw = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    execute(
        clean_command("llvm-profdata-22")
            .args(["merge", "-o"])
            .arg(merged)
            .args(raw),
    )
    .assert_success();
    execute(
        clean_command("llvm-profdata-22")
            .args(["show", "--counts", "--function=classify"])
            .arg(merged),
    )
}

#[test]
fn counts_are_exact_add_up_over_devices_and_restart_with_each_run() {
    let scratch = tempdir().unwrap();
    let (runs, merged) = (
        scratch.path().join("my runs"),
        scratch.path().join("merged"),
    );
    let mut binary = program(
        Target::GFX90A,
        &["-fprofile-instr-generate", "-fprofile-update=atomic"],
    )
    .binary();
    for (devices, calls, taken) in [("gfx90a,gfx90a", 200, 50), ("gfx90a", 100, 25)] {
        binary.target = Target::new(devices);
        binary
            .run()
            .env("LLVM_PROFILE_FILE", runs.join("run.profraw"))
            .finish()
            .assert_success();
        assert!(runs.join("amdgcn-amd-amdhsa.run.profraw").exists());
        counts(&runs, &merged).assert_stdout(&format!(
            r"Function count: {calls}\n *Block counts: \[{taken}\]"
        ));
    }
}

#[test]
fn runs_accumulate_into_a_profile_that_the_compiler_uses() {
    let scratch = tempdir().unwrap();
    let (runs, merged) = (scratch.path().join("runs"), scratch.path().join("merged"));
    let binary = program(
        Target::GFX90A,
        &["-fprofile-generate", "-fprofile-update=atomic"],
    )
    .binary();
    for _ in 0..2 {
        binary
            .run()
            .env("LLVM_PROFILE_FILE", runs.join("%m.profraw"))
            .finish()
            .assert_success();
    }
    counts(&runs, &merged).assert_stdout(r"Block counts: \[(200, 50|50, 150|150, 50)");

    let mut clang = omptarget_testkit::omptarget();
    clang.args(
        "cc -O2 -Werror --offload-arch=gfx90a --offload-device-only -S -emit-llvm -o -".split(' '),
    );
    clang.arg(omptarget_testkit::checkout().join("tests/kit/tests/fixtures/branches.c"));
    clang
        .arg("-Xarch_device")
        .arg(format!("-fprofile-use={}", merged.display()));
    execute(&mut clang)
        .assert_success()
        .assert_stdout(r#""branch_weights", i32 50, i32 150"#);
}

#[test]
fn a_profile_that_cannot_be_written_is_a_warning() {
    let binary = program(
        Target::GFX90A,
        &["-fprofile-instr-generate", "-fprofile-update=atomic"],
    )
    .binary();
    let outcome = binary
        .run()
        .env("LLVM_PROFILE_FILE", "/dev/null/run.profraw")
        .finish();
    outcome
        .assert_success()
        .assert_stderr("cannot write the device profile /dev/null/amdgcn");
}

//! Whole programs, where a directive cannot say what is expected.

use omptarget_testkit::{Build, Target, build_dir, build_with_llvm_19s_runtime, checkout};

#[test]
fn the_example_passes_on_the_host_and_gives_the_documented_report() {
    let example = || Build::new("examples/mapping_bug.c").flags(["-O2"]);
    example().binary().run().finish().assert_success();
    let outcome = example().target(Target::SM_90).binary().run().finish();
    assert!(!outcome.status.unwrap().success(), "{outcome}");
    let manual = std::fs::read_to_string(checkout().join("docs/manual/debug.md")).unwrap();
    for text in [
        "invalid read of 8 bytes",
        "0 bytes past the end of 'signal[0:N]' (8000 bytes)",
        "mapping_bug.c:19 in the kernel",
    ] {
        assert!(
            outcome.stderr.contains(text) && manual.contains(text),
            "{text}\n{outcome}"
        );
    }
}

#[test]
fn host_memory_is_open_to_a_program_that_requires_it_unless_the_user_decides() {
    const VARIABLE: &str = "OMPTARGET_SIM_UNIFIED_MEMORY";
    let build = |name| {
        Build::new(format!("tests/programs/simulator/{name}.c"))
            .target(Target::SM_90)
            .binary()
    };
    let (requiring, mistaken) = (build("unified_memory"), build("unmapped_pointer"));
    requiring.run().finish().assert_success();
    let refused = requiring.run().env(VARIABLE, "0").finish();
    refused.assert_fails_with("requires unified_shared_memory, but this device cannot");
    mistaken
        .run()
        .finish()
        .assert_fails_with("host memory that is not mapped");
    mistaken.run().env(VARIABLE, "1").finish().assert_success();
}

/// Nothing of ours but the simulator takes part. The failures are those that the manual explains.
#[test]
fn llvms_own_device_runtime_and_host_library_run() {
    let directory = tempfile::tempdir().unwrap();
    let cuda = format!("--cuda-path={}", build_dir().join("cuda").display());
    let binary = build_with_llvm_19s_runtime(
        "tests/programs/simulator/constructs.c",
        Target::SM_90,
        &["-foffload-lto", "-gline-tables-only", &cuda],
        directory.path().join("constructs"),
    );
    let run = || binary.run().upstream().env("OMPTARGET_SIM_STRICT", "1");
    run()
        .args(["loops", "reductions", "generic", "nested"])
        .finish()
        .assert_success();

    let outcome = run().arg("nested_barrier").finish();
    assert!(
        outcome.stderr.contains("barrier 7 for 1 threads"),
        "{outcome}"
    );
    let races = (1..6).any(|seed| {
        run()
            .arg("dynamic")
            .seed(seed)
            .finish()
            .stderr
            .contains("threads wait at barrier 8")
    });
    assert!(races);
}

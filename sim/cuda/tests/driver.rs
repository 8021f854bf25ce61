//! The staged driver, called from C through NVIDIA's header.

use omptarget_layout::Item;
use omptarget_testkit::{Build, Outcome, build_dir, clean_command, execute, tree};
use std::path::PathBuf;
use std::sync::LazyLock;

static CONTRACTS: LazyLock<PathBuf> = LazyLock::new(|| build("contracts"));
static MISTAKES: LazyLock<PathBuf> = LazyLock::new(|| build("mistakes"));

fn build(name: &str) -> PathBuf {
    let flags = [
        format!("-I{}", build_dir().join("cuda/include").display()),
        format!("-L{}", tree().path(Item::SimulatorDir).display()),
        "-lcuda".to_owned(),
    ];
    Build::new(format!("sim/cuda/tests/driver/{name}.c"))
        .flags(flags)
        .binary()
        .path
}

/// Each setting is the end of a variable's name, and its value.
fn run(program: &PathBuf, scenario: &str, settings: &[(&str, &str)]) -> Outcome {
    let mut command = clean_command(program);
    command
        .arg(scenario)
        .env("LD_LIBRARY_PATH", tree().path(Item::SimulatorDir))
        .env("OMPTARGET_SIM", "sm_90,sm_90");
    execute(
        command.envs(
            settings
                .iter()
                .map(|(name, value)| (format!("OMPTARGET_SIM{name}"), value)),
        ),
    )
}

#[test]
fn the_contracts_hold_under_every_schedule() {
    let lines = include_str!("driver/contracts.c").lines();
    let scenarios: Vec<_> = lines
        .filter_map(|line| line.strip_prefix("SCENARIO(")?.strip_suffix(") {"))
        .collect();
    assert!(scenarios.len() > 10);
    for scenario in scenarios {
        for schedule in [
            ("_SCHEDULE", "deferred"),
            ("_SCHEDULE", " EAGER "),
            ("_SEED", "1"),
            ("_SEED", "0x2"),
        ] {
            run(&CONTRACTS, scenario, &[schedule, ("_STRICT", "ON")]).assert_success();
        }
    }
}

#[test]
fn the_schedule_decides_when_work_runs() {
    run(&MISTAKES, "work_waits_for_a_wait", &[]).assert_success();
    run(&MISTAKES, "work_runs_at_once", &[("_SCHEDULE", "eager")]).assert_success();
    run(&MISTAKES, "callbacks_after_a_fault", &[]).assert_success();
}

#[test]
fn broken_contracts_are_warnings_and_fatal_when_strict() {
    for (scenario, warning) in [
        ("source_changed", "the host changed the source of a copy"),
        ("copies_race", "copies or fills in two streams"),
        (
            "kernel_overtakes_plain_copy",
            "kernel add races with a copy",
        ),
        ("copy_overtakes_kernel", "kernel add races with a copy"),
        (
            "wait_before_record",
            "a wait for an event that was never recorded",
        ),
        (
            "leaks",
            "the context of device 0 ends with 1 allocations, 2 streams, 1 events and 1 modules",
        ),
    ] {
        let outcome = run(&MISTAKES, scenario, &[]);
        outcome.assert_success();
        assert!(
            outcome.stderr.contains(&format!("warning: {warning}")),
            "{outcome}"
        );
        assert_eq!(
            run(&MISTAKES, scenario, &[("_STRICT", "1")])
                .status
                .unwrap()
                .code(),
            Some(1)
        );
    }
    let outcome = run(&MISTAKES, "freed_while_queued", &[]);
    outcome.assert_success();
    assert!(
        outcome.stderr.contains("which was unmapped or freed"),
        "{outcome}"
    );
}

#[test]
fn a_chosen_call_fails_and_all_are_counted() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("the stäts.json");
    for failure in ["cuMemAlloc:2", "cuMemAlloc_v2:2", "14"] {
        run(
            &MISTAKES,
            "second_allocation_fails",
            &[("_FAIL", failure), ("_STATS", file.to_str().unwrap())],
        )
        .assert_success();
        let statistics: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        assert_eq!(statistics["calls"]["cuMemAlloc"], 3);
    }
}

#[test]
fn an_older_driver_lacks_newer_functions() {
    run(&MISTAKES, "old_driver", &[("_CUDA_VERSION", "12.0")]).assert_success();
}

#[test]
fn bad_settings_are_named_and_give_no_device() {
    for (name, value) in [
        ("", "sm_35"),
        ("_SEED", "-1"),
        ("_SCHEDULE", "lazy"),
        ("_FAIL", "cuInit:0"),
        ("_MEMORY", "lots"),
        ("_CUDA_VERSION", "99"),
    ] {
        let outcome = run(&MISTAKES, "print_start_up_code", &[(name, value)]);
        assert!(
            outcome.stdout == "1"
                && outcome.stderr.contains(&format!("OMPTARGET_SIM{name} "))
                && outcome.stderr.contains(value),
            "{outcome}"
        );
    }
    for devices in ["", "gfx90a"] {
        let outcome = run(&MISTAKES, "print_start_up_code", &[("", devices)]);
        assert_eq!(
            (outcome.stdout.as_str(), outcome.stderr.as_str()),
            ("100", "")
        );
    }
}

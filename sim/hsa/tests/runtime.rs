//! The staged runtime, called by C programs that were linked against ROCr itself.

use std::path::PathBuf;
use std::sync::LazyLock;

use omptarget_testkit::{Build, Item, Outcome, checkout, clean_command, execute, tree};

static CONTRACTS: LazyLock<PathBuf> = LazyLock::new(|| build("contracts"));
static MISTAKES: LazyLock<PathBuf> = LazyLock::new(|| build("mistakes"));

static KERNELS: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("hsa-kernels.co");
    let mut clang = clean_command("clang-22");
    clang.args([
        "--target=amdgcn-amd-amdhsa",
        "-mcpu=gfx90a",
        "-mcode-object-version=5",
        "-nogpulib",
        "-O2",
    ]);
    execute(
        clang
            .arg(checkout().join("sim/hsa/tests/runtime/kernels.cl"))
            .arg("-o")
            .arg(&path),
    )
    .assert_success();
    path
});

fn build(name: &str) -> PathBuf {
    let build = Build::new(format!("sim/hsa/tests/runtime/{name}.c"));
    build.flags(["-rdynamic", "-lhsa-runtime64"]).binary().path
}

fn run(program: &PathBuf, scenario: &str, settings: &[(&str, &str)]) -> Outcome {
    let mut command = clean_command(program);
    command
        .arg(&*KERNELS)
        .arg(scenario)
        .env("LD_LIBRARY_PATH", tree().path(Item::SimulatorDir))
        .env("OMPTARGET_SIM", "gfx90a,gfx1100")
        .env_remove("HSA_XNACK");
    execute(command.envs(settings.iter().copied()))
}

const STRICT: (&str, &str) = ("OMPTARGET_SIM_STRICT", "ON");
const EAGER: (&str, &str) = ("OMPTARGET_SIM_SCHEDULE", "eager");
const SEEDED: (&str, &str) = ("OMPTARGET_SIM_SEED", "1");

#[test]
fn the_contracts_hold_under_every_schedule() {
    let lines = include_str!("runtime/contracts.c").lines();
    let scenarios: Vec<_> = lines
        .filter_map(|line| line.strip_prefix("SCENARIO(")?.strip_suffix(") {"))
        .collect();
    assert!(scenarios.len() > 8);
    for scenario in scenarios {
        for schedule in [STRICT, EAGER, SEEDED] {
            let outcome = run(&CONTRACTS, scenario, &[schedule, STRICT]);
            assert!(
                !outcome
                    .assert_success()
                    .stderr
                    .contains("no version information"),
                "{outcome}"
            );
        }
    }
}

#[test]
fn the_schedules_use_the_freedom_that_hsa_leaves() {
    run(&MISTAKES, "unordered_work_is_overtaken", &[]).assert_success();
    run(&MISTAKES, "some_wait_returns_early", &[SEEDED]).assert_success();
    run(&MISTAKES, "profiling_enabled_too_late", &[]).assert_success();
    run(&MISTAKES, "no_doorbell", &[]).assert_stdout("^1$");
    run(&MISTAKES, "no_doorbell", &[EAGER]).assert_stdout("^0$");
}

#[test]
fn broken_contracts_are_warnings_and_fatal_when_strict() {
    for (scenario, warning) in [
        ("arguments_reused", "the arguments of kernel add changed"),
        (
            "wrong_hidden_argument",
            "hidden_block_count_y of kernel add is 0, but its packet implies 1",
        ),
        ("signal_reused", "a signal is reset while"),
        (
            "doorbell_gets_next_index",
            "a doorbell is rung with the number 1, which no packet",
        ),
        (
            "doorbell_goes_back",
            "a doorbell is rung with the number 0, which is below",
        ),
        ("no_release", "the host may read stale data"),
        ("no_acquire", "kernel add may read stale data"),
        (
            "busy_queue_destroyed",
            "a queue is destroyed with 1 unfinished",
        ),
    ] {
        run(&MISTAKES, scenario, &[])
            .assert_success()
            .assert_stderr(&format!("warning: {warning}"));
        assert_eq!(run(&MISTAKES, scenario, &[STRICT]).code(), Some(1));
    }
}

#[test]
fn bad_packets_reach_the_queues_callback_with_a_report() {
    for (scenario, report) in [
        ("zeroed_header", "packet 0: type 0 is neither"),
        (
            "grid_counted_in_groups",
            r"\[1, 1, 1\] work-items in workgroups of \[64, 1, 1\]",
        ),
        ("arguments_in_the_wrong_pool", "must be in a kernarg pool"),
        (
            "lds_overrun",
            "read of 4 bytes at 0x100 is outside the 256 bytes of shared memory",
        ),
    ] {
        run(&MISTAKES, scenario, &[])
            .assert_success()
            .assert_stderr(report);
    }
    run(&MISTAKES, "kernel_without_access", &[])
        .assert_fails_with("to which GPU 0 was given no access");
}

#[test]
fn profiles_differ_as_machines_do() {
    run(&MISTAKES, "kernel_uses_plain_memory", &[])
        .assert_fails_with("host memory that is not mapped");
    run(
        &MISTAKES,
        "kernel_uses_plain_memory",
        &[("HSA_XNACK", " 1")],
    )
    .assert_success();
    run(&MISTAKES, "memory_properties", &[]).assert_stdout("^0$");
    run(
        &MISTAKES,
        "memory_properties",
        &[("OMPTARGET_SIM_APU", "Yes")],
    )
    .assert_stdout("^2$");
    run(
        &MISTAKES,
        "memory_properties",
        &[("OMPTARGET_SIM_ROCM_VERSION", "5.7")],
    )
    .assert_stdout("^unknown$");
}

#[test]
fn bad_settings_are_named() {
    for (name, value) in [
        ("OMPTARGET_SIM", "gfx90a:xnack+"),
        ("OMPTARGET_SIM_APU", "maybe"),
        ("OMPTARGET_SIM_ROCM_VERSION", "99"),
    ] {
        run(&MISTAKES, "memory_properties", &[(name, value)])
            .assert_fails_with(&format!("{name} (is|names)"));
    }
}

//! Installing, packaging and the Makefile's other promises to users.

mod packages;
mod tree;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use omptarget_testkit::{
    Outcome, Target, build_dir, checkout, clean_command, execute, execute_within, make, tempdir,
};

const SOLVED: &str = "within 1e-7 of the exact solution$";
const BUILD_TIME: Duration = Duration::from_secs(2400);

fn heat() -> PathBuf {
    checkout().join("examples/heat.c")
}

/// Runs one `make` at a time, since they share cargo's outputs.
fn run_make(target: &str, variables: &[(&str, &dyn AsRef<OsStr>)]) -> Outcome {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let mut command = make();
    command.arg(target).args(
        variables
            .iter()
            .map(|(name, value)| format!("{name}={}", value.as_ref().display())),
    );
    execute_within(&mut command, BUILD_TIME)
}

fn succeed(command: &mut Command) -> String {
    execute(command).assert_success().stdout.clone()
}

fn files_under(dir: &Path) -> Vec<String> {
    succeed(
        Command::new("find")
            .arg(dir)
            .args(["!", "-type", "d", "-printf", "%P\n"]),
    )
    .lines()
    .map(String::from)
    .collect()
}

/// Builds and runs the solver with the command that `omptarget` makes, away from the checkout.
fn solve(omptarget: impl Fn() -> Command, target: &Target) {
    let dir = tempdir().unwrap();
    fs::copy(heat(), dir.path().join("heat.c")).unwrap();
    succeed(
        omptarget()
            .args(["cc", "-O2", "heat.c"])
            .args(target.flags())
            .current_dir(&dir),
    );
    let mut run = clean_command(dir.path().join("a.out"));
    if let [gpu] = target.gpus()[..] {
        run = omptarget();
        run.args(["run", "--sim", gpu, "./a.out"]);
    }
    execute(run.arg("8").current_dir(&dir))
        .assert_success()
        .assert_stdout(SOLVED);
}

/// Asserts that `program` gets its libomptarget from under `prefix`, and solves the problem.
fn solves_on(prefix: &Path, program: &Path) {
    let outcome = execute(clean_command(program).arg("8").env("LD_DEBUG", "libs"));
    outcome.assert_success().assert_stdout(SOLVED);
    let from_prefix = format!("calling init: {}", prefix.display());
    assert!(
        outcome
            .stderr
            .lines()
            .any(|line| line.contains(&from_prefix) && line.contains("libomptarget.so")),
        "{outcome}"
    );
}

#[test]
fn the_demo_solves_its_problem_on_each_device() {
    let outcome = run_make("demo", &[]);
    outcome
        .assert_success()
        .assert_stdout(&format!("^256 x 256 plate on device 0 .*{SOLVED}"));
    if outcome
        .stdout
        .contains(&format!("device 0 ({}-0)", std::env::consts::ARCH))
    {
        outcome.assert_stdout(&format!(
            r"--sim sm_90 .*\n32 x 32 plate on device 0 .*{SOLVED}"
        ));
    }
}

#[test]
fn the_gpu_bundle_runs_on_the_simulator() {
    run_make("gpu-bundle", &[("ONLY", &"basics/")]).assert_success();
    let dir = tempdir().unwrap();
    let bundle = dir.path().join("the bundle");
    succeed(
        Command::new("cp")
            .arg("-R")
            .arg(build_dir().join("gpu-bundle"))
            .arg(&bundle),
    );
    let run = |gpu| {
        let mut run = clean_command(bundle.join("run"));
        execute(
            run.args(["--sim", gpu])
                .env("CUDA_HOME", build_dir().join("cuda")),
        )
    };

    let outcome = run("sm_90");
    outcome
        .assert_success()
        .assert_stdout(r"^the same with --run-ahead, us +right +right")
        .assert_stdout(r"^row_sums_32, us .* \d+ teams of \d+ threads$")
        .assert_stdout("^built here with no flags: cubin for sm_90, right$")
        .assert_stdout(r"^tests: [1-9]\d* passed, 0 failed");
    assert_eq!(
        outcome
            .stdout
            .lines()
            .filter(|line| line.matches("right").count() == 3)
            .count(),
        25,
        "{outcome}"
    );
    run("gfx90a")
        .assert_success()
        .assert_stdout(r"^dot, GB/s +right")
        .assert_stdout(r"^tests: [1-9]\d* passed, 0 failed");

    fs::write(
        bundle.join("programs/basics/saxpy.c"),
        "// TARGETS: sm_90\n// STDOUT: something else\n",
    )
    .unwrap();
    run("sm_90").assert_fails_with("FAILED sm_90/basics/saxpy.c");
}

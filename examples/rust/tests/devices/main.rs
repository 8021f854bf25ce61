//! Runs each check on each kind of device, in a process of its own.

mod launches;
mod memory;
mod sharing;

use std::env::{self, consts::ARCH};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use libomptarget_rs::{Device, Error, Result};
use libtest_mimic::{Arguments, Trial};
use omptarget_testkit::{Item, clean_command, execute, omptarget, tree, wrapper};

const CHECK: &str = "API_CHECK";

/// Two devices each. `installed` means on `libomptarget.so`, and the others on the linked-in runtime.
const SETUPS: [&str; 6] = [
    "host",
    "sm_90",
    "gfx90a",
    "host-installed",
    "sm_90-installed",
    "gfx90a-seeded",
];

struct Check {
    name: &'static str,
    run: fn() -> Result<()>,
    /// It runs in the set-ups whose names start with one of these.
    setups: &'static [&'static str],
    prints: &'static str,
}

const ALL: &[&str] = &[""];
const GPUS: &[&str] = &["sm_90", "gfx90a"];

macro_rules! checks {
    ($($run:path: $setups:expr $(, prints $prints:literal)?;)*) => {
        [$(Check { name: stringify!($run), run: $run, setups: $setups, prints: concat!($($prints)?) }),*]
    };
}

const CHECKS: &[Check] = &checks! {
    memory::every_kind_copies_to_every_other: ALL;
    memory::misuse_is_an_error: ALL;
    memory::scopes_copy_as_asked: ALL;
    memory::a_map_that_outlives_another_leaves_no_stale_data: ALL;
    memory::panics_and_forgetting_leave_nothing_in_flight: ALL;
    launches::arguments_arrive: ALL;
    launches::wrong_signatures_show_both_sides: ALL;
    launches::streams_keep_program_order: ALL;
    launches::threads_share_memory_and_kernels: ALL;
    launches::globals_wait_for_kernels: ALL;
    launches::kernels_print: ALL, prints "^hello 42$";
    launches::shapes_are_checked: GPUS;
    launches::a_trap_is_an_error: GPUS;
    sharing::a_library_loaded_later_finds_the_map: ALL;
    sharing::a_library_linked_against_upstream_finds_the_map: &["host"];
    sharing::a_library_loaded_first_finds_the_map: ALL;
    sharing::c_cannot_suppress_or_delete_a_map: ALL;
    sharing::every_export_is_served: &["host"];
    sharing::upstreams_library_is_refused: &["host"];
    sharing::cuda_handles_go_out_and_in: &["sm_90"];
};

fn device() -> Result<Device> {
    let device = Device::default_device()?;
    assert!(
        device
            .architecture()
            .starts_with(&env::var("API_ARCHITECTURE").unwrap())
    );
    Ok(device)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, message: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(message), "{error}");
    error
}

fn command(setup: &str) -> Command {
    let (architecture, variant) = setup.split_once('-').unwrap_or((setup, ""));
    let program: Vec<_> = (wrapper().into_iter().map(PathBuf::from))
        .chain(env::current_exe())
        .collect();
    let mut command = clean_command(&program[0]);
    if variant == "installed" {
        command = omptarget();
        command.args(["run", "--"]).arg(&program[0]);
    } else if variant == "seeded" {
        command.env("OMPTARGET_SIM_SEED", "7");
    }
    command.args(&program[1..]);
    if architecture != "host" {
        command
            .env("OMPTARGET_SIM", [architecture; 2].join(","))
            .env("OMPTARGET_SIM_STRICT", "1");
        command.env("LD_LIBRARY_PATH", tree().path(Item::SimulatorDir));
    }
    command.env("API_ARCHITECTURE", architecture.replace("host", ARCH));
    command.env("OMP_TARGET_OFFLOAD", "mandatory");
    command
}

fn main() -> ExitCode {
    if let Ok(name) = env::var(CHECK) {
        (CHECKS.iter().find(|check| check.name == name).unwrap().run)().unwrap();
        return ExitCode::SUCCESS;
    }
    let trials = CHECKS.iter().flat_map(|check| {
        let setups = SETUPS
            .into_iter()
            .filter(|setup| check.setups.iter().any(|start| setup.starts_with(start)));
        setups.map(move |setup| {
            Trial::test(format!("{}:{setup}", check.name), move || {
                execute(command(setup).env(CHECK, check.name))
                    .assert_success()
                    .assert_stdout(check.prints);
                Ok(())
            })
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

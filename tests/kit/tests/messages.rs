//! What the library says about mistakes, bad settings and images that it cannot use.

use std::fs;

use omptarget_testkit::{
    Binary, Build, Item, Target, clean_command, execute, omptarget, tempdir, tree,
};

const SOURCE: &str = "tests/kit/tests/inputs/mistakes.c";

fn program(target: Target) -> Binary {
    Build::new(SOURCE)
        .target(target)
        .flags(["-g", "-fopenmp-version=52"])
        .binary()
}

#[test]
fn mapping_errors_name_the_place_the_device_and_the_variable() {
    let place = r"omptarget error: .*mistakes.c:\d+:1: device 0 \((x86_64|aarch64)\): ";
    for (mistake, message) in [
        (
            "extend",
            r"cannot map 'grid\[4:8\]' \(32 bytes at 0x.*outside the mapped 'grid\[0:8\]'",
        ),
        (
            "update",
            r"'grid\[32:8\]' \(32 bytes at 0x\w+\) has the 'present' modifier",
        ),
        ("negative", r"cannot map 'grid\[32:length\]'.*negative"),
        ("null", r"cannot map 'nothing\[0:8\]'.*null"),
    ] {
        let outcome = program(Target::HOST).run().arg(mistake).finish();
        outcome
            .assert_fails_with(&format!("{place}{message}"))
            .assert_stdout("printed before");
    }
    let without_names = Build::new(SOURCE)
        .flags(["-g0", "-fopenmp-version=52"])
        .binary();
    without_names
        .run()
        .arg("extend")
        .finish()
        .assert_fails_with("build with -g for names");
}

#[test]
fn routines_say_why_they_fail() {
    let run = |mistake| program(Target::HOST).run().arg(mistake).finish();
    run("invalid").assert_fails_with("omp_target_alloc: the device number is -2");
    run("cuda").assert_fails_with("llvmLaunchKernel: CUDA-style kernel launches .* not supported");
    run("free")
        .assert_success()
        .assert_stderr("omp_target_free failed: .* already freed");
    run("replay")
        .assert_success()
        .assert_stderr("record and replay is not supported");
    run("dump").assert_success().assert_stdout(r"grid\[0:8\]");
}

#[test]
fn settings_take_what_people_type_and_name_what_is_wrong() {
    let run = |name, value| {
        program(Target::HOST)
            .run()
            .arg("none")
            .env(name, value)
            .finish()
    };
    assert_eq!(
        run("OMPTARGET_HOST_DEVICES", " 0x10 ")
            .assert_stdout("16 devices, ran on the device")
            .stderr,
        ""
    );
    run("OMP_TARGET_OFFLOAD", " Disabled ").assert_stdout("0 devices, ran on the host");
    run("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0").assert_stdout("ran on the device");
    run("OMPTARGET_HOST_DEVICES", "0").assert_fails_with("OMPTARGET_HOST_DEVICES is 0");
    for name in [
        "OMPTARGET_HOST_DEVICES",
        "OMPTARGET_CACHE_SIZE",
        "LIBOMPTARGET_INFO",
        "OMP_TEAM_LIMIT",
    ] {
        let outcome = run(name, "plenty");
        outcome
            .assert_stderr(&format!("ignoring {name}=\"plenty\": expected"))
            .assert_stdout("4 devices, ran on the device");
    }
}

#[test]
fn a_gpu_that_no_image_suits_is_never_passed_over_in_silence() {
    let binary = program(Target::new("sm_80")).path;
    let run = |policy| {
        execute(
            omptarget()
                .args(["run", "--sim", "sm_90", "--"])
                .arg(&binary)
                .arg("none")
                .env("OMP_TARGET_OFFLOAD", policy),
        )
    };
    let both_sides = r"(?s)holds images for sm_80.*cuda devices: sm_90";
    run("default")
        .assert_stdout("ran on the host")
        .assert_stderr("sm_90 GPU is unused.*holds images for sm_80 only.*--offload-arch=sm_90");
    run("mandatory").assert_fails_with(&format!("(?s)offloading is mandatory.*{both_sides}"));
}

#[test]
fn a_damaged_image_is_named() {
    let (directory, mut bytes) = (
        tempdir().unwrap(),
        fs::read(program(Target::HOST).path).unwrap(),
    );
    let image = 1 + bytes[1..]
        .windows(8)
        .position(|start| start == b"\x7fELF\x02\x01\x01\0")
        .unwrap();
    let section_table_offset = image + 0x28;
    bytes[section_table_offset + 3] = 0x7f;
    let damaged = directory.path().join("damaged");
    fs::copy(program(Target::HOST).path, &damaged).unwrap();
    fs::write(&damaged, bytes).unwrap();
    let outcome = execute(
        omptarget()
            .args(["run", "--"])
            .arg(damaged)
            .arg("none")
            .env("OMP_TARGET_OFFLOAD", "mandatory"),
    );
    outcome.assert_fails_with("an unreadable one .*(truncated|damaged)");
}

#[test]
fn a_missing_plugin_is_named() {
    let directory = tempdir().unwrap();
    let library = directory.path().join("libomptarget.so.22.1");
    fs::copy(tree().path(Item::Library), &library).unwrap();
    let outcome = execute(
        clean_command(program(Target::HOST).path)
            .arg("none")
            .env("LD_PRELOAD", library),
    );
    outcome
        .assert_stdout("ran on the host")
        .assert_stderr("cannot load the host plugin: .*libomptarget_plugin_host.so");
}

#[test]
fn shared_memory_is_refused_by_a_device_without_it() {
    let build =
        Build::new("tests/programs/cases/shared_memory_keeps_presence.c").target(Target::SM_90);
    build
        .flags(["-Itests/programs"])
        .binary()
        .run()
        .env("OMPTARGET_SIM_UNIFIED_MEMORY", "0")
        .finish()
        .assert_fails_with("cannot reach ordinary host memory");
}

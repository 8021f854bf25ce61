//! The `omptarget` command, as users type it.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use omptarget_testkit::{
    Build, Compiler, Item, Outcome, Target, UPSTREAM_RUNTIME, build_dir, checkout, clean_command,
    execute, host_architecture, host_triple, omptarget, tempdir, tree,
};

const SAXPY: &str = "tests/programs/basics/saxpy.c";

fn fixture(name: &str) -> PathBuf {
    checkout().join("tests/kit/tests/fixtures").join(name)
}

fn command(words: &[&str]) -> Outcome {
    execute(omptarget().args(words))
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// A program that is linked against upstream's library by plain clang.
fn upstream_program(clang: &str, libraries: &Path, dir: &Path) -> PathBuf {
    let program = dir.join(clang);
    let mut compile = clean_command(clang);
    compile
        .args([
            "-fopenmp",
            &format!("-fopenmp-targets={}", host_triple()),
            "-idirafter",
        ])
        .arg(tree().path(Item::HeaderDir));
    compile.arg(format!(
        "-Wl,--disable-new-dtags,-rpath,{0},-L{0}",
        libraries.display()
    ));
    execute(
        compile
            .arg(fixture("loaded_libraries.c"))
            .arg("-o")
            .arg(&program),
    )
    .assert_success();
    program
}

#[test]
fn run_beats_an_rpath_and_leaves_upstream_and_llvm_out() {
    let dir = tempdir().unwrap();
    // Upstream 19's library, without the second libomp that is unpacked beside it.
    let old = dir.path().join("19");
    fs::create_dir(&old).unwrap();
    for name in [
        "libomptarget.so",
        "libomptarget.so.19.1",
        "libomptarget.devicertl.a",
    ] {
        symlink(
            build_dir()
                .join("upstream-19/usr/lib/llvm-19/lib")
                .join(name),
            old.join(name),
        )
        .unwrap();
    }
    for (clang, libraries) in [
        ("clang-22", "/usr/lib/llvm-22/lib".into()),
        ("clang-19", old),
    ] {
        let program = upstream_program(clang, &libraries, dir.path());
        execute(&mut clean_command(&program))
            .assert_success()
            .assert_stdout("libLLVM");

        // Through a shell, as job scripts start programs.
        let outcome = command(&["run", "--", "sh", "-c", "\"$0\"", text(&program)]);
        outcome
            .assert_success()
            .assert_stdout("^devices: 4$")
            .assert_stdout("prefix/lib/libomptarget.so$");
        assert!(
            !outcome.stdout.contains("libLLVM") && !outcome.stdout.contains("libomptarget.so."),
            "{outcome}"
        );
        assert_eq!(outcome.stderr, "");
    }
}

#[test]
fn run_puts_another_runtime_in_place_of_ours() {
    let dir = tempdir().unwrap();
    let spaced = dir.path().join("une bibliothèque");
    fs::create_dir(&spaced).unwrap();
    symlink(UPSTREAM_RUNTIME, spaced.join("peer.so")).unwrap();
    let program = Build::new(fixture("loaded_libraries.c")).binary();
    for runtime in [UPSTREAM_RUNTIME.into(), spaced.join("peer.so")] {
        let outcome = program.run().runtime(runtime).finish();
        outcome
            .assert_success()
            .assert_stdout("^devices: 4$")
            .assert_stdout("libLLVM");
        assert!(
            !outcome.stdout.contains("prefix/lib/libomptarget.so"),
            "{outcome}"
        );
    }
}

#[test]
fn run_ends_as_the_program_ends() {
    assert_eq!(command(&["run", "sh", "-c", "exit 42"]).code(), Some(42));
    assert_eq!(
        command(&["run", "--", "sh", "-c", "kill -TERM $$"])
            .status
            .unwrap()
            .signal(),
        Some(15)
    );
    assert_eq!(
        command(&["run", "printf", "%s|", "--sim", "a b", "$HOME"]).stdout,
        "--sim|a b|$HOME|"
    );
    let missing = command(&["run", "--", "./no such program"]);
    assert_eq!(
        missing
            .assert_stderr("cannot run ./no such program: No such file")
            .code(),
        Some(127)
    );
}

#[test]
fn run_takes_options_as_people_type_them() {
    let show = "echo $OMPTARGET_SIM $OMPTARGET_SIM_SEED";
    assert_eq!(
        command(&[
            "run",
            "--sim",
            " SM_90, sm_90",
            "--sim-seed=0x10",
            "sh",
            "-c",
            show
        ])
        .stdout,
        "sm_90,sm_90 16\n"
    );
}

#[test]
fn run_names_what_is_wrong_with_an_option() {
    for (words, message) in [
        (&["--sim", "h100"][..], "'h100'.*such as sm_90"),
        (
            &["--sim", "sm_90", "--sim-seed", "many"],
            "'many' for '--sim-seed",
        ),
        (&["--sim-stats", "stats.json"], "--sim <ARCH"),
        (
            &["--sim", "sm_90", "--sim-stats", "/no/such/stats.json"],
            "cannot write /no/such/stats.json",
        ),
        (
            &["--runtime", "/no/such.so"],
            "/no/such.so as a runtime: No such file",
        ),
        (
            &["--runtime", text(&checkout().join("LICENSE"))],
            "LICENSE as a runtime: it is not a 64-bit ELF",
        ),
    ] {
        command(&[&["run"], words, &["--", "true"]].concat()).assert_fails_with(message);
    }
}

#[test]
fn sim_stats_count_driver_calls() {
    let outcome = Build::new(SAXPY)
        .target(Target::SM_90)
        .binary()
        .run()
        .count_calls()
        .finish();
    assert_eq!(outcome.assert_success().calls["cuLaunchKernel"], 2);
}

#[test]
fn cc_defaults_to_the_gpus_present_or_else_the_host() {
    let own = tree().path(Item::Command);
    let flags = |before: &[&str], more: &[&str]| {
        command(&[before, &["cc", "--print-flags", "a.c"], more].concat()).stdout
    };
    assert!(
        flags(&["run", "--sim", "sm_90,sm_90", text(&own)], &[])
            .contains("\n--offload-arch=sm_90\n")
    );
    let without_gpus = execute(
        omptarget()
            .args(["cc", "--print-flags", "a.c"])
            .envs([("CUDA_VISIBLE_DEVICES", ""), ("ROCR_VISIBLE_DEVICES", "")]),
    );
    without_gpus.assert_stdout(&format!("^-fopenmp-targets={}", host_architecture()));
    assert!(!flags(&[], &["--offload-arch=gfx90a"]).contains(&host_architecture()));
    assert_eq!(flags(&[], &["-fno-openmp"]).trim(), "");
}

#[test]
fn cc_compiles_and_links_in_steps_without_warnings() {
    let dir = tempdir().unwrap();
    fs::copy(fixture("sine.c"), dir.path().join("né à b.c")).unwrap();
    for clang in ["clang-22", "clang-19"] {
        for step in [
            &["--offload-arch=sm_90", "-c", "né à b.c", "-o", "a.o"][..],
            &["a.o", "-lm", "-o", "a"],
        ] {
            let mut cc = omptarget();
            cc.args(["cc", "-Werror"])
                .args(step)
                .env("OMPTARGET_CLANG", clang);
            assert_eq!(execute(cc.current_dir(&dir)).assert_success().stderr, "");
        }
        command(&["run", "--sim", "sm_90", text(&dir.path().join("a"))]).assert_success();
    }
}

#[test]
fn cc_passes_on_the_compilers_answers() {
    command(&["cc", "-v"])
        .assert_success()
        .assert_stderr("clang version");
    command(&["c++", "--version"])
        .assert_success()
        .assert_stdout("clang version");
    command(&["fc", "--version"])
        .assert_success()
        .assert_stdout("flang version");
    command(&["cc", "no-such.c"]).assert_fails_with("no such file or directory: 'no-such.c'");
    for (compiler, message) in [
        ("no-such-clang", "cannot run no-such-clang"),
        ("gcc", "gcc is neither clang nor flang"),
    ] {
        execute(
            omptarget()
                .args(["cc", "a.c"])
                .env("OMPTARGET_CLANG", compiler),
        )
        .assert_fails_with(&format!("OMPTARGET_CLANG: {message}"));
    }
}

#[test]
fn ptx_is_embedded_when_there_is_no_toolkit() {
    for compiler in [22, 19].map(Compiler) {
        let program = Build::new(fixture("sine.c"))
            .target(Target::SM_90_PTX)
            .compiler(compiler)
            .flags(["-lm"])
            .binary();
        command(&["inspect", text(&program.path)]).assert_stdout("^Image 0: PTX for sm_90");
        program.run().finish().assert_success();
    }
}

#[test]
fn an_undefined_device_function_fails_the_link_even_with_no_toolkit() {
    let dir = tempdir().unwrap();
    let source = dir.path().join("undefined.c");
    fs::write(
        &source,
        "int getpid(void);\nint main(void) {\n#pragma omp target\ngetpid();\n}\n",
    )
    .unwrap();
    let mut cc = omptarget();
    cc.args(["cc", "--offload-arch=sm_90"])
        .arg(source)
        .env("CUDA_HOME", dir.path())
        .current_dir(&dir);
    execute(&mut cc).assert_fails_with("undefined reference in device code to getpid");
}

#[test]
fn info_lists_devices_and_says_why_others_are_missing() {
    let outcome = execute(
        omptarget()
            .arg("info")
            .env("CUDA_VISIBLE_DEVICES", "")
            .env("OMPTARGET_HOST_DEVICES", "2"),
    );
    outcome
        .assert_success()
        .assert_stdout("^cuda: no devices: .*(libcuda.so.1|NVIDIA|CUDA)")
        .assert_stdout("^host: 2 devices$");
    let own = tree().path(Item::Command);
    command(&["run", "--sim", "sm_90", text(&own), "info"])
        .assert_stdout(r"^cuda: 1 device\n.*\n.* sm_90 ");
}

#[test]
fn inspect_shows_images_kernels_and_fit() {
    let program = Build::new(SAXPY)
        .target(Target::new("sm_90,gfx90a,host"))
        .binary();
    let own = tree().path(Item::Command);
    command(&[
        "run",
        "--sim",
        "sm_90",
        text(&own),
        "inspect",
        text(&program.path),
    ])
    .assert_success()
    .assert_stdout("3 device images$")
    .assert_stdout(r"cubin for sm_90 .*\n  Suits this machine: yes, its sm_90$")
    .assert_stdout(r"AMDGPU code object for gfx90a .*\n  Suits this machine: no: .")
    .assert_stdout(r"host object for (x86_64|aarch64) .*\n  Suits this machine: yes")
    .assert_stdout(r"^  __omp_offloading_\w+_main_l\d+ +SPMD +\d+ ");
}

#[test]
fn inspect_names_what_is_wrong_with_a_file() {
    let dir = tempdir().unwrap();
    let cut = dir.path().join("cut");
    let bytes = fs::read(Build::new(SAXPY).binary().path).unwrap();
    fs::write(&cut, &bytes[..bytes.len() / 2]).unwrap();
    command(&["inspect", text(&cut)]).assert_fails_with("cut: .*(truncated|damaged)");
    command(&["inspect", "/no/such"]).assert_fails_with("cannot read /no/such: No such file");
    command(&["inspect", text(dir.path())]).assert_fails_with("not a regular file");
    command(&["inspect", "/bin/sh"])
        .assert_success()
        .assert_stdout("no device images");
}

#[test]
fn bash_completes_subcommands() {
    let script = r#"source "$0"; COMP_WORDS=(omptarget insp); COMP_CWORD=1; _omptarget omptarget insp omptarget; echo "${COMPREPLY[@]}""#;
    let outcome = execute(
        clean_command("bash")
            .args(["-c", script])
            .arg(tree().path(Item::BashCompletion)),
    );
    assert_eq!(outcome.stdout, "inspect\n");
}

//! Whole programs: the examples, a new crate that follows `docs/manual/rust.md`, and misuse.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use omptarget_testkit::{
    Item, Outcome, checkout, clean_command, execute, execute_within, omptarget, tempdir, tree,
};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

fn target_dir() -> &'static Path {
    Path::new(SCRATCH).parent().unwrap()
}

/// It shares our target directory and profile, so that dependencies are not built again.
fn cargo(directory: &Path, arguments: &str) -> Command {
    let mut cargo = clean_command(env!("CARGO"));
    cargo.current_dir(directory).args(arguments.split(' '));
    cargo
        .env("CARGO_TARGET_DIR", target_dir())
        .env("CARGO_PROFILE_DEV_DEBUG", "line-tables-only");
    cargo
}

fn build(cargo: &mut Command) -> Outcome {
    execute_within(cargo, std::time::Duration::from_secs(900))
}

fn simulate(gpu: &str, program: impl AsRef<Path>) -> Outcome {
    execute(
        omptarget()
            .args(["run", "--sim", gpu, "--"])
            .arg(program.as_ref()),
    )
}

fn assert_runs_everywhere(program: &Path, prints: &str) {
    execute(&mut clean_command(program))
        .assert_success()
        .assert_stdout(&format!(
            r"{prints} on device 0 \({}",
            std::env::consts::ARCH
        ));
    for gpu in ["sm_90", "gfx90a"] {
        simulate(gpu, program)
            .assert_success()
            .assert_stdout(&format!(r"{prints} on device 0 \({gpu}"));
    }
}

/// One test, since its builds replace each other's files.
#[test]
fn the_examples_run() {
    let example = |name| target_dir().join("debug/examples").join(name);
    build(&mut cargo(
        checkout(),
        "build --example saxpy --example stencil",
    ))
    .assert_success();
    assert_runs_everywhere(&example("saxpy"), "is right");
    assert_runs_everywhere(&example("stencil"), "are right");
    for options in [&[][..], &["--sim", "sm_90"], &["--sim", "gfx90a"]] {
        execute(
            omptarget()
                .arg("profile")
                .args(options)
                .arg("--")
                .arg(example("stencil")),
        )
        .assert_success()
        .assert_stderr(r" 8 .* diffuse ")
        .assert_stderr(r" 8 +65\.5 kB .* from ");
    }
    let saxpy = || clean_command(example("saxpy"));
    execute(
        saxpy()
            .env("OMPTARGET_DEVICE_BY_RANK", "on")
            .env("SLURM_LOCALID", "6"),
    )
    .assert_stdout("device 2");
    execute(saxpy().env("OMP_DEFAULT_DEVICE", "3")).assert_stdout("device 3");
    execute(saxpy().env("OMPTARGET_HOST_DEVICES", "0"))
        .assert_fails_with("OMPTARGET_HOST_DEVICES is 0");

    // cust links `lib64/libcuda.so` under this directory.
    let toolkit = Path::new(SCRATCH).join("cuda");
    fs::create_dir_all(&toolkit).unwrap();
    let _ = fs::remove_file(toolkit.join("lib64"));
    std::os::unix::fs::symlink(tree().path(Item::SimulatorDir), toolkit.join("lib64")).unwrap();
    let mut interop = cargo(
        checkout(),
        "build -p omptarget-examples --features cust,hip-sys",
    );
    interop
        .env("CUDA_LIBRARY_PATH", toolkit)
        .env("HIP_PATH", "/usr");
    interop.args("--example with_cust --example with_hip --bench launch --message-format json-render-diagnostics".split(' '));
    let built = build(&mut interop);
    built.assert_success();
    simulate("sm_90", example("with_cust"))
        .assert_success()
        .assert_stdout("^cust shares device 0");
    let executables = built.stdout.split(r#""executable":""#).skip(1);
    let bench = executables
        .filter_map(|rest| rest.split('"').next())
        .find(|path| path.contains("/launch-"));
    simulate("sm_90", bench.unwrap())
        .assert_success()
        .assert_stdout("no argument, cust");
}

/// A repository of the working tree. Its commit depends on nothing else, so cargo can reuse builds.
fn snapshot() -> PathBuf {
    let repository = Path::new(SCRATCH).join("snapshot");
    execute(
        Command::new("git")
            .args(["init", "-q", "--bare"])
            .arg(&repository),
    )
    .assert_success();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(checkout())
            .env("GIT_DIR", &repository)
            .env("GIT_WORK_TREE", checkout());
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [
                ("NAME", "test"),
                ("EMAIL", "test@invalid"),
                ("DATE", "@0 +0000"),
            ] {
                git.env(format!("GIT_{role}_{field}"), value);
            }
        }
        execute(git.args(arguments))
            .assert_success()
            .stdout
            .trim()
            .to_owned()
    };
    git(&["add", "--all"]);
    git(&[
        "update-ref",
        "HEAD",
        &git(&["commit-tree", "-m", "snapshot", &git(&["write-tree"])]),
    ]);
    repository
}

#[test]
fn a_new_crate_follows_the_docs_and_misuse_is_rejected() {
    let (url, outside) = (
        format!("file://{}", snapshot().display()),
        tempdir().unwrap(),
    );
    let directory = outside.path();
    execute(&mut cargo(
        directory,
        "init --vcs none --name first-program",
    ))
    .assert_success();
    fs::copy(checkout().join("Cargo.lock"), directory.join("Cargo.lock")).unwrap();
    let page = fs::read_to_string(checkout().join("docs/manual/rust.md")).unwrap();
    for command in page
        .lines()
        .filter_map(|line| line.strip_prefix("cargo add --git URL "))
    {
        build(
            cargo(directory, "add --git")
                .arg(&url)
                .args(command.split(' ')),
        )
        .assert_success();
    }
    for file in ["build.rs", "src/kernels.c", "src/main.rs"] {
        let block = page
            .split_once(&format!("`{file}`:"))
            .unwrap()
            .1
            .split("```")
            .nth(1)
            .unwrap();
        fs::write(directory.join(file), block.split_once('\n').unwrap().1).unwrap();
    }
    build(&mut cargo(directory, "build")).assert_success();
    assert_runs_everywhere(
        &target_dir().join("debug/first-program"),
        r"^\[11, 12, 13\]",
    );

    for file in fs::read_dir(checkout().join("examples/rust/tests/rejected")).unwrap() {
        let source = fs::read_to_string(file.unwrap().path()).unwrap();
        fs::write(directory.join("src/main.rs"), &source).unwrap();
        let expected: Vec<_> = (1..)
            .zip(source.lines())
            .filter_map(|(line, text)| Some((line, text.split_once("; // ")?.1)))
            .collect();
        let outcome = build(&mut cargo(directory, "build --message-format short"));
        let errors = outcome.stderr.lines().filter_map(|message| {
            let line = message
                .strip_prefix("src/main.rs:")?
                .split(':')
                .next()?
                .parse()
                .ok()?;
            Some((line, message.split_once("error[")?.1.split(']').next()?))
        });
        let mut errors: Vec<(i32, _)> = errors.collect();
        errors.sort();
        errors.dedup();
        assert_eq!(errors, expected, "{outcome}");
    }
}

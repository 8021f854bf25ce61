//! Installing, packaging and the Makefile's other promises to users.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use omptarget_layout::normalise_triple;
use omptarget_testkit::{
    Item, Outcome, Target, build_dir, checkout, clean_command, execute, execute_within, make,
    tempdir, tree,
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
fn a_lib64_tree_works_after_it_is_moved() {
    let dir = tempdir().unwrap();
    let staging = dir.path().join("staging area");
    run_make(
        "install",
        &[
            ("DESTDIR", &staging),
            ("PREFIX", &"/opt/omp"),
            ("LIBDIR_SUFFIX", &"64"),
        ],
    )
    .assert_success();
    let prefix = dir.path().join("moved à tree");
    fs::rename(staging.join("opt/omp"), &prefix).unwrap();
    assert_eq!(files_under(&staging), [""; 0]);
    assert!(!prefix.join("lib").exists());
    for triple in ["nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"] {
        assert!(
            prefix
                .join("lib64")
                .join(triple)
                .join("libompdevice.a")
                .exists()
        );
    }

    // With no file that names or links to the checkout, deleting it changes nothing.
    let mentions = execute(
        Command::new("grep")
            .arg("-rlF")
            .arg(checkout())
            .arg(&prefix),
    );
    assert_eq!((mentions.code(), mentions.stdout.as_str()), (Some(1), ""));
    assert!(files_under(&prefix).iter().all(|file| {
        prefix
            .join(file)
            .canonicalize()
            .unwrap()
            .starts_with(&prefix)
    }));

    for target in [Target::HOST, Target::SM_90] {
        solve(|| clean_command(prefix.join("bin/omptarget")), &target);
    }

    let program = dir.path().join("plain");
    let config = format!("--config={}/etc/omptarget.cfg", prefix.display());
    for clang in ["clang-22", "clang-19"] {
        succeed(
            clean_command(clang)
                .args([&config, "-fopenmp"])
                .args(Target::HOST.flags())
                .arg(heat())
                .arg("-o")
                .arg(&program),
        );
        solves_on(&prefix, &program);
    }

    let build = r#"eval "clang-22 -fopenmp-targets=x86_64-pc-linux-gnu \"\$0\" $(pkg-config --cflags --libs omptarget) -o \"\$1\"""#;
    let program = dir.path().join("pkg-config");
    succeed(
        clean_command("sh")
            .args(["-c", build])
            .arg(heat())
            .arg(&program)
            .env("PKG_CONFIG_PATH", prefix.join("lib64/pkgconfig")),
    );
    solves_on(&prefix, &program);

    let project = dir.path().join("cmake");
    for flags in Target::HOST
        .flags()
        .into_iter()
        .chain(Target::SM_90.flags())
    {
        let mut cmake = clean_command("cmake");
        cmake
            .arg("-S")
            .arg(checkout().join("tests/kit/tests/fixtures/cmake-project"))
            .arg("-B")
            .arg(&project);
        cmake.args([
            "-DCMAKE_C_COMPILER=clang-22",
            "-DCMAKE_BUILD_TYPE=Release",
            &format!("-DOMPTARGET_FLAGS={flags}"),
        ]);
        cmake.arg(format!("-DSOURCE={}", heat().display()));
        succeed(cmake.arg(format!(
            "-Domptarget_DIR={}/lib64/cmake/omptarget",
            prefix.display()
        )));
        succeed(clean_command("cmake").arg("--build").arg(&project));
        if flags.contains("sm_90") {
            let mut run = clean_command(prefix.join("bin/omptarget"));
            execute(
                run.args(["run", "--sim", "sm_90"])
                    .arg(project.join("heat"))
                    .arg("8"),
            )
            .assert_stdout(SOLVED);
        } else {
            solves_on(&prefix, &project.join("heat"));
        }
    }
}

#[test]
fn plugins_can_be_left_out_and_uninstall_takes_only_ours() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("lib")).unwrap();
    fs::write(dir.path().join("lib/libother.so"), "").unwrap();
    run_make(
        "install",
        &[("PREFIX", &dir.path()), ("PLUGINS", &"opencl")],
    )
    .assert_fails_with("PLUGINS names `opencl`");
    run_make("install", &[("PREFIX", &dir.path())]).assert_success();
    run_make("install", &[("PREFIX", &dir.path()), ("PLUGINS", &"host")]).assert_success();

    let omptarget = || clean_command(dir.path().join("bin/omptarget"));
    execute(omptarget().arg("info"))
        .assert_stdout("^cuda: no devices: the plugin .* is not installed$");
    execute(omptarget().args(["run", "--sim", "sm_90", "true"]))
        .assert_fails_with("cannot simulate sm_90");
    solve(omptarget, &Target::HOST);

    run_make("uninstall", &[("PREFIX", &dir.path())]).assert_success();
    assert_eq!(files_under(dir.path()), ["lib/libother.so"]);
    run_make("uninstall", &[("PREFIX", &dir.path())]).assert_fails_with("found no installation");
}

#[test]
fn plain_clang_finds_a_tree_in_its_own_prefix() {
    // An LLVM prefix of our own: clang finds its files from where its executable really is.
    let dir = tempdir().unwrap();
    let (llvm, system) = (dir.path(), Path::new("/usr/lib/llvm-22"));
    for part in ["bin", "lib"] {
        fs::create_dir(llvm.join(part)).unwrap();
    }
    for file in ["bin/clang", "bin/clang-linker-wrapper"] {
        fs::copy(system.join(file), llvm.join(file)).unwrap();
    }
    for file in [
        "bin/clang-nvlink-wrapper",
        "bin/llvm-offload-binary",
        "bin/ld.lld",
        "lib/clang",
        "lib/libomp.so",
        "lib/LLVMgold.so",
        "lib/libomptarget.so",
    ] {
        symlink(system.join(file), llvm.join(file)).unwrap();
    }

    let before = files_under(llvm);
    run_make("install", &[("LLVM_PREFIX", &llvm)])
        .assert_fails_with(r"OVERWRITE=yes.*\n.*/lib/libomptarget.so$");
    assert_eq!(files_under(llvm), before);
    run_make("install", &[("LLVM_PREFIX", &llvm), ("OVERWRITE", &"yes")]).assert_success();

    let program = llvm.join("heat");
    let compile = |flags: Vec<String>| {
        succeed(
            clean_command(llvm.join("bin/clang"))
                .args(["-O2", "-fopenmp"])
                .args(flags)
                .arg(heat())
                .arg("-o")
                .arg(&program),
        )
    };
    compile(Target::HOST.flags());
    solves_on(llvm, &program);
    compile(vec![
        "--offload-arch=sm_90".into(),
        "-gline-tables-only".into(),
        "-foffload-lto".into(),
        format!("--cuda-path={}/cuda", build_dir().display()),
    ]);
    execute(
        clean_command(llvm.join("bin/omptarget"))
            .args(["run", "--sim", "sm_90"])
            .arg(&program)
            .arg("8"),
    )
    .assert_stdout(SOLVED);
    compile(vec![
        "--offload-arch=gfx90a".into(),
        format!(
            "--rocm-device-lib-path={}/rocm/lib/amdgcn/bitcode",
            build_dir().display()
        ),
    ]);
}

#[test]
fn triples_are_spelt_as_the_driver_prints_them() {
    for (triple, arch) in [
        ("amdgcn", "gfx90a"),
        ("amdgcn-amd-amdhsa", "gfx90a"),
        ("nvptx64", "sm_90"),
        ("nvptx64-nvidia-cuda", "sm_90"),
    ] {
        let mut clang = clean_command("clang-22");
        clang.args([
            "-###",
            "-fopenmp",
            "-nogpulib",
            "-x",
            "c",
            "/dev/null",
            "-Xopenmp-target",
        ]);
        clang.args([
            format!("-march={arch}"),
            format!("-fopenmp-targets={triple}"),
        ]);
        execute(&mut clang).assert_stderr(&format!(r#""-triple" "{}""#, normalise_triple(triple)));
    }

    // The driver echoes an alias of a CPU as typed, and uses its own name after a change of width.
    let resized = |triple: &str, width| {
        succeed(clean_command("clang-22").args([
            "-target",
            triple.trim(),
            width,
            "-print-target-triple",
        ]))
    };
    for (triple, away, back) in [
        ("amd64-pc-linux-gnu", "-m32", "-m64"),
        ("x86_64-linux-gnu", "-m32", "-m64"),
        ("i686-pc-linux-gnu", "-m64", "-m32"),
    ] {
        assert_eq!(
            normalise_triple(triple),
            resized(&resized(triple, away), back).trim()
        );
    }
}

#[test]
fn the_tarball_and_the_deb_work_where_they_are_unpacked() {
    run_make("dist", &[]).assert_success();
    let (dist, version) = (build_dir().join("dist"), env!("CARGO_PKG_VERSION"));
    let dir = tempdir().unwrap();
    succeed(
        Command::new("tar")
            .arg("-xf")
            .arg(dist.join(format!("libomptarget-rs-{version}-x86_64.tar.gz")))
            .current_dir(&dir),
    );
    let root = dir.path().join("root");
    succeed(
        Command::new("dpkg-deb")
            .arg("-x")
            .arg(dist.join(format!("libomptarget-rs_{version}_amd64.deb")))
            .arg(&root),
    );

    for omptarget in [
        dir.path()
            .join(format!("libomptarget-rs-{version}/bin/omptarget")),
        root.join("usr/bin/omptarget"),
    ] {
        solve(|| clean_command(&omptarget), &Target::HOST);
        solve(|| clean_command(&omptarget), &Target::SM_90);
    }

    // Debian's LLVM 22, upstream's library included, is installed here: no package may own our paths.
    let owners = execute(
        Command::new("dpkg-query")
            .arg("-S")
            .args(files_under(&root).iter().map(|file| format!("/{file}"))),
    );
    assert!(
        owners
            .stdout
            .lines()
            .all(|line| line.starts_with("libomptarget-rs:")),
        "{owners}"
    );
    assert!(
        !files_under(&root)
            .iter()
            .any(|file| file.ends_with("ocml.bc")),
        "AMD's libraries are not ours to ship"
    );
}

#[test]
fn no_library_needs_or_contains_llvm() {
    let tree = tree();
    let files = tree
        .installed_files()
        .unwrap()
        .into_iter()
        .map(|file| tree.prefix().join(file));
    let binaries: Vec<_> = files
        .filter(|file| !file.is_symlink() && fs::read(file).unwrap().starts_with(b"\x7fELF"))
        .collect();
    assert!(
        binaries.contains(&tree.path(Item::Library))
            && binaries.contains(&tree.path(Item::Plugin("cuda")))
    );
    for binary in binaries {
        let listing = succeed(Command::new("ldd").arg(&binary))
            + &succeed(Command::new("readelf").arg("-Ws").arg(&binary));
        assert!(
            !["libLLVM", "libclang", "_ZN4llvm"]
                .iter()
                .any(|name| listing.contains(name)),
            "{}",
            binary.display()
        );
    }
}

#[test]
fn the_demo_solves_its_problem_on_each_device() {
    let outcome = run_make("demo", &[]);
    outcome
        .assert_success()
        .assert_stdout(&format!("^256 x 256 plate on device 0 .*{SOLVED}"));
    if outcome.stdout.contains("device 0 (x86_64-0)") {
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
    let run = |gpu| execute(clean_command(bundle.join("run")).args(["--sim", gpu]));

    let outcome = run("sm_90");
    outcome
        .assert_success()
        .assert_stdout(r"^tests: [1-9]\d* passed, 0 failed");
    assert_eq!(
        outcome
            .stdout
            .lines()
            .filter(|line| line.contains("right      right"))
            .count(),
        7,
        "{outcome}"
    );

    fs::copy("/bin/false", bundle.join("sm_90/basics/saxpy.c")).unwrap();
    run("sm_90").assert_fails_with("FAILED sm_90/basics/saxpy.c");
}

#[test]
fn cargo_install_finds_one_package_with_a_binary() {
    let metadata = succeed(
        Command::new(env!("CARGO"))
            .args(["metadata", "--no-deps", "--format-version=1"])
            .current_dir(checkout()),
    );
    assert_eq!(
        metadata.matches(r#""kind":["bin"]"#).count(),
        1,
        "make other programs examples or benches"
    );
}

#[test]
#[ignore = "builds the whole project again: make test-slow"]
fn cargo_install_gives_a_command_that_needs_no_checkout() {
    let dir = tempdir().unwrap();
    let (repository, root) = (dir.path().join("repository"), dir.path().join("root"));
    succeed(
        Command::new("git")
            .arg("clone")
            .arg(checkout())
            .arg(&repository),
    );
    // Cargo keeps a checkout of its own in its home, so use a home that can be deleted.
    let (home, real_home) = (dir.path().join("cargo"), PathBuf::from(env!("CARGO_HOME")));
    fs::create_dir(&home).unwrap();
    for shared in ["registry", "config.toml"]
        .into_iter()
        .filter(|name| real_home.join(name).exists())
    {
        symlink(real_home.join(shared), home.join(shared)).unwrap();
    }
    let mut install = clean_command(env!("CARGO"));
    install
        .args([
            "install",
            "--locked",
            "--git",
            &format!("file://{}", repository.display()),
            "--root",
        ])
        .arg(&root);
    execute_within(
        install.env("CARGO_HOME", &home).current_dir(&dir),
        BUILD_TIME,
    )
    .assert_success();
    for gone in [repository, home] {
        fs::remove_dir_all(gone).unwrap();
    }

    let omptarget = || {
        let mut command = clean_command(root.join("bin/omptarget"));
        command.env("XDG_DATA_HOME", dir.path().join("data"));
        command
    };
    solve(omptarget, &Target::HOST);
    solve(omptarget, &Target::SM_90);
}

#[test]
#[ignore = "builds the whole project again: make test-slow"]
fn the_host_libraries_build_without_clang() {
    let dir = tempdir().unwrap();
    let (tools, prefix) = (dir.path().join("tools"), dir.path().join("prefix"));
    fs::create_dir(&tools).unwrap();
    for path in std::env::split_paths(&std::env::var_os("PATH").unwrap()) {
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if !["clang", "flang", "llvm"]
                .iter()
                .any(|name| entry.file_name().to_string_lossy().contains(name))
            {
                let _ = symlink(entry.path(), tools.join(entry.file_name()));
            }
        }
    }
    let mut install = make();
    install
        .args(["install", "PROFILE=dev"])
        .env("PREFIX", &prefix)
        .env("PATH", tools)
        .env("CARGO_TARGET_DIR", dir.path().join("target"));
    execute_within(&mut install, BUILD_TIME)
        .assert_success()
        .assert_stdout("device runtime was skipped");

    let omptarget = || clean_command(prefix.join("bin/omptarget"));
    solve(omptarget, &Target::HOST);
    execute(omptarget().args(["cc", "--offload-arch=sm_90"]).arg(heat()))
        .assert_fails_with("has no device runtime for clang 22");
}

//! `make install`, and the ways in which other builds use the tree.

use std::os::unix::fs::symlink;

use omptarget_layout::normalise_triple;
use omptarget_testkit::{Item, tree};

use crate::*;

/// What plain clang needs in order to build for the simulated GPUs.
fn vendor_flags() -> [String; 3] {
    let build = build_dir().display().to_string();
    [
        "-gline-tables-only".into(),
        format!("--cuda-path={build}/cuda"),
        format!("--rocm-device-lib-path={build}/rocm/lib/amdgcn/bitcode"),
    ]
}

fn solves_on_a_simulated_gpu(prefix: &Path, program: &Path) {
    let mut run = clean_command(prefix.join("bin/omptarget"));
    execute(run.args(["run", "--sim", "sm_90"]).arg(program).arg("8"))
        .assert_success()
        .assert_stdout(SOLVED);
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

    for target in [Target::HOST, Target::SM_90, Target::GFX90A] {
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

    for clang in ["clang-22", "clang-19"] {
        let mut compile = clean_command(clang);
        compile
            .args([&config, "-O2", "-fopenmp", "--offload-arch=sm_90,gfx90a"])
            .args(vendor_flags());
        succeed(compile.arg(heat()).arg("-o").arg(&program));
        solves_on_a_simulated_gpu(&prefix, &program);
    }

    let build = r#"eval "clang-22 -fopenmp-targets=$(clang-22 -dumpmachine) \"\$0\" $(pkg-config --cflags --libs omptarget) -o \"\$1\"""#;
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
            solves_on_a_simulated_gpu(&prefix, &project.join("heat"));
        } else {
            solves_on(&prefix, &project.join("heat"));
        }
    }
}

#[test]
fn a_prefix_that_the_loader_cannot_take_is_refused() {
    let dir = tempdir().unwrap();
    // make takes `$$` for a dollar sign.
    for name in ["a:b", "a;b", "$$ORIGIN"] {
        run_make("install", &[("PREFIX", &dir.path().join(name))])
            .assert_fails_with("the dynamic loader cannot search .*choose another prefix");
    }
    assert!(files_under(dir.path()).is_empty());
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
    compile(
        [
            ["--offload-arch=sm_90,gfx90a".into(), "-foffload-lto".into()].as_slice(),
            &vendor_flags(),
        ]
        .concat(),
    );
    solves_on_a_simulated_gpu(llvm, &program);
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
#[ignore = "builds the whole project again, so `make test` runs it apart"]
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
        .args(["install", "PROFILE=dev", "PLUGINS=host"])
        .env("PREFIX", &prefix)
        .env("PATH", tools)
        .env("BUILD", dir.path().join("build"))
        .env("CARGO_TARGET_DIR", dir.path().join("target"));
    execute_within(&mut install, BUILD_TIME)
        .assert_success()
        .assert_stdout("device runtime was skipped");

    let omptarget = || clean_command(prefix.join("bin/omptarget"));
    solve(omptarget, &Target::HOST);
    execute(omptarget().args(["cc", "--offload-arch=sm_90"]).arg(heat()))
        .assert_fails_with("has no device runtime for clang 22");
}

//! Makes the GPU bundle, and runs the test programs inside it.
//!
//! `pack DIR` is behind `make gpu-bundle`. It copies this program into the bundle, where `run` calls
//! `check TARGET DIR`, so a GPU's results are judged by the same code and directives as the simulator's.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use omptarget_testkit::{
    Binary, Build, Item, Target, Variant, build_dir, checkout, execute, tempdir, tree,
    variants_under,
};

/// Machine code for an H100, PTX for any NVIDIA GPU from the A100 on, MI200 and MI300.
const DEFAULT_TARGETS: &str = "sm_90 sm_80-ptx gfx90a gfx942";
const MAX_BYTES: u64 = 60_000_000;
/// With the benchmarks' own limits, these keep the whole run under 8 minutes.
const TEST_TIME: Duration = Duration::from_secs(20);
const ALL_TESTS_TIME: Duration = Duration::from_secs(200);

/// The programs under `root` that suit real hardware, for `target`, with the name of each binary.
fn bundled(root: &Path, target: &str) -> Vec<(PathBuf, Variant)> {
    let like = if target.starts_with("sm_") {
        Target::SM_90
    } else {
        Target::GFX90A
    };
    let mut variants = variants_under(root).unwrap_or_else(|error| panic!("{error}"));
    variants.retain(|variant| {
        variant.directive("BUNDLE").last() == Some(&"yes")
            && (
                &variant.target,
                variant.compiler.0,
                &*variant.level,
                variant.on_upstream,
            ) == (&like, 22, "O2", false)
            && ["KNOWN-FAILURE", "BUILD-FAILS-WITH"]
                .iter()
                .all(|key| variant.directive(key).is_empty())
    });
    let place = |mut variant: Variant| {
        variant.target = Target::new(target);
        (
            Path::new(target).join(variant.source.strip_prefix(root).unwrap()),
            variant,
        )
    };
    variants.into_iter().map(place).collect()
}

fn library_beside(program: &Path, index: usize) -> PathBuf {
    program.with_added_extension(format!("{index}.so"))
}

fn run(command: &mut Command) -> String {
    execute(command).assert_success().stdout.clone()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    run(Command::new("cp").arg("-RT").arg(from).arg(to));
}

/// Stripping leaves the device images alone.
fn copy_binary(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    run(Command::new("strip").arg(from).arg("-o").arg(to));
}

fn pack_native_cuda(bundle: &Path) {
    let (cuda, bench) = (build_dir().join("cuda"), bundle.join("bench"));
    let ptx = bench.join("kernels.ptx");
    run(Command::new(cuda.join("bin/nvcc"))
        .args(["-ptx", "-O3", "-arch=compute_75", "kernels.cu", "-o"])
        .arg(&ptx)
        .current_dir(&bench));
    // Drivers refuse a version newer than their own, and these kernels use nothing recent.
    let text = fs::read_to_string(&ptx).unwrap();
    let lines = text.lines().map(|line| {
        if line.starts_with(".version") {
            ".version 7.0"
        } else {
            line
        }
    });
    fs::write(&ptx, lines.collect::<Vec<_>>().join("\n")).unwrap();
    run(Command::new("clang-22")
        .args([
            "-O2",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-Wno-c23-extensions",
            "-DKERNELS_PTX=\"kernels.ptx\"",
        ])
        .args([
            "main.c",
            "shapes.c",
            "native.cpp",
            "-o",
            "../native-cuda",
            "-lstdc++",
            "-lcuda",
            "-isystem",
        ])
        .arg(cuda.join("include"))
        .arg("-L")
        .arg(tree().path(Item::SimulatorDir))
        .current_dir(&bench));
}

/// Compressed, since each Fortran program holds a copy of that language's runtime.
fn pack_tests(target: &str, only: &str, archive: &Path) {
    let scratch = tempdir().unwrap();
    for (name, variant) in bundled(&checkout().join("tests/programs"), target) {
        let path = scratch.path().join(&name);
        if let Some(tool) = variant.missing() {
            println!("Left out {}, which needs {tool}", name.display());
        } else if variant.name.contains(only) {
            copy_binary(&variant.build().binary().path, &path);
            for (index, library) in variant.libraries().iter().enumerate() {
                copy_binary(&library.binary().path, &library_beside(&path, index));
            }
        }
    }
    run(Command::new("tar")
        .arg("-czf")
        .arg(archive)
        .arg(".")
        .current_dir(&scratch));
}

fn pack(bundle: &Path) {
    let setting = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let targets = setting("GPU_TARGETS")
        .unwrap_or(DEFAULT_TARGETS.into())
        .replace(',', " ");
    let only = setting("ONLY").unwrap_or_default();
    if bundle.join("run").exists() {
        fs::remove_dir_all(bundle).unwrap();
    }
    copy(&checkout().join("benches/gpu-bundle"), bundle);
    copy(&checkout().join("tests/programs"), &bundle.join("programs"));
    copy(tree().prefix(), &bundle.join("prefix"));
    copy_binary(&env::current_exe().unwrap(), &bundle.join("check"));
    fs::write(
        bundle.join("targets"),
        targets
            .split_whitespace()
            .map(|target| format!("{target}\n"))
            .collect::<String>(),
    )
    .unwrap();

    for target in targets.split_whitespace() {
        println!("Building the programs for {target}");
        let bench = Build::new("benches/gpu-bundle/bench/openmp.c")
            .source("benches/gpu-bundle/bench/main.c")
            .source("benches/gpu-bundle/bench/shapes.c");
        let bench = bench
            .target(Target::new(target))
            .flags(["-O3", "-Wall", "-Wextra", "-Werror", "-Wno-pass-failed"])
            .binary();
        copy_binary(&bench.path, &bundle.join(target).join("bench"));
        pack_tests(target, &only, &bundle.join(target).join("tests.tar.gz"));
        // The GPU's machine has no LLVM.
        for line in run(Command::new("ldd").arg(&bench.path)).lines() {
            if let [name, "=>", path, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
                && name.starts_with("libomp.")
            {
                copy_binary(Path::new(path), &bundle.join("lib").join(name));
            }
        }
    }
    // Upstream's library opens it by this name, and must not get a second copy.
    if !bundle.join("lib/libomp.so").exists() {
        symlink("libomp.so.5", bundle.join("lib/libomp.so")).unwrap();
    }
    // Fortran programs need it.
    let libatomic = run(Command::new("cc").arg("-print-file-name=libatomic.so.1"));
    copy_binary(
        Path::new(libatomic.trim()),
        &bundle.join("lib/libatomic.so.1"),
    );
    if targets.contains("sm_") {
        pack_native_cuda(bundle);
    }

    let bytes: u64 = run(Command::new("du").arg("-sb").arg(bundle))
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        bytes <= MAX_BYTES,
        "the bundle has {bytes} bytes: name fewer GPU_TARGETS"
    );
    println!(
        "Wrote {} ({} MB). Copy it to the GPU's machine and start `run`.",
        bundle.display(),
        bytes.div_ceil(1_000_000)
    );
}

/// Runs in the bundle's directory, under `omptarget run`, on the unpacked `binaries`.
fn check(target: &str, binaries: &Path) -> ExitCode {
    let started = Instant::now();
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for (name, variant) in bundled(Path::new("programs"), target) {
        let path = binaries.join(&name);
        if !path.exists() || started.elapsed() > ALL_TESTS_TIME {
            skipped += 1;
            continue;
        }
        let libraries: Vec<_> = (0..variant.directive("LIB").len())
            .map(|index| library_beside(&path, index))
            .collect();
        let program = Binary {
            path,
            target: variant.target.clone(),
        };
        match variant.check_once(&libraries, || {
            program.run().on_callers_devices().time_limit(TEST_TIME)
        }) {
            Ok(()) => passed += 1,
            Err(report) => {
                eprintln!("FAILED {}: {report}", name.display());
                failed += 1;
            }
        }
    }
    println!("tests: {passed} passed, {failed} failed, {skipped} skipped");
    let complete = passed > 0 && started.elapsed() <= ALL_TESTS_TIME;
    if failed == 0 && complete {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn main() -> ExitCode {
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [action, bundle] if action == "pack" => pack(&std::path::absolute(bundle).unwrap()),
        [action, target, binaries] if action == "check" => return check(target, binaries.as_ref()),
        _ => panic!("usage: gpu-bundle pack DIR | check TARGET DIR"),
    }
    ExitCode::SUCCESS
}

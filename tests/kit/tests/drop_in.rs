//! The library stands in for upstream's: its exports, its binaries, and the processes it meets.

use std::collections::BTreeSet;
use std::path::Path;

use omptarget_testkit::{
    Build, Item, Target, UPSTREAM_RUNTIME, checkout, clean_command, execute, host_triple,
    omptarget, tempdir, tree,
};

fn exports(library: &Path) -> BTreeSet<String> {
    let listing = execute(
        clean_command("llvm-nm-22")
            .args(["-D", "--defined-only", "--format=just-symbols"])
            .arg(library),
    );
    let names = listing
        .assert_success()
        .stdout
        .lines()
        .map(|line| line.split('@').next().unwrap());
    names
        .filter(|&name| name != "VERS1.0")
        .map(String::from)
        .collect()
}

#[test]
fn exports_are_upstreams_and_the_listed_additions() {
    let (ours, theirs) = (
        exports(&tree().path(Item::Library)),
        exports(Path::new(UPSTREAM_RUNTIME)),
    );
    assert_eq!(theirs.len(), 81);
    assert_eq!(
        theirs.difference(&ours).collect::<Vec<_>>(),
        Vec::<&String>::new()
    );
    let listed = include_str!("../../../ffi/additions.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    assert_eq!(
        ours.difference(&theirs)
            .map(String::as_str)
            .collect::<BTreeSet<_>>(),
        listed.collect()
    );
}

#[test]
fn a_binary_linked_against_upstream_runs_unchanged() {
    let directory = tempdir().unwrap();
    for (source, arguments) in [
        ("startup.c", &[][..]),
        (
            "overhead.c",
            &["launch_present", "mapper_deep", "copy_column"],
        ),
    ] {
        let binary = directory.path().join("linked against upstream");
        let flags = [
            "-O2",
            "-fopenmp",
            "-fopenmp-version=52",
            &format!("-fopenmp-targets={}", host_triple()),
            "-o",
        ];
        execute(
            clean_command("clang-22")
                .args(flags)
                .arg(&binary)
                .arg(checkout().join("benches/programs").join(source)),
        )
        .assert_success();

        let libraries = tree().path(Item::Library).with_file_name("");
        let by_search_path = execute(
            clean_command(&binary)
                .args(arguments)
                .env("LD_LIBRARY_PATH", libraries),
        );
        assert_eq!(by_search_path.assert_success().stderr, "");
        let loaded = execute(
            omptarget()
                .args(["run", "--"])
                .arg(&binary)
                .args(arguments)
                .env("LD_DEBUG", "files"),
        );
        loaded
            .assert_success()
            .assert_stderr("libomptarget_plugin_host.so");
        assert!(!loaded.stderr.contains("libLLVM"));
    }
}

#[test]
fn python_loads_and_unloads_an_offloading_library() {
    let script = "
import _ctypes, ctypes, sys
for mode in (ctypes.RTLD_LOCAL, ctypes.RTLD_LOCAL, ctypes.RTLD_GLOBAL):
    library = ctypes.CDLL(sys.argv[1], mode)
    assert [library.counter_next(), library.counter_next()] == [101, 102]
    _ctypes.dlclose(library._handle)
print('counted on the device')";
    let library = |target| {
        Build::new("tests/programs/libs/counter_lib.c")
            .target(target)
            .flags(["-fopenmp-version=52"])
            .shared()
            .binary()
            .path
    };
    let directly = execute(
        clean_command("python3")
            .args(["-c", script])
            .arg(library(Target::HOST)),
    );
    directly
        .assert_success()
        .assert_stdout("counted on the device");
    let simulated = execute(
        omptarget()
            .args(["run", "--sim", "sm_90", "--", "python3"])
            .args(["-c", script])
            .arg(library(Target::SM_90)),
    );
    simulated
        .assert_success()
        .assert_stdout("counted on the device");
}

#[test]
fn a_leak_checker_finds_nothing_lost() {
    for target in [Target::HOST, Target::SM_90, Target::GFX90A] {
        let program = Build::new("benches/programs/startup.c")
            .target(target)
            .binary();
        let run = program.run().wrapper(["valgrind", "--leak-check=full"]);
        run.finish()
            .assert_success()
            .assert_stderr("definitely lost: 0 bytes");
    }
}

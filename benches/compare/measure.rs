//! Builds the benchmark programs, as for upstream, and runs them on either library.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use omptarget_testkit::{
    Item, UPSTREAM_RUNTIME, build_dir, checkout, clean_command, execute, omptarget, tempdir, tree,
};

pub type Figures = BTreeMap<String, f64>;

#[derive(Clone, Copy)]
pub enum Library {
    Upstream,
    Ours,
}

#[derive(Clone, Copy)]
pub enum Listener {
    /// `omptarget profile`.
    Command,
    /// `LIBOMPTARGET_PROFILE`.
    Variable,
}

pub fn compile(source: &str, offloads: bool) -> PathBuf {
    let directory = build_dir().join("bench");
    std::fs::create_dir_all(&directory).expect("the build directory is writable");
    let binary = directory.join(source).with_extension("");
    let mut clang = clean_command("clang-22");
    clang
        .args(["-O2", "-fopenmp", "-fopenmp-version=52"])
        .args(offloads.then_some("-fopenmp-targets=x86_64-pc-linux-gnu"));
    execute(
        clang
            .arg(checkout().join("benches/programs").join(source))
            .arg("-o")
            .arg(&binary),
    )
    .assert_success();
    binary
}

/// Both libraries are found the same way, through the search path.
fn command(program: &Path, arguments: &[&str], library: Library) -> Command {
    let library = match library {
        Library::Upstream => UPSTREAM_RUNTIME.into(),
        Library::Ours => tree().path(Item::Library),
    };
    let mut command = clean_command(program);
    command
        .args(arguments)
        .env("LD_LIBRARY_PATH", library.with_file_name(""));
    command
}

pub fn figures(program: &Path, arguments: &[&str], library: Library) -> Figures {
    read_figures(&mut command(program, arguments, library))
}

pub fn listened_to(program: &Path, scenario: &str, listener: Listener) -> Figures {
    let directory = tempdir().expect("there is a place for temporary files");
    match listener {
        Listener::Command => read_figures(
            omptarget()
                .args(["profile", "--"])
                .arg(program)
                .arg(scenario),
        ),
        Listener::Variable => read_figures(
            command(program, &[scenario], Library::Ours)
                .env("LIBOMPTARGET_PROFILE", directory.path().join("trace.json")),
        ),
    }
}

/// Reads the program's lines of a name and a number.
fn read_figures(command: &mut Command) -> Figures {
    let output = command.output().expect("the program starts");
    assert!(output.status.success(), "{output:?}");
    let figure = |line: &str| {
        line.split_once(' ')
            .and_then(|(name, value)| Some((name.into(), value.parse().ok()?)))
    };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(figure)
        .collect()
}

/// The whole process: `time` in nanoseconds, and its peak resident `megabytes`.
#[expect(
    clippy::zombie_processes,
    reason = "`wait4` reaps it, and tells its memory"
)]
pub fn start_up(program: &Path, arguments: &[&str], library: Library) -> Figures {
    let mut command = command(program, arguments, library);
    let start = Instant::now();
    let child = command.spawn().expect("the program starts");
    let mut status = -1;
    // SAFETY: zeros are a valid `rusage`, and both pointers are to locals.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    let time = start.elapsed().as_nanos() as f64;
    assert_eq!(status, 0, "{command:?}");
    [
        ("time".into(), time),
        ("megabytes".into(), usage.ru_maxrss as f64 * 1024.0 / 1e6),
    ]
    .into()
}

/// Keeps the programs that `measure` starts on this core. In a virtual machine one core can be
/// twice as fast as another for seconds, and two programs in turns tend to get one each.
pub fn on_this_core<T>(measure: impl FnOnce() -> T) -> T {
    let bytes = size_of::<libc::cpu_set_t>();
    // SAFETY: zeros are an empty set, and the pointers are to sets of that size.
    unsafe {
        let (mut usual, mut one) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sched_getaffinity(0, bytes, &mut usual);
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
        libc::sched_setaffinity(0, bytes, &one);
        let figures = measure();
        libc::sched_setaffinity(0, bytes, &usual);
        figures
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

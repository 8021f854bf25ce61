//! `LIBOMPTARGET_PROFILE`.

use std::ffi::OsStr;
use std::fs;

use omptarget_testkit::{Outcome, Target, TempDir, tempdir};
use serde_json::Value;

use crate::{TARGETS, events, habits, line_of, list, read_json};

/// Runs with `LIBOMPTARGET_PROFILE`, and returns the directory of `é run.json`.
fn traced(target: Target, arguments: &[&str], rank: &str) -> (Outcome, TempDir) {
    let directory = tempdir().unwrap();
    let run = habits(target).run().args(arguments).env("PMI_RANK", rank);
    (
        run.env("LIBOMPTARGET_PROFILE", directory.path().join("é run.json"))
            .finish(),
        directory,
    )
}

#[test]
fn the_trace_has_nowait_work_on_the_devices_tracks() {
    for target in TARGETS {
        let (outcome, directory) = traced(target, &["nowait"], "");
        outcome.assert_success();
        let trace = read_json(directory.path().join("é run.json"));
        let (kernels, transfers) = (events(&trace, "kernel"), events(&trace, "transfer"));
        let constructs = events(&trace, "construct");
        assert_eq!(
            (constructs.len(), kernels.len(), transfers.len()),
            (8, 8, 16)
        );
        let here = format!("habits.c:{}", line_of("nowait"));
        let is_here = |event: &&&Value| event["args"]["at"].as_str().unwrap().ends_with(&here);
        let names: Vec<_> = transfers
            .iter()
            .filter(is_here)
            .map(|event| &event["name"])
            .collect();
        assert_eq!(names, ["to a", "from a"].repeat(4));
        assert!(transfers.iter().all(|event| event["args"]["bytes"] == 400));

        let time = |event: &Value| {
            let start = event["ts"].as_f64().unwrap();
            (start, start + event["dur"].as_f64().unwrap())
        };
        for work in kernels.iter().chain(&transfers) {
            let is_its_name =
                |event: &&Value| event["name"] == "thread_name" && event["tid"] == work["tid"];
            let track = list(&trace["traceEvents"])
                .iter()
                .find(is_its_name)
                .unwrap();
            assert!(
                track["args"]["name"]
                    .as_str()
                    .unwrap()
                    .starts_with("device 0 stream ")
            );
            let encloses = |outer: &&Value| {
                time(outer).0 <= time(work).0 && time(work).1 <= time(outer).1 + 0.001
            };
            assert!(constructs.iter().any(encloses), "{work}");
        }
    }
}

#[test]
fn a_crash_or_a_fatal_error_keeps_the_trace() {
    for habit in ["killed", "fatal"] {
        let (outcome, directory) = traced(Target::HOST, &[habit], "");
        assert!(!outcome.succeeded());
        let trace = read_json(directory.path().join("é run.json"));
        assert_eq!(events(&trace, "kernel")[0]["name"], "read_a");
    }
}

#[test]
fn ranks_and_children_write_their_own_traces() {
    let (_, directory) = traced(Target::HOST, &["fork"], "3");
    let mut files: Vec<_> = fs::read_dir(&directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    let name = |index: usize| files[index].file_name().and_then(OsStr::to_str).unwrap();
    assert!(
        name(0) == "é run.rank3.json" && name(1).starts_with("é run.rank3.pid"),
        "{files:?}"
    );
    let kernels: Vec<_> = files
        .iter()
        .map(|file| events(&read_json(file), "kernel").len())
        .collect();
    assert_eq!(kernels, [2, 1]);
}

#[test]
fn a_long_trace_takes_no_more_memory() {
    let peak_kilobytes = |launches: usize| {
        let (outcome, directory) = traced(Target::HOST, &["launch", &launches.to_string()], "");
        let trace = fs::read_to_string(directory.path().join("é run.json")).unwrap();
        assert_eq!(trace.matches(r#""cat":"kernel""#).count(), launches);
        assert!(trace.ends_with("}\n]}\n"));
        outcome
            .assert_success()
            .stdout
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    // The longer one writes some 30 MB.
    assert!(peak_kilobytes(100_000) < peak_kilobytes(10) + 2048);
}

#[test]
fn a_trace_that_cannot_be_written_is_a_warning() {
    for path in ["missing/run.json", "/dev/null", "."] {
        let run = habits(Target::HOST)
            .run()
            .arg("released")
            .env("LIBOMPTARGET_PROFILE", path);
        run.finish()
            .assert_success()
            .assert_stderr("^omptarget warning: cannot write the profile ");
    }
}

#[test]
fn a_trace_that_has_to_stop_stays_whole_and_harms_nothing() {
    for (habit, cause) in [
        ("descriptors", "the program has closed it"),
        ("file-limit", "File too large"),
    ] {
        let (outcome, directory) = traced(Target::HOST, &[habit], "");
        outcome
            .assert_success()
            .assert_stderr(&format!("the profile .* stops here: {cause}"));
        let trace = read_json(directory.path().join("é run.json"));
        assert!(events(&trace, "kernel").len() > 1000);
    }
}

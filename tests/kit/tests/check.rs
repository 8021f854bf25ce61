//! `omptarget check`, on each kind of mistake and each device.

use std::fs;
use std::path::PathBuf;

use omptarget_testkit::{Binary, Build, Outcome, Target, checkout, execute, omptarget, tempdir};
use serde_json::Value;

const IN_C: &str = "wrong_clauses.c";
const IN_FORTRAN: &str = "wrong_clauses.f90";

/// A scenario, its kind of finding, the variable, the element, and words of the fix.
type Mistake = (
    &'static str,
    &'static str,
    &'static str,
    Option<i64>,
    &'static str,
);

#[rustfmt::skip]
const ON_ANY_DEVICE: [Mistake; 18] = [
    ("not_sent", "stale-on-device", "weights", Some(17), "`target update to(weights)`"),
    ("halo_not_sent", "stale-on-device", "u[:LARGE]", Some((1 << 18) - 1000), "target update to(u"),
    ("global_not_sent", "stale-on-device", "gain", Some(0), "`target update to(gain)`"),
    ("from_for_tofrom", "unwritten-read", "level", None, "`map(tofrom: level)`"),
    ("last_not_written", "unwritten-read", "counts", Some(255), "`map(to: counts)`"),
    ("moved_and_fetched", "unwritten-read", "source", None, "`map(to: source)`"),
    ("half_copied_back", "unwritten-copy", "field", None, "`map(tofrom: field)`"),
    ("not_fetched", "stale-on-host", "field", Some(3), "`target update from(field)`"),
    ("to_for_tofrom", "stale-on-host", "y", Some(9), "`map(tofrom: y)`"),
    ("no_reduction", "stale-on-host", "sum", None, "`reduction`"),
    ("scalar_not_mapped", "stale-on-host", "is_done", None, "`map(tofrom: is_done)`"),
    ("written_to_a_file", "stale-on-host", "field", None, "`map(tofrom: field)`"),
    ("lost_between_regions", "stale-on-device", "y", Some(9), "`map(tofrom: y)`"),
    ("results_overwritten", "overwritten-by-copy", "field", None, "`target update from(field)`"),
    ("boundary_overwritten", "overwritten-by-copy", "field", None, "`target update to(field)`"),
    ("section_too_short", "outside-mapping", "data[0:99]", Some(99), "widen the section"),
    ("section_starts_late", "outside-mapping", "data[1:99]", Some(-1), "widen the section"),
    ("used_after_unmap", "use-after-unmap", "list.values[:N]", None, "`target data map(list.values[:N])`"),
];

#[rustfmt::skip]
const ON_SIMULATORS: [Mistake; 5] = [
    ("pointer_not_mapped", "outside-mapping", "data", None, "`map(data[:length])`"),
    ("no_atomic", "race-in-kernel", "counts", None, "`atomic`"),
    ("no_depend", "race-between-constructs", "field", Some(2), "`depend(inout: field)`"),
    ("no_taskwait", "race-between-constructs", "field", Some(2), "`taskwait`"),
    ("result_not_awaited", "stale-on-host", "field", Some(2), "`taskwait`"),
];

#[rustfmt::skip]
const OF_FORTRAN: [Mistake; 5] = [
    ("no_reduction", "stale-on-host", "total", None, "`reduction`"),
    ("not_sent", "stale-on-device", "level", Some(17), "`target update to(level)`"),
    ("global_not_sent", "stale-on-device", "gain", None, "`target update to(gain)`"),
    ("from_for_tofrom", "unwritten-read", "level", None, "`map(tofrom: level)`"),
    ("not_fetched", "stale-on-host", "field", Some(13), "`target update from(field)`"),
];

fn path_of(source: &str) -> PathBuf {
    checkout().join("tests/kit/tests/inputs").join(source)
}

fn build(source: &str, target: Target, flags: &[&str]) -> Binary {
    Build::new(path_of(source))
        .target(target)
        .flags(["-g"])
        .flags(flags.to_vec())
        .binary()
}

fn check(program: &Binary, scenario: &str) -> (Outcome, Value) {
    let directory = tempdir().unwrap();
    let file = directory.path().join("the findings é.json");
    let mut command = omptarget();
    command.args(["check", "--json"]).arg(&file);
    command.args(program.target.gpus().iter().flat_map(|gpu| ["--sim", gpu]));
    let outcome = execute(command.arg("--").arg(&program.path).arg(scenario));
    (
        outcome,
        serde_json::from_slice(&fs::read(file).unwrap()).unwrap(),
    )
}

/// The line that is marked for the scenario's first or second access, with that remark if any is.
fn marked_line(source: &str, scenario: &str, access: usize, remark: &str) -> usize {
    let source = fs::read_to_string(path_of(source)).unwrap();
    let find = |mark: String| {
        let is_marked = |line: &str| {
            line.split_once("// ")
                .or(line.rsplit_once("! "))
                .is_some_and(|(_, marks)| marks.split(", ").any(|one| one == mark))
        };
        source.lines().position(is_marked)
    };
    1 + find(format!("{scenario} {access} {remark}"))
        .or_else(|| find(format!("{scenario} {access}")))
        .unwrap()
}

fn assert_finds(
    (source, program): (&str, &Binary),
    &(scenario, kind, variable, element, fix): &Mistake,
    remark: &str,
) {
    let (outcome, report) = check(program, scenario);
    let [finding] = &report["findings"].as_array().unwrap()[..] else {
        panic!("expected one finding\n{outcome}");
    };
    assert_eq!(outcome.code(), Some(1), "{outcome}");
    assert_eq!(
        (finding["kind"].as_str(), finding["variable"].as_str()),
        (Some(kind), Some(variable)),
        "{outcome}"
    );
    assert!(
        element.is_none() || finding["element"].as_i64() == element,
        "{outcome}"
    );
    assert!(finding["fix"].as_str().unwrap().contains(fix), "{outcome}");
    for access in [1, 2] {
        let line = marked_line(source, scenario, access, remark);
        assert_eq!(finding["accesses"][access - 1]["line"], line, "{outcome}");
        assert!(
            outcome.stderr.contains(&format!("{source}:{line}\n")),
            "{outcome}"
        );
    }
}

fn assert_silent(program: &Binary) {
    let (outcome, report) = check(program, "correct");
    assert!(
        outcome.assert_success().stderr.contains("no findings."),
        "{outcome}"
    );
    assert_eq!(
        (&report["version"], &report["exit_status"]),
        (&1.into(), &0.into())
    );
}

#[test]
fn on_the_host_device() {
    for level in ["-O0", "-O2"] {
        let program = build(IN_C, Target::HOST, &["--check", level]);
        ON_ANY_DEVICE
            .iter()
            .for_each(|mistake| assert_finds((IN_C, &program), mistake, "on the host device"));
        assert_silent(&program);
    }
}

fn on_simulator(target: Target) {
    let program = build(IN_C, target, &["--check"]);
    (ON_ANY_DEVICE.iter().chain(&ON_SIMULATORS))
        .for_each(|mistake| assert_finds((IN_C, &program), mistake, ""));
    assert_silent(&program);
}

#[test]
fn on_the_simulated_nvidia_gpu() {
    on_simulator(Target::SM_90);
}

#[test]
fn on_the_simulated_amd_gpu() {
    on_simulator(Target::GFX90A);
}

#[test]
fn in_fortran() {
    for (target, level, remark) in [
        (Target::HOST, "-O0", "on the host device"),
        (Target::HOST, "-O2", "on the host device"),
        (Target::SM_90, "-O2", ""),
        (Target::GFX90A, "-O2", ""),
    ] {
        let program = build(IN_FORTRAN, target, &["--check", level]);
        for mistake in &OF_FORTRAN {
            assert_finds((IN_FORTRAN, &program), mistake, remark);
        }
        assert_silent(&program);
    }
}

#[test]
fn any_binary_is_checked_but_for_the_hosts_reads() {
    let program = build(IN_C, Target::HOST, &[]);
    assert_finds((IN_C, &program), &ON_ANY_DEVICE[0], "without --check");
    assert_silent(&program);
    let (outcome, report) = check(&program, "not_fetched");
    outcome.assert_success();
    assert!(
        report["not_checked"]
            .to_string()
            .contains("the host's own reads, which need a build with --check")
    );
}

#[test]
fn a_checked_build_runs_as_usual_and_the_status_is_the_programs() {
    let program = build(IN_C, Target::HOST, &["--check", "-O2"]);
    let outcome = program.run().arg("not_fetched").finish();
    assert_eq!(outcome.assert_success().stderr, "");
    let (outcome, _) = check(&program, "no such scenario");
    assert_eq!(outcome.code(), Some(7));
    assert!(
        outcome.stderr.contains("nothing was offloaded"),
        "{outcome}"
    );
}

#[test]
fn bad_options_are_refused_before_the_program_runs() {
    let refused = |options: [&str; 2]| {
        execute(
            omptarget()
                .arg("check")
                .args(options)
                .args(["--", "echo", "ran"]),
        )
    };
    refused(["--json", "/nonexistent/x.json"])
        .assert_fails_with("cannot write /nonexistent/x.json");
    refused(["--runtime", "other.so"]).assert_fails_with("only this runtime can be checked");
}

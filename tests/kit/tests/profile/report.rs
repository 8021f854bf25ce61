//! `omptarget profile`.

use std::fs;

use omptarget_testkit::{Binary, Build, Outcome, Target, execute, omptarget, tempdir};
use serde_json::{Value, json};

use crate::{HABITS, TARGETS, events, habits, line_of, list, read_json};

struct Profile {
    outcome: Outcome,
    report: Value,
    trace: Value,
    page: String,
}

fn profile(program: &Binary, arguments: &[&str]) -> Profile {
    let directory = tempdir().unwrap();
    let mut command = omptarget();
    command.args([
        "profile",
        "--json",
        "é r.json",
        "--trace",
        "t.json",
        "--html",
        "p.html",
    ]);
    command.args(
        program
            .target
            .gpus()
            .iter()
            .map(|gpu| format!("--sim={gpu}")),
    );
    command.arg("--").arg(&program.path).args(arguments);
    let outcome = execute(
        command
            .env("OMP_TARGET_OFFLOAD", "mandatory")
            .current_dir(&directory),
    );
    let file = |name| directory.path().join(name);
    Profile {
        outcome,
        report: read_json(file("é r.json")),
        trace: read_json(file("t.json")),
        page: fs::read_to_string(file("p.html")).unwrap(),
    }
}

impl Profile {
    fn findings(&self) -> Value {
        let gist = |it: &Value| {
            json!([
                it["kind"],
                it["variable"],
                it["line"],
                it["count"],
                it["bytes"],
                it["clause"]
            ])
        };
        list(&self.report["findings"]).iter().map(gist).collect()
    }

    fn bytes_moved(&self) -> u64 {
        list(&self.report["transfers"])
            .iter()
            .map(|row| row["bytes"].as_u64().unwrap())
            .sum()
    }
}

#[test]
fn each_finding_names_its_variable_line_cost_and_clause() {
    for program in TARGETS.map(habits) {
        for (habit, kind, variable, comment, count, clause) in [
            ("duplicate", "duplicate-transfer", "a", "duplicate", 3, None),
            ("round-trip", "round-trip", "a", "round trip", 4, None),
            (
                "returned-unchanged",
                "round-trip",
                "a",
                "returned",
                1,
                Some("map(to: a)"),
            ),
            (
                "repeated",
                "repeated-allocation",
                "scratch[:N]",
                "scratch",
                3,
                Some("map(alloc: scratch[:N])"),
            ),
            (
                "overwritten",
                "unused-transfer",
                "a",
                "overwritten",
                1,
                Some("map(alloc: a)"),
            ),
            (
                "unmapped-unused",
                "unused-transfer",
                "a",
                "for nothing",
                1,
                Some("map(alloc: a)"),
            ),
            (
                "update-unmapped",
                "update-of-unmapped",
                "a",
                "update",
                1,
                Some("map(alloc: a)"),
            ),
            (
                "left-mapped",
                "mapped-at-exit",
                "a",
                "entered",
                1,
                Some("map(release: a)"),
            ),
            (
                "entered-inside",
                "mapped-at-exit",
                "a",
                "entered inside",
                1,
                Some("map(release: a)"),
            ),
            (
                "entered-often",
                "mapped-at-exit",
                "a",
                "entered inside",
                1,
                Some("map(delete: a)"),
            ),
        ] {
            let (profile, line) = (profile(&program, &[habit]), line_of(comment));
            let expected = json!([[kind, variable, line, count, count * 400, clause]]);
            assert_eq!(
                profile.findings(),
                expected,
                "{habit} on {}",
                program.target
            );
            profile.outcome.assert_success().assert_stderr(&format!(
                "{kind}: .* at .*habits.c:{line}, .*\n +cost: .*\n +fix: .*`"
            ));
            assert!(profile.page.contains(kind));
        }
    }
}

#[test]
fn near_misses_are_not_findings() {
    for program in TARGETS.map(habits) {
        for habit in [
            "one-byte-differs",
            "reset-after-kernel",
            "host-writes",
            "returned-changed",
            "different-arrays",
            "partly-overwritten",
            "library",
            "restored",
            "update-mapped",
            "released",
        ] {
            let profile = profile(&program, &[habit]);
            assert_eq!(
                profile.findings(),
                json!([]),
                "{habit} on {}",
                program.target
            );
            profile
                .outcome
                .assert_success()
                .assert_stderr("No findings");
        }
    }
}

#[test]
fn routines_are_profiled_too() {
    let profile = profile(&habits(Target::HOST), &["routines"]);
    assert_eq!(
        profile.findings(),
        json!([["repeated-allocation", null, null, 3, 1200, null]])
    );
    assert_eq!(profile.bytes_moved(), 1600);
    assert_eq!(profile.report["devices"][0]["peak_bytes"], 400);
}

#[test]
fn following_the_advice_removes_the_waste() {
    let (array, steps) = (20 * 20 * 8, 10);
    for target in [Target::HOST, Target::SM_90] {
        let solver = || {
            Build::new("examples/wasteful.c")
                .target(target.clone())
                .flags(["-g"])
        };
        let before = profile(&solver().binary(), &["20", "10"]);
        assert_eq!(before.bytes_moved(), steps * (10 * array + 16));
        assert_eq!(before.report["devices"][0]["peak_bytes"], 3 * array);
        let seconds = list(&before.report["findings"])
            .iter()
            .map(|finding| finding["seconds"].as_f64());
        assert!(seconds.rev().is_sorted());
        assert!(
            before.outcome.stderr.lines().count() <= 44,
            "{}",
            before.outcome.stderr
        );

        // The clauses come in order of time, and each order would be another build.
        let directive = before.outcome.stderr.lines().last().unwrap();
        let mut parts: Vec<_> = directive.split(" map").collect();
        parts[1..].sort_unstable();
        let tuned = solver()
            .flags([format!("-DFIX={}", parts.join(" map"))])
            .binary();
        let after = profile(&tuned, &["20", "10"]);
        assert_eq!(after.outcome.assert_success().stdout, before.outcome.stdout);
        assert_eq!(after.findings(), json!([]));
        assert_eq!(after.bytes_moved(), 5 * array + steps * 16);
    }
}

#[test]
fn each_variable_has_one_fix() {
    let solver = Build::new("examples/wasteful.c").flags(["-g"]).binary();
    let profile = profile(&solver, &["20", "10"]);
    assert!(list(&profile.report["findings"]).len() > 12);
    assert_eq!(profile.outcome.stderr.matches("  fix:").count(), 3);
    assert_eq!(profile.outcome.stderr.matches("around the loop").count(), 3);
    assert_eq!(profile.page.matches("around the loop").count(), 3);
}

#[test]
fn the_suggested_directive_is_whole() {
    let profile = profile(&habits(Target::HOST), &["many-arrays"]);
    let directive = profile.outcome.stderr.lines().last().unwrap();
    for clause in (0..10).map(|number| format!(" map(to: m{number})")) {
        assert!(directive.contains(&clause), "{directive}");
        assert!(profile.page.contains(&clause));
    }
}

#[test]
fn a_program_without_debug_information_still_gets_findings() {
    let profile = profile(&Build::new(HABITS).binary(), &["repeated"]);
    let line = line_of("scratch");
    assert_eq!(
        profile.findings(),
        json!([[
            "repeated-allocation",
            null,
            line,
            3,
            1200,
            "map(alloc: ...)"
        ]])
    );
    assert_eq!(profile.report["kernels"][0]["function"], "use_scratch");
    profile.outcome.assert_stderr("Build with -g");
}

#[test]
fn names_stay_text() {
    let program = Build::new(HABITS).flags(["-g", "-DODD_FILE_NAME"]).binary();
    let profile = profile(&program, &["odd-names", "<i>\u{1b}[2J"]);
    let (finding, file) = (&profile.report["findings"][0], "<b>\"é\\&`.c");
    assert_eq!(finding["file"], file);
    let variable = finding["variable"].as_str().unwrap();
    assert!(variable.contains("\"</title><script>\""), "{variable}");
    let transfer = events(&profile.trace, "transfer")[0];
    assert_eq!(transfer["name"], format!("to {variable}"));
    assert_eq!(transfer["args"]["at"], format!("{file}:8"));
    assert!(profile.page.contains("&lt;/title&gt;&lt;script&gt;"));
    assert!(
        !["<script", "<b>\"", "<i>", "src=", "href="]
            .iter()
            .any(|markup| profile.page.contains(markup))
    );
    assert!(!profile.outcome.stderr.contains('\u{1b}'));
}

#[test]
fn the_command_ends_as_the_program_does() {
    let killed = profile(&habits(Target::HOST), &["killed"]);
    assert_eq!(
        (killed.outcome.code(), &killed.report["signal"]),
        (Some(137), &json!(9))
    );
    assert_eq!((killed.bytes_moved(), killed.findings()), (408, json!([])));

    let shell = execute(omptarget().args(["profile", "--", "sh", "-c", "echo hi; exit 3"]));
    assert_eq!((shell.code(), &*shell.stdout), (Some(3), "hi\n"));
    shell.assert_stderr("Nothing was offloaded");
    assert_eq!(
        execute(omptarget().args(["profile", "no-such-program"])).code(),
        Some(127)
    );
    let early = execute(omptarget().args(["profile", "--json", "missing/r.json", "echo", "ran"]));
    assert_eq!(
        early
            .assert_fails_with("cannot write missing/r.json")
            .stdout,
        ""
    );
}

#[test]
fn child_processes_are_included() {
    let profile = profile(&habits(Target::HOST), &["fork"]);
    assert_eq!(list(&profile.report["devices"]).len(), 2);
    assert_eq!(events(&profile.trace, "kernel").len(), 3);
}

#[test]
fn waits_for_interop_streams_are_shown() {
    let program = Build::new("tests/programs/routines/async_and_interop.c")
        .flags(["-ldl", "-fopenmp-version=51"])
        .target(Target::new("sm_90,sm_90"))
        .binary();
    let Profile {
        outcome, report, ..
    } = profile(&program, &[]);
    outcome.assert_success();
    assert!(
        list(&report["kernels"])
            .iter()
            .any(|kernel| kernel["function"] == "(interop)")
    );
}

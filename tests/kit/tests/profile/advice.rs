//! The profiler's advice, followed to the letter in generated programs, changes no result.

use std::fmt::Write;
use std::fs;

use omptarget_testkit::{Binary, Build, build_dir, execute, omptarget, tempdir};
use regex_lite::Regex;

use crate::{list, read_json};

const SEED: u64 = 0x5eed_2026;
const PROGRAMS: usize = 300;
/// Each program's lines are numbered from a multiple of this.
const LINES: usize = 100;

struct Dice(u64);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 = (self.0.wrapping_mul(6364136223846793005)).wrapping_add(1442695040888963407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }
}

/// The steps in which something happens.
type When = &'static str;
const WHEN: [When; 5] = ["1", "1", "step >= 3", "step == 2", "step == 0"];
/// For a kernel: in every step, and without reading.
const OVERWRITES: When = "overwrites";

#[derive(Clone, Copy, PartialEq)]
enum Action {
    /// New values, and always the same ones.
    HostChanges(When),
    HostFills,
    HostReads,
    /// With a map type, and the steps in which it writes.
    Kernel(&'static str, When),
    /// With a direction, and a section.
    Update(&'static str, &'static str, When),
    Removed,
}

/// A loop of six steps over one array, `x`.
#[derive(Clone, PartialEq)]
struct Program {
    /// The map type of a `target data` construct around the loop.
    region: Option<&'static str>,
    body: Vec<Action>,
    fetches_before_reads: bool,
}

impl Program {
    fn random(dice: &mut Dice) -> Self {
        let region = dice.pick(&[None, None, None, Some("to"), Some("tofrom")]);
        let action = |dice: &mut Dice| match dice.pick(&[0, 1, 2, 2, 2, 3, 4]) {
            0 => {
                let changes = Action::HostChanges(dice.pick(&WHEN));
                dice.pick(&[changes, changes, Action::HostFills])
            }
            1 => Action::HostReads,
            2 => match dice.pick(&["to", "to", "tofrom", "tofrom", "from", "always, to"]) {
                "from" => Action::Kernel("from", OVERWRITES),
                map_type => {
                    let writes = dice.pick(&WHEN);
                    Action::Kernel(map_type, dice.pick(&["0", writes]))
                }
            },
            _ if region.is_none() && dice.pick(&[true, true, false]) => Action::Kernel("to", "0"),
            _ => Action::Update(
                dice.pick(&["to", "from"]),
                dice.pick(&["", "", "", "[2:20]"]),
                "1",
            ),
        };
        let length = dice.pick(&[2, 3, 4]);
        Self {
            region,
            body: (0..length).map(|_| action(dice)).collect(),
            fetches_before_reads: false,
        }
    }

    /// The region is on the program's line 0, and each action on the line after its index.
    fn source(&self, number: usize) -> String {
        let (x, first_line) = (format!("x{number}"), (number + 1) * LINES);
        let mut text = format!("unsigned {x}[N];\nvoid p{number}(void) {{\nunsigned sum = 0;\n");
        writeln!(text, "EACH {x}[i] = i;").unwrap();
        if let Some(map_type) = self.region {
            let region = format!("#pragma omp target data map({map_type}: {x})");
            writeln!(text, "#line {first_line}\n{region}").unwrap();
        }
        text += "for (int step = 0; step < 6; step++) {\n";
        let read = format!("EACH sum = 31 * sum + {x}[i];");
        for (index, action) in self.body.iter().enumerate() {
            let code = match *action {
                Action::HostChanges(when) => format!("if ({when}) {x}[5] = 1000 + step;"),
                Action::HostFills => format!("EACH {x}[i] = 7;"),
                Action::HostReads if self.fetches_before_reads => {
                    format!("#pragma omp target update from({x})\n{read}")
                }
                Action::HostReads => read.clone(),
                Action::Kernel(map_type, when) => {
                    let work = match when {
                        OVERWRITES => format!("EACH {x}[i] = step / 4;"),
                        _ => format!("{read} if ({when}) EACH {x}[i] += 3;"),
                    };
                    format!("#pragma omp target map({map_type}: {x}) map(sum)\n{{ {work} }}")
                }
                Action::Update(way, section, when) => {
                    format!("#pragma omp target update {way}({x}{section}) if({when})")
                }
                Action::Removed => continue,
            };
            writeln!(text, "#line {}\n{code}", first_line + 1 + index).unwrap();
        }
        text + &format!("}}\n{read}\nprintf(\"%u\\n\", sum);\n}}\n")
    }

    /// What its author would say of a fix's "unless".
    fn is_excepted(&self, fix: &str) -> bool {
        let kernel_writes = |keeps: fn(&str) -> bool| {
            (self.body.iter()).any(|it| matches!(it, Action::Kernel(map_type, when) if *when != "0" && keeps(map_type)))
        };
        // A change that the next action sends shows in the transfers, so it is no excuse.
        let host_writes_unseen = self.body.iter().enumerate().any(|(index, action)| {
            let is_sent = match self.body.get(index + 1) {
                Some(Action::Kernel(map_type, _)) => self.region.is_none() && *map_type != "from",
                _ => false,
            };
            match action {
                Action::HostChanges(when) => !is_sent || *when == "step == 0",
                action => *action == Action::HostFills,
            }
        });
        let kernel_is_excuse = match fix.contains("a kernel writes it without `from`") {
            true => kernel_writes(|map_type| !map_type.ends_with("from")),
            false => fix.contains("a kernel writes it") && kernel_writes(|_| true),
        };
        kernel_is_excuse || fix.contains("the host writes it") && host_writes_unseen
    }

    /// Returns the fix's first word, if it was followed.
    fn follow<'a>(&mut self, fix: &'a str, line: usize, clause: Option<&str>) -> Option<&'a str> {
        let verb = fix.split(' ').next().unwrap();
        // These ask for nothing, or for the cure of a bug, which may well change the result.
        if verb == "none" || fix.contains("mapped") || verb == "map" {
            return None;
        }
        let map_type = || {
            let mut map_types = ["tofrom", "to", "from", "alloc"].into_iter();
            (map_types.find(|it| clause.unwrap().starts_with(&format!("map({it}:")))).unwrap()
        };
        match (verb, line.checked_sub(1).map(|index| &mut self.body[index])) {
            ("put", _) => {
                self.region = Some(map_type());
                self.fetches_before_reads = fix.contains("where the host reads it");
            }
            ("use", None) => self.region = Some(map_type()),
            ("use", Some(Action::Kernel(old, _))) => *old = map_type(),
            ("remove", Some(action @ (Action::Update(..) | Action::Removed))) => {
                *action = Action::Removed;
            }
            ("run", Some(Action::Update(_, _, when))) => *when = "step == 0",
            _ => panic!("cannot follow: {fix}"),
        }
        Some(verb)
    }
}

fn build(programs: &[Program], name: &str) -> Binary {
    let mut text =
        "#include <stdio.h>\nenum { N = 32 };\n#define EACH for (int i = 0; i < N; i++)\n".into();
    let mut calls = String::new();
    for (number, program) in programs.iter().enumerate() {
        text += &*program.source(number);
        calls += &format!("p{number}();\n");
    }
    let (path, text): (_, String) = (build_dir().join(name), text);
    let text = format!("{text}int main(void) {{\n{calls}}}\n");
    if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
        fs::write(&path, text).unwrap();
    }
    Build::new(path)
        .flags(["-O0", "-gline-tables-only"])
        .binary()
}

#[test]
fn following_the_advice_changes_no_result() {
    let mut dice = Dice(SEED);
    let originals: Vec<_> = (0..PROGRAMS).map(|_| Program::random(&mut dice)).collect();
    let directory = tempdir().unwrap();
    let report = directory.path().join("report.json");
    let program = build(&originals, "advice_before.c");
    let before = execute(
        omptarget()
            .args(["profile", "--json"])
            .args([&report, &program.path]),
    );
    before.assert_success();

    let (mut advised, mut verbs) = (originals.clone(), Vec::new());
    let report = read_json(report);
    for finding in list(&report["findings"]) {
        let line = finding["line"].as_u64().unwrap() as usize;
        let (number, fix) = (line / LINES - 1, finding["fix"].as_str().unwrap());
        if !originals[number].is_excepted(fix) {
            verbs.extend(advised[number].follow(fix, line % LINES, finding["clause"].as_str()));
        }
    }
    for verb in ["put", "use", "remove", "run"] {
        let times = verbs.iter().filter(|it| **it == verb).count();
        assert!(times >= 3, "`{verb}` was advised only {times} times");
    }

    let after = build(&advised, "advice_after.c").run().finish();
    let results = before
        .stdout
        .lines()
        .zip(after.assert_success().stdout.lines());
    assert_eq!(results.clone().count(), PROGRAMS);
    for (number, (before, after)) in results.enumerate() {
        let [old, new] = [&originals, &advised].map(|programs| programs[number].source(number));
        assert_eq!(before, after, "the advice turned\n{old}\ninto\n{new}");
    }
}

#[test]
fn a_transfer_that_only_sometimes_repeats_is_left_in_its_loop() {
    let program = Build::new("tests/programs/observed/libs/halo.c").flags(["-g"]);
    let outcome = execute(omptarget().arg("profile").arg(program.binary().path));
    outcome.assert_success().assert_stderr(
        "duplicate-transfer: 2 times at .*halo.c:\\d+, .*\n.*\n +fix: +none is right for the whole run",
    );
    let moves = Regex::new("out of the loop|around the loop|first time").unwrap();
    assert!(!moves.is_match(&outcome.stderr), "{outcome}");
}

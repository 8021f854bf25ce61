//! How much `omptarget check` finds: weakens one data clause or directive of a correct program at a
//! time, and counts the mutants that it reports among those whose result changes.
//!
//! `mutants [--races] TARGET [FILTER]` takes the test programs whose names hold `FILTER`. With
//! `--races` it drops what protects data inside a kernel instead.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, fs, thread};

use omptarget_testkit::{Outcome, Run, Target, Variant, checkout, tempdir, variants_under};
use regex_lite::Regex;

/// Each pattern is replaced in one place at a time, on the lines of `target` directives.
const MUTATIONS: [(&str, &str); 10] = [
    (r"\btofrom( *:)", "to$1"),
    (r"\btofrom( *:)", "from$1"),
    (r"\bmap\(([^:()]*)\)", "map(to : $1)"),
    (r"\bmap\(([^:()]*)\)", "map(from : $1)"),
    (r"\bto( *:)", "alloc$1"),
    (r"(exit data.*?)\bfrom( *:)", "${1}release$2"),
    (
        r"^(.*target(?: data| teams| parallel)? .*?)\bfrom( *:)",
        "${1}alloc$2",
    ),
    (r"\balways,? *", ""),
    (r"^.*target update.*$", ""),
    (r"(\[ *0? *: *\w+) *\]", "$1 - 1]"),
];

/// Likewise, on the lines of all directives.
const RACE_MUTATIONS: [(&str, &str); 2] = [
    (r"^.*omp (atomic|critical|barrier).*$", ""),
    (r" (reduction|private)\([^()]*\)", ""),
];

fn is_for_races() -> bool {
    env::args().any(|argument| argument == "--races")
}

/// Each with the number of its changed line, and that line.
fn mutants_of(text: &str) -> Vec<(usize, String)> {
    let (name, mutations) = match is_for_races() {
        true => ("", &RACE_MUTATIONS[..]),
        false => ("target", &MUTATIONS[..]),
    };
    let directive = Regex::new(&format!(r"^\s*(#pragma omp|!\$omp) {name}.*[^\\&]$")).unwrap();
    let mut mutants = Vec::new();
    for &(pattern, replacement) in mutations {
        let pattern = Regex::new(pattern).unwrap();
        for (number, line) in text
            .lines()
            .enumerate()
            .filter(|(_, line)| directive.is_match(line))
        {
            for found in pattern.captures_iter(line) {
                let (whole, mut changed) = (found.get(0).unwrap(), String::new());
                found.expand(replacement, &mut changed);
                mutants.push((
                    number,
                    [&line[..whole.start()], &changed, &line[whole.end()..]].concat(),
                ));
            }
        }
    }
    mutants
}

/// The findings, each with its lines.
fn findings(outcome: &Outcome) -> BTreeSet<String> {
    let finding = Regex::new(r"(?m)^[a-z]+(-[a-z]+)+: .*\n(  .*\n)+").unwrap();
    let noise = Regex::new(r"(?m)^  (at|seen) .*\n|/\S*/").unwrap();
    let found = finding.find_iter(&outcome.stderr);
    found
        .map(|found| noise.replace_all(found.as_str(), "").into())
        .collect()
}

/// Whether the program is wrong, and what the checker finds. `None` if it does not build.
fn try_program(variant: &Variant, text: &str) -> Option<(Outcome, BTreeSet<String>)> {
    let directory = tempdir().unwrap();
    let source = directory.path().join(variant.source.file_name().unwrap());
    fs::write(&source, text).unwrap();
    let program = variant
        .build()
        .with_main_source(&source)
        .flags(["-g", "--check"])
        .binary_in(directory.path())
        .ok()?;
    let run = |run: Run| {
        variant
            .configure_run(run)
            .time_limit(Duration::from_secs(20))
            .finish()
    };
    Some((run(program.run()), findings(&run(program.run().checked()))))
}

/// How many mutants change the result, and how many of those are found.
fn score(variant: &Variant) -> (usize, usize) {
    let text = fs::read_to_string(&variant.source).unwrap();
    let mutants = mutants_of(&text);
    let original = (!mutants.is_empty())
        .then(|| try_program(variant, &text))
        .flatten();
    let Some((_, known)) = original.filter(|(outcome, _)| outcome.succeeded()) else {
        return (0, 0);
    };
    let (mut changing, mut found) = (0, 0);
    for (number, line) in mutants {
        let mut lines: Vec<_> = text.lines().collect();
        lines[number] = &line;
        let Some((outcome, findings)) = try_program(variant, &(lines.join("\n") + "\n"))
            .filter(|(outcome, _)| !outcome.succeeded())
        else {
            continue;
        };
        changing += 1;
        // The runtime's own errors name the clause too.
        let is_refused = !is_for_races() && outcome.stderr.contains("omptarget error");
        if !findings.is_subset(&known) || is_refused {
            found += 1;
        } else {
            let was = text.lines().nth(number).unwrap().trim();
            println!(
                "missed {}:{}: {was} => {}",
                variant.name,
                number + 1,
                line.trim()
            );
        }
    }
    (changing, found)
}

fn main() {
    let mut arguments = env::args().skip(1).filter(|it| it != "--races");
    let target = Target::new(
        &arguments
            .next()
            .expect("usage: mutants [--races] TARGET [FILTER]"),
    );
    let filter = Regex::new(&arguments.next().unwrap_or_default()).unwrap();
    let mut variants = variants_under(&checkout().join(Path::new("tests/programs"))).unwrap();
    variants.retain(|variant| {
        let is_plain = [
            "FAILS-WITH",
            "BUILD-FAILS-WITH",
            "KNOWN-FAILURE",
            "NOT-CHECKED",
            "FINDS",
            "LIB",
            "ARGS",
        ]
        .iter()
        .all(|key| variant.directive(key).is_empty());
        (
            &variant.target,
            variant.compiler.0,
            &*variant.level,
            variant.on_upstream,
        ) == (&target, 22, "O2", false)
            && is_plain
            && filter.is_match(&variant.name)
    });
    let (pending, total) = (Mutex::new(variants), Mutex::new((0, 0)));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(variant) = { pending.lock().unwrap().pop() } {
                    let (changing, found) = score(&variant);
                    let mut total = total.lock().unwrap();
                    *total = (total.0 + changing, total.1 + found);
                }
            });
        }
    });
    let (changing, found) = total.into_inner().unwrap();
    println!(
        "{found} of {changing} mutants that change the result are found: {:.1}%",
        100.0 * found as f64 / changing as f64
    );
}

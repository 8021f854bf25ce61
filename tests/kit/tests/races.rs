//! `omptarget check` finds the races inside a simulated kernel, and no others.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use omptarget_testkit::{Binary, Build, Outcome, Target, build_dir, checkout};
use regex_lite::Regex;

const TARGETS: [Target; 2] = [Target::SM_90, Target::GFX90A];
const C: &str = "tests/programs/races/sharing.c";
const FORTRAN: &str = "tests/programs/races/sharing.f90";

/// With the flags of the test programs, so that their builds serve both.
fn build(source: &str, target: &Target, level: &str) -> Build {
    let flags = [format!("-{level}"), "-fopenmp-version=52".into()];
    Build::new(source).target(target.clone()).flags(flags)
}

fn has_race(outcome: &Outcome) -> bool {
    outcome.stderr.contains("race-in-kernel")
}

/// The source without one directive or clause in each of several cases.
#[derive(Default)]
struct Mutant {
    lines: Vec<String>,
    /// Each case's name, and the number of its changed line.
    cases: Vec<(String, usize)>,
}

/// The first mutant lacks each case's first protection, the second its second, and so on.
fn mutants_of(source: &str) -> Vec<Mutant> {
    let text = fs::read_to_string(checkout().join(source)).unwrap();
    let case = Regex::new(r"^(?:static void|  subroutine) (\w+)").unwrap();
    let protection =
        r"^ *(#pragma omp|!\$omp) (atomic|critical|barrier).*| (reduction|private)\(.*?\)";
    let protection = Regex::new(protection).unwrap();
    let (mut mutants, mut counts, mut name) = (Vec::<Mutant>::new(), BTreeMap::new(), "");
    for (index, line) in text.lines().enumerate() {
        name = case
            .captures(line)
            .map_or(name, |it| it.get(1).unwrap().as_str());
        for dropped in protection.find_iter(line) {
            let count: &mut usize = counts.entry(name).or_default();
            *count += 1;
            mutants.resize_with(mutants.len().max(*count), || Mutant {
                lines: text.lines().map(String::from).collect(),
                ..Mutant::default()
            });
            let mutant = &mut mutants[*count - 1];
            mutant.lines[index].replace_range(dropped.range(), "");
            mutant.cases.push((name.into(), index + 1));
        }
    }
    mutants
}

impl Mutant {
    fn binary(&self, source: &str, number: usize, target: &Target, level: &str) -> Binary {
        let extension = source.rsplit('.').next().unwrap();
        let path = build_dir().join(format!("mutant_{number}_{target}_{level}.{extension}"));
        let text = self.lines.join("\n") + "\n";
        if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            fs::write(&path, text).unwrap();
        }
        let headers = format!("-I{}", checkout().join("tests/programs").display());
        build(path.to_str().unwrap(), target, level)
            .flags([headers])
            .binary()
    }
}

#[derive(Default)]
struct Score {
    tried: usize,
    found: usize,
    /// Those that give a wrong result under some seed, and how many of them are found.
    harmful: usize,
    missed: Vec<String>,
}

impl Score {
    fn add(&mut self, source: &str, target: &Target, level: &str) {
        for (number, mutant) in mutants_of(source).iter().enumerate() {
            let program = mutant.binary(source, number, target, level);
            for (case, line) in &mutant.cases {
                let run = || program.run().arg(case).time_limit(Duration::from_secs(20));
                let is_found = has_race(&run().checked().finish());
                let is_harmful = (0..4).any(|seed| !run().seed(seed).finish().succeeded());
                self.tried += 1;
                self.found += usize::from(is_found);
                self.harmful += usize::from(is_harmful);
                if is_harmful && !is_found {
                    self.missed
                        .push(format!("{source}:{line} on {target} at -{level}"));
                }
            }
        }
    }
}

#[test]
fn correct_sharing_is_silent() {
    for target in &TARGETS {
        for (source, level) in [(C, "O2"), (C, "O0"), (FORTRAN, "O2")] {
            let program = build(source, target, level).binary();
            for seed in 0..3 {
                let outcome = program.run().seed(seed).checked().finish();
                outcome.assert_success().assert_stderr("no findings");
            }
        }
    }
}

#[test]
fn each_cases_first_protection_is_found_missing_when_dropped() {
    for target in &TARGETS {
        let mutant = &mutants_of(C)[0];
        let program = mutant.binary(C, 0, target, "O2");
        assert!(mutant.cases.len() >= 18);
        for (case, _) in &mutant.cases {
            // On AMD's GPUs its flag's store stays the same instruction.
            if case == "published_through_a_flag" && *target == Target::GFX90A {
                continue;
            }
            let outcome = program.run().arg(case).checked().finish();
            assert!(has_race(&outcome), "{outcome}");
        }
    }
}

#[test]
#[ignore = "takes minutes; it gives a figure of docs/evidence.md"]
fn all_mutants() {
    let mut score = Score::default();
    for target in &TARGETS {
        for (source, level) in [(C, "O2"), (C, "O0"), (FORTRAN, "O2")] {
            score.add(source, target, level);
        }
    }
    let Score {
        tried,
        found,
        harmful,
        missed,
    } = score;
    println!(
        "{found} of {tried} are found; of the {harmful} that change the result, these are not: {missed:#?}"
    );
    assert!(20 * missed.len() <= harmful);
}

#[test]
fn a_race_has_its_variable_and_the_programs_own_lines() {
    for target in &TARGETS {
        for (file, variable, line) in [
            ("update_without_atomic.c", "counts", 6),
            ("through_a_header.cpp", "cells", 10),
        ] {
            let source = format!("tests/programs/races/libs/{file}");
            let program = build(&source, target, "O2").flags(["-g"]).binary();
            let access = format!(r"  \w+ by one thread at .*/{file}:{line}\n");
            let outcome = program.run().checked().finish();
            outcome.assert_fails_with(&format!(
                r"race-in-kernel: .* '{variable}'.*\n.*element \d+.*\n{access}{access}  fix: .*`atomic`"
            ));
        }
    }
}

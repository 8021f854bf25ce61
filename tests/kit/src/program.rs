//! Self-checking programs, and the variants of each that its directives ask for.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::build::is_fortran;
use crate::directives::{Directives, words};
use crate::outcome::regex;
use crate::{Binary, Build, Compiler, Outcome, Run, Target, UPSTREAM_RUNTIME, host_architecture};

const RUN_AHEAD: &str = "OMPTARGET_RUN_AHEAD";
const RED_ZONES: &str = "OMPTARGET_SIM_RED_ZONES";

/// One program with one choice of target, compiler, optimisation level and runtime.
pub struct Variant {
    pub name: String,
    pub source: PathBuf,
    pub target: Target,
    pub compiler: Compiler,
    pub level: String,
    pub on_upstream: bool,
    directives: Directives,
}

/// The variants of every program under `root`. A directory called `libs` holds no programs.
pub fn variants_under(root: &Path) -> Result<Vec<Variant>, String> {
    let mut variants = Vec::new();
    let mut pending = vec![(root.to_owned(), Directives::default())];
    while let Some((dir, inherited)) = pending.pop() {
        let defaults = inherited.with_defaults(&dir.join("DEFAULTS"))?;
        for path in fs::read_dir(&dir)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            if path.is_dir() && !path.ends_with("libs") {
                pending.push((path, defaults.clone()));
            } else if is_fortran(&path) || path.extension().is_some_and(|e| e == "c" || e == "cpp")
            {
                let name = path.strip_prefix(root).unwrap().display().to_string();
                add_variants(&name, &path, &defaults.with_header(&path)?, &mut variants)?;
            }
        }
    }
    variants.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(variants)
}

/// `TEST_INSTEAD=OLD=NEW` keeps the variants for the target `OLD`, or for GPUs by clang `OLD`,
/// and gives them `NEW`.
fn substituted(mut choices: Vec<String>, source: &Path) -> Option<Vec<String>> {
    let Ok(setting) = env::var("TEST_INSTEAD") else {
        return Some(choices);
    };
    let (old, new) = setting.split_once('=').expect("TEST_INSTEAD needs OLD=NEW");
    match &mut choices[..] {
        [target, ..] if target.contains(old) => *target = target.replace(old, new),
        // Upstream's library is that of one compiler.
        [target, compiler, _, runtime]
            if target != "host" && compiler == old && runtime == "ours" && !is_fortran(source) =>
        {
            *compiler = new.into()
        }
        _ => return None,
    }
    Some(choices)
}

fn add_variants(
    name: &str,
    source: &Path,
    directives: &Directives,
    variants: &mut Vec<Variant>,
) -> Result<(), String> {
    let language = if is_fortran(source) {
        "fortran".into()
    } else {
        source.extension().unwrap().display().to_string()
    };
    let tags_of = |choices: &[String]| {
        let devices = choices.first().map(|target| Target::new(target));
        let mut tags = [choices, &[language.clone(), host_architecture()]].concat();
        tags.extend(devices.iter().flat_map(Target::devices).map(String::from));
        if let Some(target) = devices {
            let implied = [
                ("gpu", !target.gpus().is_empty()),
                ("gfx90a", target.gpus().contains(&"gfx942")),
                ("apu", target.is_apu()),
            ];
            tags.extend(implied.iter().filter(|tag| tag.1).map(|tag| tag.0.into()));
        }
        tags
    };

    // Each choice may depend on those before it, as in `COMPILERS[sm_90]: 22`.
    let mut combinations = vec![Vec::new()];
    for (key, default) in [
        ("TARGETS", "host"),
        ("COMPILERS", "22"),
        ("OPT", "O2"),
        ("RUNTIMES", "ours"),
    ] {
        let extend = |chosen: &Vec<String>| {
            let options = words(
                directives
                    .for_tags(&tags_of(chosen))
                    .last(key)
                    .unwrap_or(default),
            );
            options
                .into_iter()
                .map(|option| [chosen.clone(), vec![option]].concat())
                .collect::<Vec<_>>()
        };
        combinations = combinations.iter().flat_map(extend).collect();
    }

    for choices in (combinations.into_iter()).filter_map(|choices| substituted(choices, source)) {
        let directives = directives.for_tags(&tags_of(&choices));
        let [target, compiler, level, runtime] = choices.try_into().unwrap();
        let major = compiler
            .parse()
            .map_err(|_| format!("{name}: `{compiler}` is not a compiler's major version"))?;
        let (on_upstream, suffix) = match runtime.as_str() {
            "ours" => (false, ""),
            "upstream" => (true, ":upstream"),
            other => {
                return Err(format!(
                    "{name}: the runtimes are ours and upstream, not `{other}`"
                ));
            }
        };
        let has_library_of_19 = (directives.last("LIB")).is_some_and(|line| line.ends_with(" 19"));
        // For an emulated host there is one C and C++ compiler, and only our library.
        let can_build = env::var_os("TEST_HOST").is_none()
            || major == 22 && !on_upstream && !is_fortran(source) && !has_library_of_19;
        if can_build && directives.last("EXCLUDE").is_none() {
            variants.push(Variant {
                name: format!("{name}:{target}:{compiler}:{level}{suffix}"),
                source: source.to_owned(),
                target: Target::new(&target),
                compiler: Compiler(major),
                level,
                on_upstream,
                directives,
            });
        }
    }
    Ok(())
}

impl Variant {
    /// What this variant needs and the machine lacks.
    pub fn missing(&self) -> Option<String> {
        let no_upstream = self.on_upstream && !Path::new(UPSTREAM_RUNTIME).exists();
        self.build()
            .missing()
            .or_else(|| no_upstream.then(|| "upstream's library".into()))
    }

    /// The value of each line with this key that applies to this variant.
    pub fn directive(&self, key: &str) -> Vec<&str> {
        self.directives.all(key)
    }

    fn words(&self, key: &str) -> Vec<String> {
        self.directive(key).into_iter().flat_map(words).collect()
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.directives.last(key).map(|value| {
            value
                .parse()
                .unwrap_or_else(|_| panic!("{key} needs a number"))
        })
    }

    /// A helper source, from the nearest `libs` directory that has it.
    fn helper(&self, name: &str) -> PathBuf {
        let mut candidates = self
            .source
            .ancestors()
            .skip(1)
            .map(|dir| dir.join("libs").join(name));
        candidates
            .find(|path| path.exists())
            .unwrap_or_else(|| panic!("found no libs/{name}"))
    }

    fn configure(&self, build: Build) -> Build {
        build
            .target(self.target.clone())
            .compiler(self.compiler)
            .flags([format!("-{}", self.level)])
            .flags(self.words("FLAGS"))
    }

    /// How the program is built.
    pub fn build(&self) -> Build {
        let mut build = self.configure(Build::new(&self.source));
        for name in self.words("SOURCES") {
            build = build.source(self.helper(&name));
        }
        for line in self.directive("STATIC-LIB") {
            build = build.static_library(words(line).iter().map(|name| self.helper(name)));
        }
        build
    }

    /// How the shared libraries of the `LIB` lines are built.
    pub fn libraries(&self) -> Vec<Build> {
        let library = |line| {
            let words = words(line);
            let compiler = words.get(1).map_or(self.compiler, |major| {
                Compiler(major.parse().expect("a compiler's version"))
            });
            self.configure(Build::new(self.helper(&words[0])))
                .compiler(compiler)
                .shared()
        };
        self.directive("LIB").into_iter().map(library).collect()
    }

    /// Builds and runs the program, and says what was not as its directives expect.
    pub fn check(&self) -> Result<(), String> {
        match (self.build_and_run(), self.directives.last("KNOWN-FAILURE")) {
            (Ok(()), Some(reason)) => Err(format!("it passes, so remove KNOWN-FAILURE: {reason}")),
            (Err(_), Some(_)) => Ok(()),
            (result, None) => result,
        }
    }

    /// A program whose checks need red zones says so with the variable.
    fn also_runs_without_red_zones(&self) -> bool {
        let chooses = self
            .words("ENV")
            .iter()
            .any(|setting| setting.starts_with(RED_ZONES));
        !chooses && self.level == "O2" && !self.target.gpus().is_empty()
    }

    fn seeds_for_running_ahead(&self) -> Vec<u64> {
        let chooses = (self.words("ENV").iter()).any(|setting| setting.starts_with(RUN_AHEAD));
        if chooses || self.on_upstream || self.target.gpus().is_empty() {
            return Vec::new();
        }
        let seeds = words(&env::var("TEST_RUN_AHEAD_SEEDS").unwrap_or("1".into()));
        let parse = |seed: &String| seed.parse().expect("TEST_RUN_AHEAD_SEEDS needs numbers");
        seeds.iter().map(parse).collect()
    }

    fn build_and_run(&self) -> Result<(), String> {
        let is_checked = env::var_os("TEST_CHECK").is_some();
        if is_checked && self.directives.last("NOT-CHECKED").is_some() {
            return Ok(());
        }
        let for_checker = ["-g", "--check"].into_iter().filter(|_| is_checked);
        let built = self.build().flags(for_checker).try_binary();
        if let Some(pattern) = self.directives.last("BUILD-FAILS-WITH") {
            let outcome = built.err().ok_or("expected the build to fail")?;
            return expect(
                regex(pattern).is_match(&outcome.stderr),
                &format!("/{pattern}/ from the build"),
                &outcome,
            );
        }
        let failed = |outcome| format!("the build failed\n{outcome}");
        let program = built.map_err(failed)?;
        let libraries = self
            .libraries()
            .into_iter()
            .map(|library| Ok(library.try_binary()?.path));
        let libraries: Vec<_> = libraries.collect::<Result<_, _>>().map_err(failed)?;

        if is_checked {
            return self.check_under_checker(&program, &libraries);
        }
        let seeds = match self
            .directives
            .last("SEEDS")
            .filter(|_| !self.target.gpus().is_empty())
        {
            Some(line) => words(line)
                .iter()
                .map(|seed| Some(seed.parse().expect("SEEDS needs numbers")))
                .collect(),
            None => vec![None],
        };
        let repeats = env::var("TEST_REPEAT")
            .ok()
            .and_then(|count| count.parse().ok())
            .or(self.number("REPEAT"));
        for seed in seeds {
            for _ in 0..repeats.unwrap_or(1) {
                self.check_once(&libraries, || {
                    seed.into_iter().fold(program.run(), Run::seed)
                })?;
            }
        }
        // Red zones change how data is packed, and so which copies are joined.
        if self.also_runs_without_red_zones() {
            let tightly_packed = || program.run().env(RED_ZONES, "off");
            (self.check_once(&libraries, tightly_packed))
                .map_err(|error| format!("without red zones: {error}"))?;
        }
        for seed in self.seeds_for_running_ahead() {
            let ahead = || program.run().ahead().seed(seed);
            (self.run_each(&libraries, ahead, |outcome| {
                match self.has_failed_late(outcome) {
                    true => Ok(()),
                    false => self.judge(outcome),
                }
            }))
            .map_err(|error| format!("running ahead, with seed {seed}: {error}"))?;
        }
        Ok(())
    }

    /// A correct program gives no finding, unless it says which it is meant to give.
    fn check_under_checker(&self, program: &Binary, libraries: &[PathBuf]) -> Result<(), String> {
        if self.on_upstream || self.directives.last("FAILS-WITH").is_some() {
            return Ok(());
        }
        let intended = self.directive("FINDS");
        self.run_each(
            libraries,
            || program.run().checked(),
            |outcome| {
                let findings = regex(r"^[a-z]+(-[a-z]+)+: .*\n  (at|seen|\w+ by|copied) ");
                let mut findings = findings
                    .find_iter(&outcome.stderr)
                    .map(|found| found.as_str());
                let are_intended = findings.all(|finding| {
                    intended
                        .iter()
                        .any(|pattern| regex(pattern).is_match(finding))
                });
                expect(
                    are_intended,
                    "no other finding than those of FINDS",
                    outcome,
                )?;
                expect(
                    regex(r"^omptarget check: [^;]*\.$").is_match(&outcome.stderr),
                    "success",
                    outcome,
                )
            },
        )
    }

    /// Runs a program that is already built, once for each `ARGS` line.
    pub fn check_once(&self, libraries: &[PathBuf], start: impl Fn() -> Run) -> Result<(), String> {
        self.run_each(libraries, start, |outcome| self.judge(outcome))
    }

    fn run_each(
        &self,
        libraries: &[PathBuf],
        start: impl Fn() -> Run,
        judge: impl Fn(&Outcome) -> Result<(), String>,
    ) -> Result<(), String> {
        let lines = Some(self.directive("ARGS")).filter(|lines| !lines.is_empty());
        lines.unwrap_or(vec![""]).into_iter().try_for_each(|line| {
            judge(
                &self
                    .configure_run(start())
                    .args(libraries)
                    .args(words(line))
                    .finish(),
            )
        })
    }

    /// A fault in a region that ran ahead has a message of its own, and the host has gone on meanwhile.
    fn has_failed_late(&self, outcome: &Outcome) -> bool {
        let report = r"were in flight:\n.*__omp_offloading_(?s).*OMPTARGET_RUN_AHEAD=off";
        self.directives.last("FAILS-WITH").is_some()
            && outcome.failed_cleanly()
            && regex(report).is_match(&outcome.stderr)
    }

    /// Gives the run the program's environment.
    pub fn configure_run(&self, mut run: Run) -> Run {
        for setting in self.words("ENV") {
            let (name, value) = setting.split_once('=').expect("ENV needs NAME=value");
            run = run.env(name, value);
        }
        if let Some(seconds) = self.number("TIMEOUT") {
            run = run.time_limit(Duration::from_secs(seconds));
        }
        if self.on_upstream {
            run.upstream()
        } else {
            run
        }
    }

    fn judge(&self, outcome: &Outcome) -> Result<(), String> {
        let failures = self.directive("FAILS-WITH");
        if failures.is_empty() {
            expect(outcome.succeeded(), "success", outcome)?;
        } else {
            expect(
                outcome.failed_cleanly(),
                "a failure that is neither a crash nor a hang",
                outcome,
            )?;
        }
        for pattern in failures {
            expect(
                regex(pattern).is_match(&outcome.stderr),
                &format!("/{pattern}/ on stderr"),
                outcome,
            )?;
        }
        for (key, text) in [("STDOUT", &outcome.stdout), ("STDERR", &outcome.stderr)] {
            let mut from = 0;
            for pattern in self.directive(key) {
                let found = regex(pattern).find_at(text, from);
                expect(
                    found.is_some(),
                    &format!("/{pattern}/ next on {}", key.to_lowercase()),
                    outcome,
                )?;
                from = found.map_or(from, |found| found.end());
            }
            for pattern in self.directive("NEVER-PRINTS") {
                expect(
                    !regex(pattern).is_match(text),
                    &format!("no /{pattern}/"),
                    outcome,
                )?;
            }
        }
        Ok(())
    }
}

fn expect(holds: bool, what: &str, outcome: &Outcome) -> Result<(), String> {
    if holds {
        Ok(())
    } else {
        Err(format!("expected {what}\n{outcome}"))
    }
}

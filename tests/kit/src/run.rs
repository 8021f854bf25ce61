//! Running a built program on its devices.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use crate::outcome::TIME_LIMIT;
use crate::{Binary, Outcome, UPSTREAM_RUNTIME, clean_command, execute_within, omptarget};

/// The command that `TEST_WRAPPER` puts before each program, such as valgrind or an emulator.
pub fn wrapper() -> Vec<String> {
    let line = env::var("TEST_WRAPPER").unwrap_or_default();
    shlex::split(&line).unwrap_or_default()
}

/// One run of a program, with `OMP_TARGET_OFFLOAD=mandatory`, in an empty directory.
#[must_use]
pub struct Run {
    binary: Binary,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    /// The options of `omptarget run`. With none, the program is started directly.
    options: Vec<OsString>,
    subcommand: &'static str,
    wrapper: Vec<String>,
    count_calls: bool,
    keeps_environment: bool,
    limit: Duration,
}

impl Run {
    pub(crate) fn new(binary: &Binary) -> Self {
        let gpus = binary.target.gpus().join(",");
        let mut environment = vec![("OMP_TARGET_OFFLOAD".into(), "mandatory".into())];
        if binary.target.is_apu() {
            let names = ["OMPTARGET_SIM_APU", "HSA_XNACK"];
            environment.extend(names.map(|name| (name.into(), "1".into())));
        }
        Self {
            binary: binary.clone(),
            arguments: Vec::new(),
            environment,
            options: if gpus.is_empty() {
                Vec::new()
            } else {
                vec!["--sim".into(), gpus.into()]
            },
            wrapper: wrapper(),
            subcommand: "run",
            count_calls: false,
            keeps_environment: false,
            limit: TIME_LIMIT,
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.arguments.extend(
            arguments
                .into_iter()
                .map(|argument| argument.as_ref().to_owned()),
        );
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment
            .push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Seeds the simulator's scheduling.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options
            .extend(["--sim-seed".into(), seed.to_string().into()]);
        self
    }

    /// Under `omptarget check`.
    pub fn checked(mut self) -> Self {
        self.subcommand = "check";
        self
    }

    /// With `--run-ahead`.
    pub fn ahead(mut self) -> Self {
        self.options.push("--run-ahead".into());
        self
    }

    /// Runs on upstream's library.
    pub fn upstream(self) -> Self {
        self.runtime(UPSTREAM_RUNTIME)
    }

    /// Runs on another library.
    pub fn runtime(mut self, library: impl Into<PathBuf>) -> Self {
        self.options
            .extend(["--runtime".into(), library.into().into()]);
        self
    }

    /// Runs on whatever the caller's own environment selects, such as a real GPU.
    pub fn on_callers_devices(mut self) -> Self {
        self.keeps_environment = true;
        self
    }

    /// Runs under a program such as valgrind.
    pub fn wrapper(mut self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        self.wrapper = words.into_iter().map(Into::into).collect();
        self
    }

    /// Fills in [`Outcome::calls`] and [`Outcome::stats`].
    pub fn count_calls(mut self) -> Self {
        self.count_calls = true;
        self
    }

    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub fn finish(mut self) -> Outcome {
        let scratch = tempfile::tempdir().unwrap();
        let stats = scratch.path().join("stats.json");
        if self.count_calls {
            self.options
                .extend(["--sim-stats".into(), stats.clone().into()]);
        }
        let mut words = self
            .wrapper
            .into_iter()
            .map(OsString::from)
            .chain([self.binary.path.into()])
            .chain(self.arguments);
        let mut command = if self.keeps_environment {
            Command::new(words.next().unwrap())
        } else if self.options.is_empty() && self.subcommand == "run" {
            clean_command(words.next().unwrap())
        } else {
            let mut command = omptarget();
            command.arg(self.subcommand).args(self.options).arg("--");
            command
        };
        command
            .args(words)
            .envs(self.environment)
            .current_dir(&scratch);

        let mut outcome = execute_within(&mut command, self.limit);
        if self.count_calls {
            outcome.stats = serde_json::from_slice(&fs::read(stats).unwrap()).unwrap();
            outcome.calls = serde_json::from_value(outcome.stats["calls"].clone()).unwrap();
        }
        outcome
    }
}

//! Running a command to its end, or to a time limit.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, thread};

use regex_lite::Regex;

/// Far beyond what any test takes, even on a loaded machine.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(180);
/// How much of each stream a failure shows.
const SHOWN_BYTES: usize = 6000;

/// How a command ended.
pub struct Outcome {
    command: String,
    /// `None` if it ran out of time.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    /// Calls of each simulated driver function, if they were counted.
    pub calls: BTreeMap<String, u64>,
    /// All that `--sim-stats` wrote, if calls were counted.
    pub stats: serde_json::Value,
}

/// Runs `command` and captures its output.
pub fn execute(command: &mut Command) -> Outcome {
    execute_within(command, TIME_LIMIT)
}

/// As [`execute`], but ends the command and its children after `limit`.
pub fn execute_within(command: &mut Command, limit: Duration) -> Outcome {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone().unwrap())
        .stderr(stderr.try_clone().unwrap());
    let mut child = command
        .process_group(0)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let group = child.id().cast_signed();
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait().unwrap()));
    let status = ended.recv_timeout(limit).ok();
    if status.is_none() {
        // SAFETY: a plain system call, on the group of the child that is still running.
        unsafe { libc::killpg(group, libc::SIGKILL) };
    }
    let (stdout, stderr) = (contents(stdout), contents(stderr));
    Outcome {
        command: shell_line(command),
        status,
        stdout,
        stderr,
        calls: BTreeMap::new(),
        stats: serde_json::Value::Null,
    }
}

fn contents(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind()
        .and_then(|()| file.read_to_end(&mut bytes))
        .unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A line that repeats `command` when pasted into a shell.
pub(crate) fn shell_line(command: &Command) -> String {
    let quote = |word: &std::ffi::OsStr| {
        shlex::try_quote(&word.to_string_lossy())
            .unwrap()
            .into_owned()
    };
    let settings = command
        .get_envs()
        .filter_map(|(name, value)| Some(format!("{}={}", name.display(), quote(value?))));
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args())
        .map(quote);
    settings.chain(words).collect::<Vec<_>>().join(" ")
}

impl Outcome {
    /// The exit code, unless a signal or the time limit ended the command.
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    pub fn succeeded(&self) -> bool {
        self.code() == Some(0)
    }

    /// Whether it failed of its own accord: by a non-zero exit or `abort`, not by a crash or a hang.
    pub fn failed_cleanly(&self) -> bool {
        self.status.is_some_and(|status| {
            !status.success() && status.signal().is_none_or(|signal| signal == libc::SIGABRT)
        })
    }

    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        assert!(self.succeeded(), "expected success\n{self}");
        self
    }

    /// Asserts a clean failure whose standard error matches `pattern`.
    #[track_caller]
    pub fn assert_fails_with(&self, pattern: &str) -> &Self {
        assert!(self.failed_cleanly(), "expected a clean failure\n{self}");
        self.assert_stderr(pattern)
    }

    #[track_caller]
    pub fn assert_stdout(&self, pattern: &str) -> &Self {
        assert!(
            matches(pattern, &self.stdout),
            "expected /{pattern}/ on stdout\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn assert_stderr(&self, pattern: &str) -> &Self {
        assert!(
            matches(pattern, &self.stderr),
            "expected /{pattern}/ on stderr\n{self}"
        );
        self
    }
}

/// A pattern whose `^` and `$` match at the ends of lines.
pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?m){pattern}"))
        .unwrap_or_else(|error| panic!("bad pattern /{pattern}/: {error}"))
}

fn matches(pattern: &str, text: &str) -> bool {
    regex(pattern).is_match(text)
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ending = self
            .status
            .map_or("ran out of time".into(), |status| status.to_string());
        writeln!(f, "$ {}\n{ending}", self.command)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(
                    f,
                    "--- {name}\n{}",
                    text[..text.floor_char_boundary(SHOWN_BYTES)].trim_end()
                )?;
            }
        }
        Ok(())
    }
}

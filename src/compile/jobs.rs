//! The commands that a compiler's driver would run, for running them in another way.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::mend::Device;
use crate::process;

/// The option that only a device's compilation has.
pub const HOST_MODULE: &str = "-fopenmp-host-ir-file-path";

pub type Job = Vec<OsString>;

pub struct Jobs<'a> {
    driver: &'a Command,
    /// Takes the files that pass from one job to the next.
    pub scratch: TempDir,
    /// None, if the driver refuses its arguments.
    pub jobs: Vec<Job>,
    /// What the driver itself would have said.
    remarks: Vec<u8>,
}

impl<'a> Jobs<'a> {
    pub fn of(driver: &'a Command) -> Result<Self> {
        let mut plan = Self {
            driver,
            scratch: tempfile::tempdir().context("cannot make a temporary directory")?,
            jobs: Vec::new(),
            remarks: Vec::new(),
        };
        let mut list = plan.command(driver.get_program());
        // The driver would ask its own standard error, which is now a pipe.
        list.args(io::stderr().is_terminal().then_some("-fcolor-diagnostics"));
        let listing = list.arg("-###").args(driver.get_args()).output()?;
        if listing.status.success() {
            plan.read(&listing.stderr);
        }
        Ok(plan)
    }

    fn read(&mut self, listing: &[u8]) {
        let is_verbose = self.driver.get_args().any(|word| word == "-v");
        let mut job = Vec::new();
        for line in listing.split_inclusive(|&byte| byte == b'\n') {
            if is_verbose || (job.is_empty() && is_warning(line)) {
                self.remarks.extend(line);
            }
            if line.starts_with(b" \"") || !job.is_empty() {
                job.extend(line);
                // An argument may hold a line break, and the job then goes on in the next line.
                if let Some(words) = shlex::bytes::split(&job) {
                    (self.jobs).push(words.into_iter().map(OsString::from_vec).collect());
                    job.clear();
                }
            }
        }
    }

    fn command(&self, program: &OsStr) -> Command {
        let mut command = Command::new(program);
        let variables = self.driver.get_envs();
        command.envs(variables.filter_map(|(name, value)| Some((name, value?))));
        command.env("TMPDIR", self.scratch.path());
        command
    }

    /// Does as the driver would, with `run` in place of each job.
    pub fn run_each(&self, mut run: impl FnMut(&Job) -> Result<()>) -> Result<()> {
        io::stderr().write_all(&self.remarks)?;
        for (index, job) in self.jobs.iter().enumerate() {
            run(job).inspect_err(|_| {
                let outputs = self.jobs[index..]
                    .iter()
                    .filter_map(|job| value_of(job, "-o"));
                for stale in outputs.filter(|output| Path::new(output).is_file()) {
                    // The reason for the failure matters more than a file that stays.
                    let _ = fs::remove_file(stale);
                }
            })?;
        }
        Ok(())
    }

    pub fn run(&self, job: &Job) -> Result<()> {
        self.run_with(job, Stdio::inherit())
    }

    /// Gives the job's outcome and what it has said.
    pub fn run_quietly(&self, job: &Job) -> Result<(Result<()>, String)> {
        let file = self.scratch.path().join("diagnostics");
        let outcome = self.run_with(job, fs::File::create(&file)?.into());
        Ok((outcome, String::from_utf8_lossy(&fs::read(file)?).into()))
    }

    fn run_with(&self, job: &Job, diagnostics: Stdio) -> Result<()> {
        let status = process::outlive(self.command(&job[0]).args(&job[1..]).stderr(diagnostics))?;
        match status.code() {
            Some(0) => Ok(()),
            Some(_) => bail!(process::Failed(status)),
            None => bail!("{} was ended by {status}", job[0].display()),
        }
    }
}

fn is_warning(line: &[u8]) -> bool {
    let text = String::from_utf8_lossy(line);
    !text.starts_with(" \"") && (text.contains("warning: ") || text.contains("note: "))
}

pub fn has(job: &Job, option: &str) -> bool {
    job.iter().any(|word| word == option)
}

pub fn value_of<'a>(job: &'a Job, option: &str) -> Option<&'a OsString> {
    job.iter().skip_while(|word| *word != option).nth(1)
}

/// Removes each `option` and its value, and gives the values.
pub fn take_option(job: &mut Job, option: &str) -> Vec<OsString> {
    let mut values = Vec::new();
    while let Some(index) = job.iter().position(|word| word == option) {
        values.extend(job.drain(index..index + 2).skip(1));
    }
    values
}

/// `job`, which ends in `-x LANGUAGE SOURCE`, with `options` after its own.
pub fn with(job: &Job, options: &[impl AsRef<OsStr>]) -> Job {
    let (mut job, end) = (job.clone(), job.len() - 3);
    job.splice(
        end..end,
        options.iter().map(|option| option.as_ref().into()),
    );
    job
}

/// `job`, which ends in `-x LANGUAGE SOURCE`, with another input.
pub fn with_input(job: &Job, language: &str, file: &Path) -> Job {
    [&job[..job.len() - 2], &[language.into(), file.into()]].concat()
}

pub fn device_of(job: &Job) -> Device {
    let triple = value_of(job, "-triple").map_or("".into(), |name| name.to_string_lossy());
    match triple.split('-').next() {
        _ if !has(job, HOST_MODULE) => Device::Host,
        Some("nvptx" | "nvptx64") => Device::Nvidia,
        Some("amdgcn") => Device::Amd,
        _ => Device::Cpu,
    }
}

//! `omptarget check`: runs a program with the checker preloaded, and reports what that finds.

mod report;

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use omptarget_findings::DIRECTORY_VARIABLE;
use omptarget_layout::{Item, Layout};
use omptarget_record::ranks;

use crate::{process, run};
use report::Report;

#[derive(clap::Args)]
// Its group would have the same name as that of the flattened arguments.
#[group(skip)]
#[command(
    after_help = "The report goes to stderr. The status is 1 if anything was found, and else the program's.\n\
    Names and lines need a build with -g, the host's own reads one with --check, and races --sim.\n\n\
    Example:\n  omptarget cc -g --check solver.c -o solver && omptarget check -- ./solver"
)]
pub struct Arguments {
    /// Write the findings to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    #[command(flatten)]
    run: run::Arguments,
}

impl Arguments {
    pub fn run(&self, tree: &Layout) -> Result<ExitCode> {
        let checker = tree.path(Item::Checker);
        ensure!(
            checker.exists(),
            "the checker {} is missing",
            checker.display()
        );
        ensure!(
            !self.run.uses_other_runtime(),
            "only this runtime can be checked, so --runtime cannot be used"
        );
        let mut command = self.run.command_with(tree, Some(&checker))?;
        // A bad path is found before a long run.
        let json = self.json.as_deref().map(ranks::for_this_rank).map(|path| {
            let file =
                File::create(&path).with_context(|| format!("cannot write {}", path.display()));
            file.map(|file| (path, file))
        });
        let json = json.transpose()?;
        let directory = tempfile::tempdir().context("cannot make a directory for the findings")?;
        command.env(DIRECTORY_VARIABLE, std::path::absolute(&directory)?);
        // Each mapping then has storage of its own, at addresses that are never used again.
        command.env("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0");

        let status = process::outlive(&mut command)?;
        let report = Report::read(directory.path())?;
        // The file and the status matter even if nobody is reading.
        let _ = io::stderr().write_all(report.text(status).as_bytes());
        if let Some((path, mut file)) = json {
            writeln!(file, "{:#}", report.json(&command, status))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(if report.is_clean() {
            process::code_of(status)
        } else {
            ExitCode::FAILURE
        })
    }
}

//! `omptarget profile`: runs a program, and reports where its time and transfers went.
//!
//! Each process leaves a journal in a temporary directory. All analysis happens afterwards.

mod advice;
mod evidence;
mod holders;
mod html;
mod journal;
mod json;
mod summary;
mod text;
mod timeline;
mod units;
mod variables;
mod waste;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use omptarget_layout::Layout;
use omptarget_record::{JOURNAL_VARIABLE, ranks, trace};

use crate::{process, run};
use journal::{Entry, Journals};
use summary::{Run, Summary};

#[derive(clap::Args)]
// Its group would have the same name as that of the flattened arguments.
#[group(skip)]
#[command(
    after_help = "The report goes to stderr, and the status is the program's. \
    Names and lines need a program built with -g or -gline-tables-only.\n\n\
    Example:\n  omptarget profile --html report.html -- ./solver 1000"
)]
pub struct Arguments {
    /// Write the whole report to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Write a trace that Perfetto opens to FILE
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Write one self-contained page, with a timeline and memory over time, to FILE
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    run: run::Arguments,
}

impl Arguments {
    pub fn run(&self, tree: &Layout) -> Result<ExitCode> {
        let mut command = self.run.command(tree)?;
        // A bad path is found before a long run.
        let create = |path: &Option<PathBuf>| path.as_deref().map(Output::create).transpose();
        let (json, trace, html) = (
            create(&self.json)?,
            create(&self.trace)?,
            create(&self.html)?,
        );
        let directory = tempfile::tempdir().context("cannot make a directory for the records")?;
        command.env(JOURNAL_VARIABLE, std::path::absolute(&directory)?);

        let started = Instant::now();
        let status = process::outlive(&mut command)?;
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let run = Run {
            command: words.map(|word| word.to_string_lossy().into()).collect(),
            nanoseconds: started.elapsed().as_nanos() as u64,
            status,
            is_simulated: command.get_envs().any(|(name, _)| name == "OMPTARGET_SIM"),
        };

        let journals = Journals::in_directory(directory.path())?;
        let summary = Summary::of(run, &journals)?;
        // The files matter even if nobody is reading.
        let _ = text::write(&summary, &mut io::stderr().lock());
        Output::fill(json, |out| Ok(json::write(&summary, out)?))?;
        Output::fill(trace, |out| write_trace(&journals, out))?;
        Output::fill(html, |out| html::write(&summary, &journals, out))?;
        Ok(process::code_of(status))
    }
}

struct Output(PathBuf, File);

impl Output {
    fn create(path: &Path) -> Result<Self> {
        let path = ranks::for_this_rank(path);
        let file =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(path, file))
    }

    fn fill(output: Option<Self>, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let Some(Self(path, file)) = output else {
            return Ok(());
        };
        let mut out = BufWriter::new(file);
        write(&mut out)
            .and_then(|()| Ok(out.flush()?))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn write_trace(journals: &Journals, out: &mut dyn Write) -> Result<()> {
    out.write_all(trace::HEAD.as_bytes())?;
    for journal in journals.iter() {
        let mut encoder = trace::Encoder::default();
        journal.read(|entry| match entry {
            Entry::Text(text) => {
                encoder.define(text);
                Ok(())
            }
            Entry::Record(record) => out.write_all(encoder.encode(&record)),
        })?;
    }
    Ok(out.write_all(trace::TAIL.as_bytes())?)
}

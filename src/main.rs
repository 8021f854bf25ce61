//! The `omptarget` command.

mod compile;
mod process;
mod run;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use omptarget_layout::Layout;

use compile::Language;

/// Builds, runs and inspects OpenMP offload programs with libomptarget-rs
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Compile and link C with clang
    Cc(compile::Arguments),
    /// Compile and link C++ with clang++
    #[command(name = "c++")]
    Cxx(compile::Arguments),
    /// Compile and link Fortran with flang
    Fc(compile::Arguments),
    /// Run an existing binary on this runtime, or on simulated GPUs
    Run(run::Arguments),
}

/// The tree that this command belongs to.
fn own_tree() -> Result<Layout> {
    let command = env::current_exe().context("cannot tell where this command is")?;
    let prefix = command.ancestors().nth(2).unwrap_or(&command);
    Layout::installed_at(prefix).with_context(|| {
        format!(
            "{} is not part of an installed tree; run `make install`",
            command.display()
        )
    })
}

fn act(action: Action) -> Result<()> {
    let tree = own_tree()?;
    // Taken as typed: clap would swallow a `--` that is meant for the compiler.
    let compile = |language| {
        compile::run(
            &tree,
            language,
            env::args_os().skip(2).collect::<Vec<OsString>>(),
        )
    };
    match action {
        Action::Cc(_) => compile(Language::C),
        Action::Cxx(_) => compile(Language::Cxx),
        Action::Fc(_) => compile(Language::Fortran),
        Action::Run(arguments) => Err(process::replace_with(&mut arguments.command(&tree)?)),
    }
}

fn main() -> ExitCode {
    match act(Cli::parse().action) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("omptarget: {error:#}");
            process::exit_code(&error)
        }
    }
}

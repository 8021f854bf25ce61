//! The `omptarget` command.

mod check;
mod compile;
mod info;
mod inspect;
mod link;
mod machine;
mod mend;
mod process;
mod profile;
mod response_files;
mod run;
mod table;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use omptarget_layout::{DRIVERS, Item, Layout};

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
    /// Run a program, and report its kernels, its transfers and the needless ones
    Profile(profile::Arguments),
    /// Run a program, and report stale data, unwritten reads and races
    Check(check::Arguments),
    /// List the plugins, devices and compilers, and say why any is missing
    Info,
    /// List the device images and kernels in a file, and whether each suits this machine
    Inspect(inspect::Arguments),
    /// Print a shell's completion script
    Completions { shell: Shell },
}

/// The tree that this command carries or belongs to.
fn own_tree() -> Result<Layout> {
    let command = env::current_exe().context("cannot tell where this command is")?;
    let prefix =
        omptarget_carried::prefix()?.or_else(|| Some(command.ancestors().nth(2)?.to_owned()));
    Layout::installed_at(&prefix.unwrap_or_default()).with_context(|| {
        format!(
            "{} is not part of an installed tree; use `make install`, or `cargo install` with `--features carry-tree`",
            command.display()
        )
    })
}

fn act(action: Action) -> Result<ExitCode> {
    // Taken as typed: clap would swallow a `--` that is meant for the compiler.
    let compile = |language| compile::run(&own_tree()?, language, env::args_os().skip(2).collect());
    let done = match action {
        Action::Cc(_) => compile(Language::C),
        Action::Cxx(_) => compile(Language::Cxx),
        Action::Fc(_) => compile(Language::Fortran),
        Action::Run(arguments) => Err(process::replace_with(&mut arguments.command(&own_tree()?)?)),
        Action::Profile(arguments) => return arguments.run(&own_tree()?),
        Action::Check(arguments) => return arguments.run(&own_tree()?),
        Action::Info => Ok(info::write(&own_tree()?, &mut io::stdout())?),
        Action::Inspect(arguments) => arguments.write(&own_tree()?, &mut io::stdout()),
        Action::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "omptarget", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    };
    done.map(|()| ExitCode::SUCCESS)
}

/// The links to the command each stand for one of its jobs, and have no options of their own.
fn act_by_name() -> Result<ExitCode> {
    let mut words = env::args_os();
    let name = words.next().unwrap_or_default();
    let arguments: Vec<OsString> = words.collect();
    let is = |item| Path::new(&name).file_name() == Layout::new("", "").path(item).file_name();
    if is(Item::LinkerWrapper) {
        return link::run(arguments);
    }
    if Path::new(&name).ends_with(link::registers::PTXAS) {
        return Err(link::registers::become_ptxas(arguments));
    }
    let languages = [Language::C, Language::Cxx, Language::Fortran];
    let mut drivers = DRIVERS.into_iter().zip(languages);
    match drivers.find(|(driver, _)| is(Item::Driver(driver))) {
        Some((_, language)) => {
            compile::run(&own_tree()?, language, arguments).map(|()| ExitCode::SUCCESS)
        }
        None => act(Cli::parse().action),
    }
}

fn main() -> ExitCode {
    match act_by_name() {
        Ok(code) => code,
        // The reader, such as `head`, has seen enough.
        Err(error)
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            if !error.is::<process::Failed>() {
                eprintln!("omptarget: {error:#}");
            }
            process::exit_code(&error)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_is_well_formed() {
        Cli::command().debug_assert();
    }
}

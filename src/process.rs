//! Finding and starting other programs.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fmt, io};

/// A program could not be started.
#[derive(Debug)]
struct CannotRun(PathBuf, io::Error);

impl fmt::Display for CannotRun {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(program, cause) = self;
        write!(f, "cannot run {}: {cause}", program.display())?;
        if cause.kind() == io::ErrorKind::NotFound
            && program.components().count() == 1
            && program.is_file()
        {
            write!(f, "; did you mean ./{}?", program.display())?;
        }
        Ok(())
    }
}

impl std::error::Error for CannotRun {}

/// Becomes `command`, so that signals and the exit status are its own. Returns only on failure.
pub fn replace_with(command: &mut Command) -> anyhow::Error {
    let cause = command.exec();
    CannotRun(command.get_program().into(), cause).into()
}

/// The status for `error`: a shell's 127 or 126 if a program could not be started.
pub fn exit_code(error: &anyhow::Error) -> ExitCode {
    match error.downcast_ref() {
        Some(CannotRun(_, cause)) if cause.kind() == io::ErrorKind::NotFound => 127.into(),
        Some(_) => 126.into(),
        None => ExitCode::FAILURE,
    }
}

pub fn find_on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(&name))
        .find(|path| path.is_file())
}

/// Puts `entries` first in the colon-separated list that `variable` holds for `command`.
pub fn prepend(
    command: &mut Command,
    variable: &str,
    entries: &[impl AsRef<OsStr>],
) -> anyhow::Result<()> {
    let mut list = Vec::new();
    for entry in entries.iter().map(AsRef::as_ref) {
        let fits = !entry.as_encoded_bytes().contains(&b':');
        anyhow::ensure!(
            fits,
            "{} holds a colon, which {variable} cannot carry",
            entry.display()
        );
        list.push(entry);
    }
    let inherited = env::var_os(variable).unwrap_or_default();
    if !inherited.is_empty() {
        list.push(&inherited);
    }
    command.env(variable, list.join(OsStr::new(":")));
    Ok(())
}

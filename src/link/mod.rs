//! Stands in front of clang's linker wrapper, and chooses the device code that it sees.
//!
//! That wrapper links the device code of every file that is named: an archive's twice if it is
//! named twice, and that of members which nothing needs. To keep a file's device code from it, we
//! name the file through a linker script, which only the host's linker reads.

mod advice;
mod command_line;
mod inputs;
mod members;
pub mod registers;
mod selection;
mod unit;

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, bail};
use omptarget_toolchain::joined;

use crate::{process, response_files};
use inputs::{Inputs, Kind};
use selection::Selection;
pub use unit::HOST_DEVICE;
use unit::Unit;

/// An option of ours, followed by the path of the compiler's own wrapper.
pub const REAL_WRAPPER: &str = "--omptarget-wrapper=";
/// An option of ours: the host device is among the link's targets.
pub const FOR_HOST_DEVICE: &str = "--omptarget-host-device";
/// The wrapper's option, from clang 21 on, for a target whose code it should take from archives.
pub const SHOULD_EXTRACT: &str = "--should-extract=";

/// The targets of the files that a compiler's `arguments` name. Those of shared libraries count
/// only if the other files are for no GPU.
pub fn targets_of_inputs(arguments: &[OsString]) -> BTreeSet<&'static str> {
    let mut words = Vec::new();
    for argument in arguments.iter().filter(|word| *word != "-Xlinker") {
        match argument.as_bytes().strip_prefix(b"-Wl,") {
            Some(list) => words.extend(
                (list.split(|&byte| byte == b',')).map(|word| OsStr::from_bytes(word).to_owned()),
            ),
            None => words.push(argument.clone()),
        }
    }
    let library_path = env::var_os("LIBRARY_PATH").unwrap_or_default();
    let dirs = env::split_paths(&library_path).filter(|dir| dir.is_dir());
    words.extend(dirs.map(|dir| joined("-L", &dir)));
    let inputs = Inputs::read(&response_files::expand(words));
    let of = |is_shared: bool| -> BTreeSet<_> {
        let files = inputs.files.iter();
        let files = files.filter(|input| (input.kind == Kind::SharedLibrary) == is_shared);
        let units = files.flat_map(|input| &input.units);
        units.flat_map(Unit::targets).collect()
    };
    let mut targets = of(false);
    if targets.iter().all(|target| *target == HOST_DEVICE) {
        targets.extend(of(true));
    }
    targets
}

pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut words = response_files::expand(arguments);
    let wrapper = values_of(&words, REAL_WRAPPER).last();
    let mut command = Command::new(wrapper.context("only `omptarget cc` runs this wrapper")?);
    let is_for_host_device = words.iter().any(|word| word == FOR_HOST_DEVICE);
    words.retain(|word| {
        word != FOR_HOST_DEVICE && !word.as_bytes().starts_with(REAL_WRAPPER.as_bytes())
    });

    let inputs = Inputs::read(&words);
    let linked = members::linked_units(&inputs);
    if let Some(reason) = advice::refusal(&linked) {
        bail!(reason);
    }
    let requested: Vec<_> = values_of(&words, SHOULD_EXTRACT).collect();
    let selection = Selection::new(&linked, &requested, is_for_host_device);
    for warning in advice::incomplete_files(&linked, &selection.targets) {
        eprintln!("omptarget: warning: {warning}");
    }

    let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
    command.args(command_line::rewrite(
        &words,
        &inputs,
        &selection,
        scratch.path(),
    )?);
    let (mut status, mut diagnostics) = attempt(&mut command, scratch.path())?;
    // ptxas stops at one kernel, and the next may have still fewer.
    let mut imposed = u32::MAX;
    while let Some(limit) = registers::limit_in(&String::from_utf8_lossy(&diagnostics))
        && limit < imposed
    {
        imposed = limit;
        let mirror = tempfile::tempdir_in(&scratch)?;
        let mut limited = registers::limited(&command, limit, mirror.path())?;
        (status, diagnostics) = attempt(&mut limited, scratch.path())?;
    }
    io::stderr().write_all(&diagnostics)?;
    if !status.success() {
        for note in advice::undefined_symbols(&linked, &selection.targets) {
            eprintln!("omptarget: {note}");
        }
    }
    Ok(process::code_of(status))
}

/// Runs the wrapper, and keeps what it says.
fn attempt(wrapper: &mut Command, scratch: &Path) -> Result<(ExitStatus, Vec<u8>)> {
    let file = scratch.join("diagnostics");
    let status = process::outlive(wrapper.stderr(File::create(&file)?))?;
    Ok((status, fs::read(file)?))
}

/// What follows `option` in each word that starts with it.
fn values_of<'a>(words: &'a [OsString], option: &'a str) -> impl Iterator<Item = &'a OsStr> {
    let values = (words.iter()).filter_map(|word| word.as_bytes().strip_prefix(option.as_bytes()));
    values.map(OsStr::from_bytes)
}

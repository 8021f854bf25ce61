//! `ieee_arithmetic` for programs that are built for NVIDIA GPUs.
//!
//! flang 22 has one set of module files for all targets. That module's file declares procedures for
//! `real(10)`, which NVIDIA's target lacks, so any source file that uses it is refused, even if only
//! its host code does. We give flang a copy without them, on the host too, since a module of the
//! user's records the checksum of each module that it uses.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::hash::Hasher;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::flang_rejected::TOOL;
use super::jobs::{Job, has};

const MODULE: &str = "ieee_arithmetic";
const MODULE_DIR: &str = "include/flang";

/// Has `jobs` read the copy, if they may use the module.
pub fn adapt(jobs: &mut [Job], scratch: &Path) -> Result<()> {
    let mut compilations: Vec<_> = jobs.iter_mut().filter(|job| has(job, "-fc1")).collect();
    if compilations.iter().any(|job| may_use_module(job)) {
        let flang = install_beside_copy(compilations[0][0].as_ref(), &scratch.join("flang"))
            .with_context(|| format!("cannot adapt {MODULE} to NVIDIA GPUs"))?;
        for job in &mut compilations {
            job[0] = flang.clone().into();
        }
    }
    Ok(())
}

/// Whether the source file names it, or any module that the file could use does.
fn may_use_module(job: &Job) -> bool {
    let is_dir_option = |word: &OsString| word == "-I" || word == "-module-dir";
    let dirs = job
        .array_windows()
        .filter(|[option, _]| is_dir_option(option));
    let dirs = dirs.map(|[_, dir]| Path::new(dir)).chain([Path::new(".")]);
    let entries = dirs.flat_map(fs::read_dir).flatten().flatten();
    let modules = (entries.map(|entry| entry.path()))
        .filter(|file| file.extension().is_some_and(|extension| extension == "mod"));
    let files = job.last().map(PathBuf::from).into_iter().chain(modules);
    let mut texts = files.flat_map(fs::read);
    texts.any(|text| {
        String::from_utf8_lossy(&text)
            .to_lowercase()
            .contains(MODULE)
    })
}

/// flang takes intrinsic modules only from beside its own file, so that is copied to `prefix`.
fn install_beside_copy(flang: &Path, prefix: &Path) -> Result<PathBuf> {
    let flang = flang.canonicalize()?;
    let real = flang.ancestors().nth(2).context("flang has no prefix")?;
    let (modules, copy) = (prefix.join(MODULE_DIR), prefix.join("bin/flang"));
    fs::create_dir_all(&modules)?;
    fs::create_dir(prefix.join("bin"))?;
    fs::copy(&flang, &copy)?;
    symlink(flang.with_file_name(TOOL), copy.with_file_name(TOOL))?;
    symlink(real.join("lib"), prefix.join("lib"))?;
    for entry in fs::read_dir(real.join(MODULE_DIR))? {
        let entry = entry?;
        let (original, adapted) = (entry.path(), modules.join(entry.file_name()));
        if original.ends_with(format!("{MODULE}.mod")) {
            fs::write(adapted, adapt_module(&fs::read_to_string(original)?))?;
        } else {
            symlink(original, adapted)?;
        }
    }
    Ok(copy)
}

/// The first line ends in the checksum of the rest.
fn adapt_module(text: &str) -> String {
    let (header, body) = text.split_once('\n').unwrap_or_default();
    let body = without_extended_precision(body);
    let mut checksum = fnv::FnvHasher::default();
    checksum.write(body.as_bytes());
    let start = header.trim_end_matches(|c| c != ':');
    format!("{start}{:016x}\n{body}", checksum.finish())
}

fn without_extended_precision(body: &str) -> String {
    let (mut kept, mut dropped) = (Vec::new(), HashSet::new());
    let mut block_start = 0;
    for line in body.split_inclusive('\n') {
        if line == "interface\n" {
            block_start = kept.len();
        }
        kept.push(line);
        if line == "end interface\n" {
            let block: &[&str] = &kept[block_start..];
            if block.iter().any(|line| line.starts_with("real(10)")) {
                // The second line is like `elemental function NAME(x)`.
                dropped.extend(
                    block[1]
                        .split('(')
                        .take(1)
                        .flat_map(|start| start.rsplit(' ').next()),
                );
                kept.truncate(block_start);
            }
            block_start = kept.len();
        }
    }
    let names_dropped = |line: &str| {
        (line.trim_end().rsplit_once("::")).is_some_and(|(_, name)| dropped.contains(name))
    };
    kept.retain(|line| !names_dropped(line));
    kept.concat()
}

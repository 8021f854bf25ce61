//! Fits the functions that an NVIDIA kernel calls into the registers that its threads have.
//!
//! A thread of a 1024-thread team has 64. ptxas gives a function that is not inlined up to 255,
//! whoever calls it, and the link then fails. A limit would slow other programs' functions, so it
//! is set only after that failure. Kernels keep the registers that their own teams allow.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use omptarget_toolchain::joined;
use omptarget_toolchain::vendor::cuda_toolkit;

use super::{SHOULD_EXTRACT, values_of};
use crate::process;

/// The name under which we stand in for it.
pub const PTXAS: &str = "ptxas";
const TOOLKIT: &str = "--cuda-path=";
const REAL_PTXAS: &str = "OMPTARGET_INTERNAL_PTXAS";
const OPTION_FOR_PTXAS: &str = "OMPTARGET_INTERNAL_PTXAS_OPTION";

/// The lowest limit that a failed link has complained of.
pub fn limit_in(diagnostics: &str) -> Option<u32> {
    let complaints = diagnostics.split("with max regcount of ").skip(1);
    complaints
        .filter_map(|rest| rest.split(' ').next()?.parse().ok())
        .min()
}

/// The same call of the linker wrapper, with the limit. That has no way to pass ptxas an option, so
/// it is given a toolkit of links in the empty directory `mirror`, where we are ptxas.
pub fn limited(wrapper: &Command, limit: u32, mirror: &Path) -> Result<Command> {
    let words: Vec<OsString> = wrapper.get_args().map(Into::into).collect();
    // flang's driver names none.
    let named = values_of(&words, TOOLKIT).last().map(PathBuf::from);
    let toolkit = path::absolute(named.or_else(cuda_toolkit).context("no CUDA toolkit")?)?;
    fs::create_dir(mirror.join("bin"))?;
    for part in ["bin/nvlink", "include", "nvvm"] {
        symlink(toolkit.join(part), mirror.join(part))?;
    }
    symlink(env::current_exe()?, mirror.join("bin").join(PTXAS))?;

    let mut limited = Command::new(wrapper.get_program());
    limited
        .args(&words)
        .arg(joined(TOOLKIT, mirror))
        .env(REAL_PTXAS, toolkit.join("bin").join(PTXAS))
        .env(OPTION_FOR_PTXAS, format!("-maxrregcount={limit}"));
    // A wrapper that knows this option no longer hands the toolkit on by itself.
    if values_of(&words, SHOULD_EXTRACT).next().is_some() {
        let for_device = format!("--device-compiler=nvptx64-nvidia-cuda={TOOLKIT}");
        limited.arg(joined(&for_device, mirror));
    }
    Ok(limited)
}

/// Returns only on failure.
pub fn become_ptxas(arguments: Vec<OsString>) -> anyhow::Error {
    let Some((real, option)) = env::var_os(REAL_PTXAS).zip(env::var_os(OPTION_FOR_PTXAS)) else {
        return anyhow::anyhow!("only `omptarget cc` runs this stand-in for ptxas");
    };
    process::replace_with(Command::new(real).arg(option).args(arguments))
}

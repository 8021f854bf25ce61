//! `omptarget run`: puts a runtime, and perhaps simulated drivers, under an existing binary.
//!
//! A binary's `RPATH` outranks `LD_LIBRARY_PATH`, so the runtime is preloaded. The loader would
//! still fetch upstream's library for any soname other than the preloaded one, so an empty library
//! for each of those is preloaded behind it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use object::Endianness;
use object::elf::{DT_NEEDED, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use omptarget_layout::{Item, Layout, SONAME_VERSIONS};

use crate::process::prepend;

#[derive(clap::Args)]
#[command(
    after_help = "The command ends as the program ends, with its status or its signal.\n\n\
    Example:\n  omptarget run --sim sm_90 -- ./solver 1000"
)]
pub struct Arguments {
    /// Run on simulated GPUs, one for each architecture: sm_90, gfx90a, gfx942
    #[arg(long, value_name = "ARCH[,ARCH]", value_delimiter = ',', value_parser = architecture)]
    sim: Vec<String>,

    /// Write the number of calls of each driver function to FILE, as JSON
    #[arg(long, value_name = "FILE", requires = "sim")]
    sim_stats: Option<PathBuf>,

    /// Interleave the simulated threads, teams and streams as this seed dictates
    #[arg(long, value_name = "N", requires = "sim", value_parser = seed)]
    sim_seed: Option<u64>,

    /// Return from a construct once it is queued, if the host cannot see its work
    #[arg(long)]
    run_ahead: bool,

    /// Use this libomptarget instead of ours, for comparison
    #[arg(long, value_name = "FILE")]
    runtime: Option<PathBuf>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

fn architecture(text: &str) -> Result<String> {
    let name = text.trim().to_lowercase();
    let number = name
        .strip_prefix("sm_")
        .or_else(|| name.strip_prefix("gfx"));
    let plausible = number.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()));
    ensure!(
        plausible,
        "expected a GPU architecture such as sm_90 or gfx90a"
    );
    Ok(name)
}

fn seed(text: &str) -> Result<u64> {
    let text = text.trim().to_lowercase();
    Ok(text
        .strip_prefix("0x")
        .map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16))?)
}

impl Arguments {
    /// The program, with the environment that the options ask for.
    pub fn command(&self, tree: &Layout) -> Result<Command> {
        self.command_with(tree, None)
    }

    pub fn uses_other_runtime(&self) -> bool {
        self.runtime.is_some()
    }

    /// The same, with one more library preloaded.
    pub fn command_with(&self, tree: &Layout, library: Option<&Path>) -> Result<Command> {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]);

        // LD_PRELOAD cannot carry a space, so it gets bare names and the search path does the rest.
        let mut search = vec![tree.path(Item::PreloadDir)];
        let name_of = |item| tree.path(item).file_name().unwrap_or_default().to_owned();
        let mut preload = match &self.runtime {
            Some(runtime) => other_runtime(runtime, &mut search)?,
            None => {
                let library = tree.path(Item::Library);
                ensure!(
                    library.exists(),
                    "the runtime {} is missing",
                    library.display()
                );
                vec![name_of(Item::PreloadLink)]
            }
        };
        preload.extend(SONAME_VERSIONS.map(|version| name_of(Item::PreloadShim(version))));

        if let Some((directory, name)) =
            library.and_then(|path| path.parent().zip(path.file_name()))
        {
            search.push(directory.into());
            preload.push(name.into());
        }
        if self.run_ahead {
            command.env("OMPTARGET_RUN_AHEAD", "on");
        }
        if !self.sim.is_empty() {
            self.simulate(tree, &mut command)?;
            search.insert(0, tree.path(Item::SimulatorDir));
        }
        prepend(&mut command, "LD_PRELOAD", &preload)?;
        prepend(&mut command, "LD_LIBRARY_PATH", &search)?;
        Ok(command)
    }

    fn simulate(&self, tree: &Layout, command: &mut Command) -> Result<()> {
        for arch in &self.sim {
            let driver = if arch.starts_with("sm_") {
                "libcuda.so.1"
            } else {
                "libhsa-runtime64.so.1"
            };
            let driver = tree.path(Item::SimulatorDir).join(driver);
            ensure!(
                driver.exists(),
                "cannot simulate {arch}: this installation lacks {}",
                driver.display()
            );
        }
        command.env("OMPTARGET_SIM", self.sim.join(","));
        if let Some(seed) = self.sim_seed {
            command.env("OMPTARGET_SIM_SEED", seed.to_string());
        }
        if let Some(file) = &self.sim_stats {
            // This stands if the program never reaches a driver, and finds a bad path before a long run.
            fs::write(file, "{\"calls\": {}}\n")
                .with_context(|| format!("cannot write {}", file.display()))?;
            command.env("OMPTARGET_SIM_STATS", std::path::absolute(file)?);
        }
        Ok(())
    }
}

/// What to preload for `--runtime`. Upstream's library works only behind libomp, which forwards
/// device queries to the next library in load order.
fn other_runtime(file: &Path, search: &mut Vec<PathBuf>) -> Result<Vec<OsString>> {
    let needed = needed_libraries(file)
        .with_context(|| format!("cannot use {} as a runtime", file.display()))?;
    let mut preload: Vec<OsString> = needed
        .into_iter()
        .filter(|name| name.starts_with("libomp."))
        .map(Into::into)
        .collect();
    let file = std::path::absolute(file)?;
    match (file.parent(), file.file_name()) {
        (Some(dir), Some(name)) if file.as_os_str().as_encoded_bytes().contains(&b' ') => {
            ensure!(
                !name.as_encoded_bytes().contains(&b' '),
                "the loader cannot preload a file whose name holds a space"
            );
            search.push(dir.to_owned());
            preload.push(name.to_owned());
        }
        _ => preload.push(file.into()),
    }
    Ok(preload)
}

fn needed_libraries(file: &Path) -> Result<Vec<String>> {
    let data = &*fs::read(file)?;
    let header = FileHeader64::<Endianness>::parse(data).context("it is not a 64-bit ELF file")?;
    let endian = header.endian()?;
    let sections = header.sections(endian, data)?;
    let Some((entries, strings)) = sections.dynamic(endian, data)? else {
        bail!("it is not a shared library");
    };
    let strings = sections.strings(endian, data, strings)?;
    let needed = entries
        .iter()
        .filter(|entry| entry.tag32(endian) == Some(DT_NEEDED));
    needed
        .map(|entry| Ok(String::from_utf8_lossy(entry.string(endian, strings)?).into_owned()))
        .collect()
}

//! Compiles Fortran in three steps, with [`crate::mend::flang`]'s mends between them: to flang's own
//! intermediate code, from there to LLVM's, and from that to what the driver asked for.
//!
//! For NVIDIA GPUs the driver would assemble each source file on its own, so nothing of the device
//! runtime would be inlined, and no single PTX module would exist to embed or to simulate. Those
//! compilations end in bitcode instead.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use omptarget_layout::{AMDGCN, FORTRAN_BITCODE, Layout, NVPTX};
use omptarget_toolchain::{Compiler, Request, vendor};

use super::jobs::{
    HOST_MODULE, Job, Jobs, device_of, has, take_option, value_of, with, with_input,
};
use super::{flang_modules, flang_rejected, flang_requirements, flang_version};
use crate::mend::flang::{KNOWN_VERSIONS, OF_CODE, OF_CONSTRUCTS, diagnostics, private_scalars};
use crate::mend::{Compilation, Device, checking, llvm, mlir};

const ACTIONS: [&str; 4] = ["-emit-llvm-bc", "-emit-llvm", "-emit-obj", "-S"];
const LINK_BITCODE: &str = "-mlink-builtin-bitcode";
const DEBUG_LEVEL: &str = "-debug-info-kind=";

pub struct Flang<'a> {
    pub tree: &'a Layout,
    pub compiler: &'a Compiler,
    pub is_checked: bool,
    pub libdevice: Option<PathBuf>,
}

impl Flang<'_> {
    /// Does the work of `driver`, and returns false if that compiles no Fortran.
    pub fn build(&self, driver: &Command, request: &Request) -> Result<bool> {
        if request.has(&["-E", "-fsyntax-only"]) {
            return Ok(false);
        }
        let mut plan = Jobs::of(driver)?;
        if !plan.jobs.iter().any(compiles_source) {
            return Ok(false);
        }
        let (name, version) = (self.compiler.path.display(), self.compiler.major);
        ensure!(
            llvm::load(self.compiler),
            "{name} has no libLLVM.so beside it, without which its faults cannot be mended; use a flang that has"
        );
        if !KNOWN_VERSIONS.contains(&version) {
            eprintln!(
                "omptarget: warning: the faults of flang {version} are not known, and its regions may give wrong results; use flang {}",
                KNOWN_VERSIONS.end()
            );
        }
        if plan.jobs.iter().any(is_assembler) {
            flang_modules::adapt(&mut plan.jobs, plan.scratch.path())?;
        }
        plan.run_each(|job| match job {
            _ if is_assembler(job) => Ok(()),
            _ if compiles_source(job) => self.compile(&plan, job),
            _ => plan.run(job),
        })?;
        Ok(true)
    }

    fn compile(&self, plan: &Jobs, job: &Job) -> Result<()> {
        let device = device_of(job);
        let runtime_dir = match device {
            Device::Nvidia => Some(vendor::device_dir(self.tree, self.compiler, NVPTX)),
            Device::Amd => Some(vendor::device_dir(self.tree, self.compiler, AMDGCN)),
            _ => None,
        };
        let device_runtime = runtime_dir.as_ref().map(|dir| dir.join("libompdevice.a"));
        let host_module = value_of(job, HOST_MODULE).map(|code| constructs_for(plan, code));
        let compilation = Compilation {
            version: self.compiler.major,
            device,
            host_module: host_module.as_deref(),
            device_runtime: device_runtime.as_deref().filter(|archive| archive.exists()),
        };
        let is_instrumented = self.is_checked && device == Device::Host;
        let mut job = job.clone();
        let mut libraries: Vec<OsString> = Vec::new();
        libraries.extend(
            runtime_dir
                .map(|dir| dir.join(FORTRAN_BITCODE))
                .filter(|file| file.exists())
                .map(Into::into),
        );
        libraries.extend(take_option(&mut job, LINK_BITCODE));
        libraries.extend(
            self.libdevice
                .iter()
                .filter(|_| device == Device::Nvidia)
                .map(Into::into),
        );

        let Some(file) = lower(plan, &job, &compilation, is_instrumented)? else {
            return plan.run(&with(&job, &["-w"]));
        };
        let mut module = llvm::Module::read(&file)?;
        let source = job.last().context("a job has words")?;
        module.set_source_file(
            &source.to_string_lossy(),
            &env::current_dir()?.to_string_lossy(),
        );
        compilation.mend(&mut module, OF_CODE)?;
        if is_instrumented {
            checking::instrument_fortran(&module);
        }
        module.write(&file)?;

        let mut last = with_input(&job, "ir", &file);
        take_option(&mut last, HOST_MODULE);
        last.retain(|word| !starts_with(word, "-fopenmp-version="));
        for library in libraries {
            last = with(&last, &[LINK_BITCODE.into(), library]);
        }
        if let Some(object) = assembled_from(&job, &plan.jobs) {
            last = writing(&last, "-emit-llvm-bc", object.as_ref());
        }
        plan.run(&last)
    }
}

/// Gives the file with the source's unoptimised IR, or `None` if the source has nothing to mend.
fn lower(
    plan: &Jobs,
    job: &Job,
    compilation: &Compilation,
    is_instrumented: bool,
) -> Result<Option<PathBuf>> {
    const GENERIC_SYNTAX: [&str; 4] = [
        "-mmlir",
        "-mlir-print-op-generic",
        "-mmlir",
        "-mlir-print-debuginfo",
    ];
    const NO_PASSES: [&str; 4] = [
        "-mllvm",
        "-opt-bisect-limit=0",
        "-mllvm",
        "-opt-bisect-verbose=false",
    ];
    let constructs = constructs_for(plan, value_of(job, "-o").context("a job has an output")?);
    let code = plan.scratch.path().join("source.bc");
    let raised = flang_version::keeping_thread_limits(job);
    let first = writing(raised.as_ref().unwrap_or(job), "-emit-hlfir", &constructs);
    let mut first = with(&first, &GENERIC_SYNTAX);
    let (mut outcome, mut said) = plan.run_quietly(&first)?;
    if outcome.is_err() && diagnostics::needs_private_on_target(&said) {
        first = with(&first, &diagnostics::PRIVATE_ON_TARGET);
        (outcome, said) = plan.run_quietly(&first)?;
    }
    if let Some(warnings) = diagnostics::before_rejection(&said)
        && flang_rejected::recover(plan, &first, &constructs)?
    {
        (outcome, said) = (Ok(()), warnings.into());
    }
    (said.split_inclusive('\n'))
        .filter(|line| raised.is_none() || !line.contains(flang_version::WARNING))
        .for_each(|line| eprint!("{line}"));
    diagnostics::refuse(&said).and(outcome)?;
    let text = fs::read_to_string(&constructs)?;
    let has_directives = text.contains("\"omp.") || text.contains("omp.declare_target");
    if !is_instrumented && !compilation.device.is_gpu() && !has_directives {
        return Ok(None);
    }
    let mut module = mlir::Module::parse(&text).context("cannot read flang's intermediate code")?;
    flang_requirements::restore(job, &mut module);
    compilation.mend(&mut module, OF_CONSTRUCTS)?;
    if is_instrumented {
        private_scalars::mark(&mut module);
    }
    fs::write(&constructs, module.to_string())?;

    let mut second = writing(
        &with_input(job, "mlir", &constructs),
        "-emit-llvm-bc",
        &code,
    );
    // The module has recorded these, and flang would warn of them again.
    second.retain(|word| {
        !starts_with(word, "-fopenmp-version=") && !starts_with(word, "-fdo-concurrent-to-openmp=")
    });
    // A refusal needs its line, and lines make a cubin carry its PTX. On the host's side they would
    // break some programs: flang 22 cannot describe a target region inside a parallel region.
    let is_described = second.iter().any(|word| starts_with(word, DEBUG_LEVEL));
    if compilation.device == Device::Nvidia || (compilation.device == Device::Amd && !is_described)
    {
        second = with(&second, &[format!("{DEBUG_LEVEL}line-tables-only")]);
    }
    if compilation.version >= *KNOWN_VERSIONS.start() {
        second = with(&second, &NO_PASSES);
    }
    plan.run(&second)?;
    Ok(Some(code))
}

/// Where flang's own intermediate code is kept, for the job that writes `output`.
fn constructs_for(plan: &Jobs, output: &OsString) -> PathBuf {
    let name = Path::new(output).file_name().unwrap_or_default();
    plan.scratch.path().join(name).with_added_extension("mlir")
}

fn starts_with(word: &OsString, start: &str) -> bool {
    word.as_encoded_bytes().starts_with(start.as_bytes())
}

fn compiles_source(job: &Job) -> bool {
    let is_fortran = value_of(job, "-x").is_some_and(|language| starts_with(language, "f95"));
    has(job, "-fc1") && is_fortran && ACTIONS.iter().any(|action| has(job, action))
}

fn is_assembler(job: &Job) -> bool {
    Path::new(&job[0]).ends_with("ptxas")
}

/// The object file that one of `jobs` would assemble from the output of `job`.
fn assembled_from<'a>(job: &Job, jobs: &'a [Job]) -> Option<&'a OsString> {
    let text = value_of(job, "-o")?;
    let assembler = jobs
        .iter()
        .find(|other| is_assembler(other) && other.contains(text))?;
    value_of(assembler, "--output-file")
}

/// `job`, with another action and output.
fn writing(job: &Job, action: &str, output: &Path) -> Job {
    let mut job = job.clone();
    job.retain(|word| !ACTIONS.iter().any(|action| word == action));
    take_option(&mut job, "-o");
    with(&job, &[action.as_ref(), "-o".as_ref(), output.as_os_str()])
}

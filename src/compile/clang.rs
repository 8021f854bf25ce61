//! Compiles C and C++ for GPUs in two steps, so that what clang would get wrong in silence can be
//! mended or refused in between, by [`crate::mend::clang`].

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use omptarget_toolchain::{Compiler, Request};

use super::jobs::{
    HOST_MODULE, Job, Jobs, device_of, has, take_option, value_of, with, with_input,
};
use crate::mend::clang::{MENDS, results};
use crate::mend::{Compilation, checking, llvm};

const GPUS: [&str; 4] = ["sm_", "nvptx", "gfx", "amdgcn"];

/// Does the work of `driver`, and returns false if that needs no help.
pub fn build(
    driver: &Command,
    request: &Request,
    compiler: &Compiler,
    is_checked: bool,
) -> Result<bool> {
    let only_reads = request.has(&["-E", "-M", "-MM", "-fsyntax-only"]);
    if only_reads
        || !(is_checked || request.targets_any(&GPUS) || request.has_prefix(&["-include"]))
    {
        return Ok(false);
    }
    let mut plan = Jobs::of(driver)?;
    if !plan.jobs.iter().any(is_device_code) {
        return Ok(false);
    }
    let for_devices = plan.jobs.iter_mut().filter(|job| is_device_code(job));
    for_devices.for_each(read_precompiled_header_anew);
    plan.run_each(|job| {
        if device_of(job).is_gpu() {
            compile(&plan, job, compiler)
        } else if is_checked && writes_host_module(&plan, job) && llvm::load(compiler) {
            compile_for_checking(&plan, job)
        } else {
            plan.run(job)
        }
    })?;
    Ok(true)
}

fn is_device_code(job: &Job) -> bool {
    has(job, HOST_MODULE)
}

/// The first step of the host's compilation, whose result each device's reads.
fn writes_host_module(plan: &Jobs, job: &Job) -> bool {
    let output = value_of(job, "-o");
    output.is_some()
        && plan
            .jobs
            .iter()
            .any(|other| value_of(other, HOST_MODULE) == output)
}

fn compile_for_checking(plan: &Jobs, job: &Job) -> Result<()> {
    let mut with_names = job.clone();
    with_names.retain(|word| word != "-discard-value-names");
    plan.run(&with_names)?;
    let file = Path::new(value_of(job, "-o").expect("the caller has found it"));
    let module = llvm::Module::read(file)?;
    checking::instrument_c(&module);
    module.write(file)
}

/// The driver gives the host's precompiled header to each device's compilation, which refuses it.
fn read_precompiled_header_anew(job: &mut Job) {
    if let Some(index) = job.iter().position(|word| word == "-include-pch") {
        let header = Path::new(&job[index + 1])
            .with_extension("")
            .into_os_string();
        // CMake names the header as well.
        let is_missing = !job.contains(&header) && Path::new(&header).is_file();
        let included = is_missing.then(|| ["-include".into(), header]);
        job.splice(index..index + 2, included.into_iter().flatten());
    }
}

fn compile(plan: &Jobs, job: &Job, compiler: &Compiler) -> Result<()> {
    if !llvm::load(compiler) {
        eprintln!(
            "omptarget: warning: {} has no libLLVM.so beside it, so the faults that it has on GPUs are not mended, \
             and regions may give wrong results",
            compiler.path.display()
        );
        return plan.run(job);
    }
    let file = plan.scratch.path().join("device.bc");
    let to_file = |job: &Job| {
        with(
            job,
            &["-emit-llvm-bc".as_ref(), "-o".as_ref(), file.as_os_str()],
        )
    };
    // `scan` is known by the names of its blocks.
    let mut first = job.clone();
    first.retain(|word| word != "-discard-value-names");
    plan.run(&with(&to_file(&first), &["-disable-llvm-passes"]))?;

    let compilation = Compilation {
        version: compiler.major,
        device: device_of(job),
        host_module: value_of(job, HOST_MODULE).map(Path::new),
        device_runtime: None,
    };
    let mut module = llvm::Module::read(&file)?;
    compilation.mend(&mut module, MENDS)?;
    module.write(&file)?;

    let mut second = with_input(job, "ir", &file);
    // The vendor's math library is in the module already.
    take_option(&mut second, "-mlink-builtin-bitcode");
    if results::may_leave_stack(&module) {
        plan.run(&to_file(&second))?;
        let optimised = llvm::Module::read(&file)?;
        results::check_at_run_time(&optimised);
        optimised.write(&file)?;
    }
    plan.run(&second)
}

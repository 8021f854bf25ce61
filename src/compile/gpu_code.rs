//! Compiles C and C++ for GPUs in two steps, so that what clang would get wrong in silence can be
//! mended or refused in between. Each module that is named below says what that is.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use omptarget_toolchain::Request;

use super::ir::Calls;
use super::jobs::{Job, Jobs, has, value_of};
use super::{atomics, constants, loops, recursion, results, scan};

const HOST_MODULE: &str = "-fopenmp-host-ir-file-path";
const GPUS: [&str; 4] = ["sm_", "nvptx", "gfx", "amdgcn"];

/// Does the work of `driver`, and returns false if that needs no help.
pub fn build(driver: &Command, request: &Request) -> Result<bool> {
    let only_reads = request.has(&["-E", "-M", "-MM", "-fsyntax-only"]);
    if only_reads || !(request.targets_any(&GPUS) || request.has_prefix(&["-include"])) {
        return Ok(false);
    }
    let mut plan = Jobs::of(driver)?;
    if !plan.jobs.iter().any(is_device_code) {
        return Ok(false);
    }
    let for_devices = plan.jobs.iter_mut().filter(|job| is_device_code(job));
    for_devices.for_each(read_precompiled_header_anew);
    plan.run_each(|job| {
        if is_gpu_code(job) {
            compile(&plan, job)
        } else {
            plan.run(job)
        }
    })?;
    Ok(true)
}

fn is_device_code(job: &Job) -> bool {
    has(job, HOST_MODULE)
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

fn is_gpu_code(job: &Job) -> bool {
    let triple = value_of(job, "-triple").map_or("".into(), |name| name.to_string_lossy());
    GPUS.iter().any(|gpu| triple.starts_with(gpu)) && is_device_code(job)
}

fn compile(plan: &Jobs, job: &Job) -> Result<()> {
    let file = plan.scratch.path().join("device.ll");
    // Textual IR needs its names, and so does `scan`.
    let mut first = job.clone();
    first.retain(|word| word != "-discard-value-names");
    let as_text = |job: &Job, options: &[&str]| {
        let options = ["-emit-llvm"].iter().chain(options).map(OsString::from);
        let output = ["-o".into(), file.clone().into()];
        plan.run(&job.iter().cloned().chain(options).chain(output).collect())?;
        anyhow::Ok(fs::read_to_string(&file)?)
    };
    let mut module = as_text(&first, &["-disable-llvm-passes"])?;
    scan::refuse_in(&module)?;
    if let Some(host) = value_of(job, HOST_MODULE).filter(|_| constants::are_missing(&module)) {
        let read_host = ["-cc1", "-w", "-x", "ir"].map(OsString::from);
        let read_host = [&job[..1], &read_host, std::slice::from_ref(host)].concat();
        module = constants::copy(&as_text(&read_host, &["-disable-llvm-passes"])?, &module);
    }

    let module = atomics::mark(loops::edit(&module));
    let calls = Calls::of(&module);
    let mut second = reading_ir(first, &file);
    second.extend(recursion::options_for(&calls).into_iter().map(Into::into));
    let mended = results::keep_variables_on_stack(&module, &calls);
    fs::write(&file, mended.as_ref().unwrap_or(&module))?;
    if mended.is_some_and(|mended| results::may_leave_stack(&mended)) {
        fs::write(&file, results::check_at_run_time(&as_text(&second, &[])?))?;
    }
    plan.run(&second)
}

/// `job`, which ends in `-x LANGUAGE SOURCE`, with `module` as its input.
fn reading_ir(mut job: Job, module: &Path) -> Job {
    job.truncate(job.len() - 2);
    job.extend(["ir".into(), module.into()]);
    // The vendor's math library is in the module already.
    while let Some(index) = job.iter().position(|word| word == "-mlink-builtin-bitcode") {
        job.drain(index..index + 2);
    }
    job
}

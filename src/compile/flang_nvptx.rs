//! Link-time optimisation and libm for flang on NVIDIA GPUs, for which its driver has no options.
//!
//! The driver assembles each source file on its own, so nothing of the device runtime is inlined,
//! `sin` crashes the back end, and no single PTX module exists to embed or to simulate. We ask it
//! for its jobs and run them ourselves, with each device compilation ending in bitcode.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use omptarget_layout::NVPTX;

/// What libdevice has and the back end cannot compile by itself.
const LIBM: &str = "acos acosh asin asinh atan atan2 atanh cos cosh cospi erf erfc exp exp10 exp2 fmod hypot \
    j0 j1 jn ldexp lgamma log log10 log2 nextafter pow powi sin sinh sinpi tan tanh tgamma y0 y1 yn";

type Job = Vec<OsString>;

/// Does the work of `driver`, and returns false if that has no device code to assemble.
pub fn build(driver: &Command, libdevice: Option<&Path>) -> Result<bool> {
    let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
    let command = |program: &OsStr| {
        let mut command = Command::new(program);
        command.envs(
            driver
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        command.env("TMPDIR", scratch.path());
        command
    };
    let listing = command(driver.get_program())
        .arg("-###")
        .args(driver.get_args())
        .output()?;
    let lines = listing.stderr.split(|&byte| byte == b'\n');
    let (jobs, remarks): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with(b" \""));
    let jobs = jobs.into_iter().filter_map(shlex::bytes::split);
    let jobs: Vec<Job> = jobs
        .map(|words| words.into_iter().map(OsString::from_vec).collect())
        .collect();
    if !listing.status.success() || !jobs.iter().any(is_assembler) {
        return Ok(false);
    }
    for remark in remarks
        .into_iter()
        .map(String::from_utf8_lossy)
        .filter(|line| line.contains("warning: "))
    {
        eprintln!("{remark}");
    }

    let run = |job: &[OsString]| {
        let name = Path::new(&job[0]).display();
        let status = command(&job[0])
            .args(&job[1..])
            .status()
            .with_context(|| format!("cannot run {name}"))?;
        ensure!(status.success(), "{name} failed ({status})");
        Ok(())
    };
    for job in jobs.iter().filter(|job| !is_assembler(job)) {
        let output = value_of(job, "-o").map(Path::new);
        let reads_it = |other: &&Job| {
            is_assembler(other) && other.iter().any(|word| Some(Path::new(word)) == output)
        };
        let object = jobs
            .iter()
            .find(reads_it)
            .and_then(|assembler| value_of(assembler, "--output-file"));
        let (Some(text), Some(object)) = (output, object) else {
            run(job)?;
            continue;
        };

        let mut as_text: Job = job
            .iter()
            .map(|word| {
                if word == "-S" {
                    "-emit-llvm".into()
                } else {
                    word.clone()
                }
            })
            .collect();
        // Line tables make the cubin carry its PTX. On the host side they would break some programs:
        // flang 22 cannot describe a target region inside a parallel region.
        as_text.push("-debug-info-kind=line-tables-only".into());
        run(&as_text)?;
        let module = mend_line_tables(&call_libdevice(&fs::read_to_string(text)?));
        fs::write(text, module)?;

        let mut as_bitcode = vec![job[0].clone()];
        as_bitcode.extend(["-fc1", "-emit-llvm-bc", "-triple", NVPTX].map(Into::into));
        for option in ["-target-cpu", "-target-feature"] {
            as_bitcode.extend(
                value_of(job, option)
                    .into_iter()
                    .flat_map(|value| [option.into(), value.clone()]),
            );
        }
        as_bitcode.extend(
            libdevice
                .into_iter()
                .flat_map(|file| ["-mlink-builtin-bitcode".into(), file.into()]),
        );
        as_bitcode.extend([
            "-o".into(),
            object.clone(),
            "-x".into(),
            "ir".into(),
            text.into(),
        ]);
        run(&as_bitcode)?;
    }
    Ok(true)
}

fn is_assembler(job: &Job) -> bool {
    Path::new(&job[0]).ends_with("ptxas")
}

fn value_of<'a>(job: &'a Job, option: &str) -> Option<&'a OsString> {
    job.iter().skip_while(|word| *word != option).nth(1)
}

/// libdevice's name for a libm function such as `sinf`, or an intrinsic such as `llvm.sin.f32`.
fn libdevice_name(function: &str) -> Option<String> {
    let known = |name: &str| LIBM.split_whitespace().any(|known| known == name);
    match function.split('.').collect::<Vec<_>>()[..] {
        ["llvm", name, "f64"] | ["llvm", name, "f64", "i32"] if known(name) => {
            Some(format!("__nv_{name}"))
        }
        ["llvm", name, "f32"] | ["llvm", name, "f32", "i32"] if known(name) => {
            Some(format!("__nv_{name}f"))
        }
        [name] if known(name) || name.strip_suffix('f').is_some_and(known) => {
            Some(format!("__nv_{name}"))
        }
        _ => None,
    }
}

/// Redirects the math functions that a module of textual IR declares to libdevice.
fn call_libdevice(module: &str) -> String {
    fn declared(line: &str) -> Option<&str> {
        Some(
            line.strip_prefix("declare ")?
                .split_once('@')?
                .1
                .split_once('(')?
                .0,
        )
    }
    let mut text = module.to_owned();
    for old in module.lines().filter_map(declared) {
        if let Some(new) = libdevice_name(old) {
            text = text.replace(&format!(" @{old}("), &format!(" @{new}("));
        }
    }
    // `sin` and `llvm.sin.f64` have become one function.
    let mut seen = HashSet::new();
    text.split_inclusive('\n')
        .filter(|line| declared(line).is_none_or(|name| seen.insert(name)))
        .collect()
}

/// Reduces the debug information in a module of textual IR to what LLVM and ptxas can digest.
fn mend_line_tables(module: &str) -> String {
    let mut text = String::with_capacity(module.len());
    let mut in_undescribed_function = false;
    for line in module.lines() {
        if line.starts_with("define ") || line == "}" {
            in_undescribed_function = line != "}" && !line.contains(" !dbg !");
        }
        // flang's reduction helpers borrow the kernel's locations, which are invalid once inlined.
        match line
            .split_once(", !dbg !")
            .filter(|_| in_undescribed_function)
        {
            Some((before, after)) => text.extend([
                before,
                after.trim_start_matches(|c: char| c.is_ascii_digit()),
            ]),
            None => text.push_str(line),
        }
        text.push('\n');
    }
    // With more than bare line numbers, ptxas refuses to optimise and LLVM 22 may crash.
    text.replace(
        "emissionKind: LineTablesOnly",
        "emissionKind: DebugDirectivesOnly",
    )
}

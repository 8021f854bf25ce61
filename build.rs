//! Has clang build `device-rtl/` into `$OUT_DIR/device-rtl`, laid out like the library directory.
//!
//! A compiler cannot read the bitcode of a later one, so each clang on this machine gets a build.

use std::path::PathBuf;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use omptarget_layout::Item;
use omptarget_toolchain::device_runtime::{self, OLDEST_MAJOR};

/// The Makefile sets it for the builds that are not staged.
const NOT_NEEDED: &str = "OMPTARGET_INTERNAL_NO_DEVICE_RUNTIME";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=device-rtl");
    println!("cargo::rerun-if-env-changed=OMPTARGET_CLANG");
    let out = PathBuf::from(env::var_os("OUT_DIR").context("OUT_DIR is not set")?);
    let tree = out.join("device-rtl");
    if tree.exists() {
        fs::remove_dir_all(&tree)?;
    }
    fs::create_dir_all(&tree)?;
    println!(
        "cargo::rustc-env=OMPTARGET_DEVICE_RTL_DIR={}",
        tree.display()
    );

    println!("cargo::rerun-if-env-changed={NOT_NEEDED}");
    if env::var_os(NOT_NEEDED).is_some() {
        return Ok(());
    }
    let compilers = device_runtime::find_compilers();
    let Some(default) = compilers.first() else {
        println!(
            "cargo::warning=the device runtime was skipped: found no clang {OLDEST_MAJOR} or later \
             (install clang-22 or set OMPTARGET_CLANG), so programs cannot be built for GPUs"
        );
        // A file that never exists, so that every build looks again.
        println!("cargo::rerun-if-changed={}", out.join("clang").display());
        return Ok(());
    };
    // Notices a compiler that is installed or upgraded later.
    if let Some(directory) = default.path.parent() {
        println!("cargo::rerun-if-changed={}", directory.display());
    }

    thread::scope(|scope| {
        let jobs = compilers.iter().map(|clang| {
            let libdir = if clang.major == default.major {
                tree.clone()
            } else {
                tree.join(device_runtime::inside_libdir(Item::DeviceRuntimeOf(
                    clang.major,
                )))
            };
            let scratch = out.join(format!("clang-{}", clang.major));
            scope.spawn(move || clang.build(&libdir, &scratch))
        });
        jobs.collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|job| job.join().expect("a build does not panic"))
    })
}

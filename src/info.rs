//! `omptarget info`: the installation, the compilers and the devices, and why any is missing.

use std::io::{self, Write};

use omptarget_layout::{AMDGCN, Item, Layout, NVPTX};
use omptarget_plugin_api::{DeviceInfo, Features};

use crate::compile::{Compiler, Language, cuda_toolkit, rocm_math};
use crate::{machine, table};

pub fn write(tree: &Layout, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "libomptarget-rs {} in {}",
        env!("CARGO_PKG_VERSION"),
        tree.prefix().display()
    )?;
    for family in machine::FAMILIES {
        match machine::devices(tree, family) {
            Ok(devices) => {
                let plural = if devices.len() == 1 { "" } else { "s" };
                writeln!(out, "\n{}: {} device{plural}", family.name(), devices.len())?;
                let rows: Vec<_> = devices.iter().map(describe).collect();
                let heading = [
                    "name",
                    "architecture",
                    "memory",
                    "compute units",
                    "shared with host",
                    "uid",
                ];
                table::write(out, "  ", heading, &rows)?;
            }
            Err(reason) => writeln!(out, "\n{}: no devices: {reason}", family.name())?,
        }
    }

    writeln!(out)?;
    for (label, text) in toolchain(tree) {
        writeln!(out, "{:16}{text}", format!("{label}:"))?;
    }
    Ok(())
}

fn describe(device: &DeviceInfo) -> [String; 6] {
    let shares = device.features.contains(Features::REACHES_HOST_MEMORY);
    [
        device.name.to_string(),
        device.architecture.to_string(),
        format!("{:.1} GiB", device.memory_bytes as f64 / f64::from(1 << 30)),
        device.compute_units.to_string(),
        if shares { "on request" } else { "no" }.into(),
        device.uid.to_string(),
    ]
}

fn toolchain(tree: &Layout) -> [(&'static str, String); 5] {
    let compiler = |language| match Compiler::find(language) {
        Ok(compiler) => format!("{} (version {})", compiler.path.display(), compiler.major),
        Err(error) => format!("{error:#}"),
    };
    let triples: Vec<_> = [NVPTX, AMDGCN]
        .into_iter()
        .filter(|triple| tree.path(Item::DeviceDir(triple)).exists())
        .collect();
    let or = |found: Option<std::path::PathBuf>, otherwise: &str| {
        found.map_or(otherwise.into(), |path| path.display().to_string())
    };
    [
        ("C and C++", compiler(Language::C)),
        ("Fortran", compiler(Language::Fortran)),
        (
            "Device runtime",
            if triples.is_empty() {
                "none, since this was built without clang".into()
            } else {
                triples.join(", ")
            },
        ),
        (
            "CUDA toolkit",
            or(
                cuda_toolkit(),
                "none, so PTX is embedded for the driver to compile",
            ),
        ),
        (
            "ROCm math",
            or(rocm_math(tree), "none, so libm does not link for AMD GPUs"),
        ),
    ]
}

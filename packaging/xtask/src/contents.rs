//! What goes into the tree.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use omptarget_layout::{DRIVERS, Item, LIBDEVICE, Layout, NVPTX, SONAME_VERSIONS};

use crate::cargo::Products;
use crate::tree::{Content, Tree};
use crate::{build_dir, checkout, integration, setting, switch};

pub fn gather(layout: &Layout, products: &Products) -> Result<Tree> {
    let mut tree = Tree::new(layout);
    tree.add(Item::Command, Content::copy_of(&products.command)?);
    for link in DRIVERS.map(Item::Driver) {
        tree.link(link, Item::Command);
    }
    tree.link(Item::LinkerWrapper, Item::Command);
    tree.add(
        Item::Licence,
        Content::copy_of(&checkout().join("LICENSE"))?,
    );
    integration::add(&mut tree, &products.command)?;
    add_libraries(&mut tree, products)?;
    add_device_runtime(&mut tree, &products.device_runtime)?;
    add_openmp_headers(&mut tree)?;
    add_ptx_toolkit(&mut tree)?;
    if switch("VENDOR_MATH")? {
        add_vendor_math(&mut tree)?;
    }
    Ok(tree)
}

fn add_libraries(tree: &mut Tree, products: &Products) -> Result<()> {
    for (dir, library) in &products.libraries {
        let content = Content::copy_of(library)?;
        let mut add_driver = |name: &str, content| {
            let soname = format!("{name}.1");
            tree.add_in(Item::SimulatorDir, &soname, content);
            tree.add_in(Item::SimulatorDir, name, Content::Link(soname.into()));
        };
        match dir.to_string_lossy().split('/').collect::<Vec<_>>()[..] {
            ["ffi"] => tree.add(Item::Library, content),
            [_, "check"] => tree.add(Item::Checker, content),
            ["plugins", name, "shared"] => tree.add(Item::Plugin(name), content),
            ["sim", "cuda"] => add_driver("libcuda.so", content),
            ["sim", "hsa"] => add_driver("libhsa-runtime64.so", content),
            _ => bail!("{} has no place in the tree", library.display()),
        }
    }
    tree.link(Item::PreloadLink, Item::Library);
    for version in SONAME_VERSIONS {
        tree.link(Item::LibraryLink(version), Item::Library);
        tree.add(
            Item::PreloadShim(version),
            Content::copy_of(&shim(version)?)?,
        );
    }
    Ok(())
}

/// Builds, once, an empty library with upstream's soname and symbol version.
fn shim(version: &str) -> Result<PathBuf> {
    let dir = build_dir()?.join("shims");
    let shim = dir.join(version);
    if !shim.exists() {
        fs::create_dir_all(&dir)?;
        fs::write(dir.join("versions"), "VERS1.0 { };\n")?;
        let status = Command::new(setting("CROSS_CC").unwrap_or("cc".into()))
            .args([
                "-shared",
                "-nostdlib",
                "-s",
                "-x",
                "c",
                "/dev/null",
                "-o",
                version,
            ])
            .arg(format!(
                "-Wl,-soname,libomptarget.so.{version},--version-script=versions"
            ))
            .current_dir(&dir)
            .status()
            .context("cannot run cc")?;
        ensure!(status.success(), "cc could not link {}", shim.display());
    }
    Ok(shim)
}

fn add_device_runtime(tree: &mut Tree, built: &Path) -> Result<()> {
    if !built.join(NVPTX).exists() {
        println!(
            "The device runtime was skipped, since no clang could build it: GPU programs will not link."
        );
    }
    tree.add_directory(Item::LibraryDir, built)?;

    // clang 19 and 20 ask for this archive even for the host device, for which an empty one does.
    let name = "libomptarget.devicertl.a";
    if let Some(dir) = [19, 20]
        .map(Item::DeviceRuntimeOf)
        .into_iter()
        .find(|&dir| tree.holds(dir, name))
    {
        let target = tree
            .layout
            .between(Item::LegacyDeviceArchive, dir)
            .join(name);
        tree.add(Item::LegacyDeviceArchive, Content::Link(target));
    } else if !tree.holds(Item::LibraryDir, name) {
        tree.add(Item::LegacyDeviceArchive, Content::text("!<arch>\n"));
    }
    Ok(())
}

/// Debian can install `omp.h` for only one clang at a time, so the tree lends a copy to the others.
fn add_openmp_headers(tree: &mut Tree) -> Result<()> {
    let compilers = setting("OMPTARGET_CLANG")
        .into_iter()
        .chain(["clang-22".into(), "clang".into()]);
    let include = compilers
        .filter_map(|clang| Command::new(clang).arg("-print-resource-dir").output().ok())
        .map(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).join("include"))
        .find(|include| include.join("omp.h").exists());
    let Some(include) = include else {
        return Ok(());
    };
    tree.add_in(
        Item::HeaderDir,
        "gpuintrin.h",
        Content::text(include_str!("../../gpuintrin.h")),
    );
    for name in ["omp.h", "ompx.h", "omp-tools.h"] {
        if include.join(name).exists() {
            tree.add_in(
                Item::HeaderDir,
                name,
                Content::copy_of(&include.join(name))?,
            );
        }
    }
    Ok(())
}

fn add_ptx_toolkit(tree: &mut Tree) -> Result<()> {
    // clang ignores a toolkit without this file, even when told not to read it.
    tree.add_in(Item::PtxToolkit, LIBDEVICE, Content::text(""));
    tree.add_directory(Item::PtxToolkit, &checkout().join("packaging/ptx-toolkit"))?;
    tree.add_in(
        Item::PtxToolkit,
        "include/cuda.h",
        Content::text(omptarget_toolchain::STAND_IN_CUDA_HEADER),
    );
    Ok(())
}

/// The math libraries that set-up fetched, so that libm works on a GPU with no toolkit installed.
fn add_vendor_math(tree: &mut Tree) -> Result<()> {
    let fetched = build_dir()?.join("cuda").join(LIBDEVICE);
    if fetched.exists() {
        tree.add_in(Item::PtxToolkit, LIBDEVICE, Content::copy_of(&fetched)?);
    }
    tree.add_directory(
        Item::RocmMathDir,
        &build_dir()?.join("rocm/lib/amdgcn/bitcode"),
    )
}

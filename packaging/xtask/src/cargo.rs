//! Has cargo build the crates of the tree, and learns where it put them.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Message, MetadataCommand};

use crate::{checkout, setting};

/// What cargo built.
#[derive(Default)]
pub struct Products {
    pub command: PathBuf,
    /// The directory in which the command's build script left the device runtime.
    pub device_runtime: PathBuf,
    /// The shared libraries, by their crate's directory in the checkout.
    pub libraries: BTreeMap<PathBuf, PathBuf>,
}

/// The crates to build, by directory.
fn wanted_crates() -> Result<Vec<PathBuf>> {
    let mut crates = vec!["", "ffi", "libomptarget-rs/check"];
    for plugin in setting("PLUGINS").unwrap_or_default().split([' ', ',']) {
        match plugin {
            "" => {}
            "host" => crates.push("plugins/host/shared"),
            "cuda" => crates.extend(["plugins/cuda/shared", "sim/cuda"]),
            "amdgpu" => crates.extend(["plugins/amdgpu/shared", "sim/hsa"]),
            other => bail!("PLUGINS names `{other}`; the plugins are host, cuda and amdgpu"),
        }
    }
    Ok(crates.into_iter().map(PathBuf::from).collect())
}

/// Runs cargo and returns the messages that it prints.
fn cargo(args: &[&str]) -> Result<Vec<Message>> {
    let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(args)
        .current_dir(checkout())
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "`cargo {}` failed", args[0]);
    Ok(Message::parse_stream(output.stdout.as_slice()).collect::<Result<_, _>>()?)
}

pub fn build() -> Result<Products> {
    let wanted = wanted_crates()?;
    let metadata = MetadataCommand::new()
        .no_deps()
        .current_dir(checkout())
        .exec()?;
    let mut directories = BTreeMap::new();
    for package in &metadata.packages {
        let is_its =
            |dir: &&PathBuf| checkout().join(dir).join("Cargo.toml") == package.manifest_path;
        directories.extend(wanted.iter().find(is_its).map(|dir| (&package.id, dir)));
    }

    let profile = setting("PROFILE").context("PROFILE is empty")?;
    let mut args = vec![
        "build",
        "--message-format=json-render-diagnostics",
        "--profile",
        &profile,
    ];
    args.extend(directories.keys().flat_map(|id| ["--package", &id.repr]));
    let config = setting("CROSS_CONFIG");
    args.extend(config.iter().flat_map(|file| ["--config", file]));
    if crate::switch("LINK_HSA")? {
        args.push("--features=omptarget-shared-amdgpu/link-hsa");
    }

    let mut products = Products::default();
    let is_command = |id: &_| {
        directories
            .get(id)
            .is_some_and(|dir| dir.as_os_str().is_empty())
    };
    for message in cargo(&args)? {
        match message {
            Message::BuildScriptExecuted(script) if is_command(&script.package_id) => {
                products.device_runtime = script.out_dir.join("device-rtl").into();
            }
            Message::CompilerArtifact(built) if is_command(&built.package_id) => {
                products.command = built.executable.map_or(products.command, Into::into);
            }
            Message::CompilerArtifact(built) => {
                let library = built
                    .filenames
                    .iter()
                    .find(|file| file.extension() == Some("so"));
                if let Some((&dir, library)) = directories.get(&built.package_id).zip(library) {
                    products.libraries.insert(dir.clone(), library.into());
                }
            }
            _ => {}
        }
    }
    Ok(products)
}

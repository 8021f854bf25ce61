//! The files through which compilers, build systems and shells find the tree.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use omptarget_layout::{AMDGCN, Item, Layout, NVPTX};
use omptarget_toolchain::vendor::{
    DEVICE_OPTIONS, KEEP_CALLING_CONVENTION, KEEP_LOCAL_TABLES, OPTIMIZER_LIMIT, char_as_on_host,
};

use crate::tree::{Content, Tree};
use crate::{checkout, setting};

pub fn add(tree: &mut Tree, command: &Path) -> Result<()> {
    tree.add(Item::ClangConfig, Content::text(clang_config(&tree.layout)));
    for item in [
        Item::PkgConfig,
        Item::CmakeConfig,
        Item::CmakeVersion,
        Item::Modulefile,
    ] {
        tree.add(item, Content::text(from_template(&tree.layout, item)?));
    }
    let emulator = setting("CROSS_EMULATOR");
    for (shell, item) in [
        ("bash", Item::BashCompletion),
        ("fish", Item::FishCompletion),
        ("zsh", Item::ZshCompletion),
    ] {
        let output = Command::new(emulator.as_deref().map_or(command, Path::new))
            .args(emulator.as_ref().and(Some(command)))
            .args(["completions", shell])
            .output()
            .context("cannot run the command")?;
        ensure!(
            output.status.success(),
            "`omptarget completions {shell}` failed"
        );
        tree.add(item, Content::Data(output.stdout));
    }
    Ok(())
}

/// In an LLVM prefix the drivers find the libraries by themselves, but give programs no run path.
pub fn add_default_configs(tree: &mut Tree) {
    for driver in ["clang", "clang++", "flang"] {
        let item = Item::DefaultConfig(driver);
        let lib = tree.layout.between(item, Item::LibraryDir);
        tree.add(
            item,
            Content::text(format!(
                "# Lets programs find libomptarget-rs.\n-Wl,-rpath,<CFGDIR>/{}\n",
                lib.display()
            )),
        );
    }
}

fn from_template(layout: &Layout, item: Item) -> Result<String> {
    let file = layout.relative(item);
    let template = checkout()
        .join("packaging")
        .join(file.file_name().unwrap_or_default())
        .with_added_extension("in");
    let way_up = vec![".."; file.components().count() - 1].join("/");
    let relative = |item| layout.relative(item).display().to_string();
    Ok(fs::read_to_string(template)?
        .replace("@prefix@", &way_up)
        .replace("@libdir@", &relative(Item::LibraryDir))
        .replace("@config@", &relative(Item::ClangConfig))
        .replace("@command@", &relative(Item::Command))
        .replace("@version@", env!("CARGO_PKG_VERSION")))
}

fn clang_config(layout: &Layout) -> String {
    let dir = |item| {
        format!(
            "<CFGDIR>/{}",
            layout.between(Item::ClangConfig, item).display()
        )
    };
    let (lib, nvptx) = (dir(Item::LibraryDir), dir(Item::DeviceDir(NVPTX)));
    let (amdgcn, headers) = (dir(Item::DeviceDir(AMDGCN)), dir(Item::HeaderDir));
    let device_headers = format!("-isystem{}", dir(Item::DeviceHeaderDir));
    let device_options: String = (DEVICE_OPTIONS.into_iter().chain([&*device_headers]))
        .map(|option| format!("-Xarch_device {option}\n"))
        .collect();
    let host = setting("CROSS_TRIPLE").unwrap_or(std::env::consts::ARCH.into());
    let char_option = char_as_on_host(&host).map_or(String::new(), |option| format!("{option}\n"));
    format!(
        "# Points clang at libomptarget-rs: clang --config=<this file> -fopenmp --offload-arch=...\n\
         -foffload-lto\n\
         -idirafter {headers}\n\
         {device_options}\
         {char_option}\
         -L{lib}\n\
         -Wl,-rpath,{lib}\n\
         -Xoffload-linker-{NVPTX} -L{nvptx}\n\
         -Xoffload-linker-{AMDGCN} -L{amdgcn}\n\
         -Xoffload-linker-{NVPTX} -mllvm={OPTIMIZER_LIMIT}\n\
         -Xoffload-linker-{AMDGCN} -mllvm={OPTIMIZER_LIMIT}\n\
         -Xoffload-linker-{AMDGCN} -mllvm={KEEP_CALLING_CONVENTION}\n\
         -Xopenmp-target={NVPTX} -mllvm={KEEP_LOCAL_TABLES}\n\
         -Xoffload-linker-{NVPTX} -mllvm={KEEP_LOCAL_TABLES}\n\
         --libomptarget-nvptx-bc-path={nvptx}\n"
    )
}

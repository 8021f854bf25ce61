//! Where each file of an installed tree lies.
//!
//! [`Layout::relative`] is the only place that knows. The installer, the command, the library and
//! the tests all ask it, so a `lib64` suffix cannot reach one file and miss another. No installed
//! file records the prefix, so a tree can be moved.

#![forbid(unsafe_code)]

mod triple;

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

pub use triple::{AMDGCN, NVPTX, normalise_triple};

/// The versions of upstream's soname that existing binaries ask for.
pub const SONAME_VERSIONS: [&str; 5] = ["19.1", "20.1", "21.1", "22.1", "23.1"];

/// The subcommands that also have a name of their own: see [`Item::Driver`].
pub const DRIVERS: [&str; 3] = ["cc", "c++", "fc"];

/// NVIDIA's device math library, inside a CUDA toolkit or [`Item::PtxToolkit`].
pub const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

/// What is linked into each Fortran source file's code for a GPU, inside [`Item::DeviceDir`].
pub const FORTRAN_BITCODE: &str = "libomptarget-fortran.bc";

/// A file or directory of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// The `omptarget` command.
    Command,
    /// A link to the command that stands for its subcommand `cc`, `c++` or `fc`.
    Driver(&'a str),
    /// A link to the command, which the compiler takes for its own linker wrapper.
    LinkerWrapper,
    /// The flags that point plain clang at this tree.
    ClangConfig,
    /// The list of installed files, one a line, relative to the prefix.
    Manifest,
    /// The flags that a driver such as `clang++` reads unasked, if the prefix is LLVM's own.
    DefaultConfig(&'a str),
    Licence,
    /// For Environment Modules and Lmod.
    Modulefile,
    PkgConfig,
    CmakeConfig,
    CmakeVersion,
    BashCompletion,
    FishCompletion,
    ZshCompletion,
    /// The directory of the library.
    LibraryDir,
    /// The runtime library.
    Library,
    /// The link to the library for one of [`SONAME_VERSIONS`].
    LibraryLink(&'a str),
    /// What is on no default search path, the plugins first of all.
    PrivateDir,
    /// The plugin of a device family: `host`, `cuda` or `amdgpu`.
    Plugin(&'a str),
    /// The library that `omptarget check` preloads, and that programs built with `--check` link.
    Checker,
    /// The simulated drivers.
    SimulatorDir,
    /// The libraries that `omptarget run` preloads.
    PreloadDir,
    /// A link to the library, under a name that no program's run path holds.
    PreloadLink,
    /// An empty library that answers to the soname of one of [`SONAME_VERSIONS`].
    PreloadShim(&'a str),
    /// The device runtime for a target triple, however that is spelt.
    DeviceDir(&'a str),
    /// The device runtime in the bitcode of a clang of this major version, if that is not the one
    /// that [`Item::DeviceDir`] serves. It is laid out like the library directory.
    DeviceRuntimeOf(u32),
    /// The device runtime for clang 19 and 20, which look for it on the host's link path.
    LegacyDeviceArchive,
    /// `omp.h` and its companions, for a compiler that lacks its own.
    HeaderDir,
    /// Headers that GPU code sees ahead of the system's.
    DeviceHeaderDir,
    /// A stand-in CUDA toolkit, whose tools leave PTX for the driver to compile.
    PtxToolkit,
    /// AMD's device math libraries, for a machine without ROCm.
    RocmMathDir,
}

/// A prefix and the name of its library directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    prefix: PathBuf,
    libdir: PathBuf,
}

impl Layout {
    /// The tree at `prefix` whose library directory is `lib` followed by `libdir_suffix`.
    pub fn new(prefix: impl Into<PathBuf>, libdir_suffix: &str) -> Self {
        Self {
            prefix: prefix.into(),
            libdir: format!("lib{libdir_suffix}").into(),
        }
    }

    /// The tree that is installed at `prefix`, whatever its suffix.
    pub fn installed_at(prefix: &Path) -> io::Result<Self> {
        let default = Self::new(prefix, "");
        let library = default.path(Item::Library);
        let libdir = default
            .installed_files()?
            .iter()
            .filter(|file| file.file_name() == library.file_name())
            .filter_map(|file| file.parent())
            .min_by_key(|dir| dir.components().count())
            .map_or(default.libdir, Path::to_owned);
        Ok(Self {
            prefix: prefix.to_owned(),
            libdir,
        })
    }

    /// The directory that holds the tree.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// Fails if the dynamic loader would misread the library directory's name: it ends a directory
    /// at `:` or `;`, expands what follows `$`, and has no way to quote them.
    pub fn check_loadable(&self) -> io::Result<()> {
        let libdir = self.path(Item::LibraryDir).display().to_string();
        let special = [":", ";", "\n", "$ORIGIN", "$LIB", "$PLATFORM", "${"];
        match special.into_iter().find(|text| libdir.contains(text)) {
            Some(text) => Err(io::Error::other(format!(
                "the dynamic loader cannot search {libdir}, whose name holds {text:?}; choose another prefix"
            ))),
            None => Ok(()),
        }
    }

    /// The files that the manifest lists, relative to the prefix.
    pub fn installed_files(&self) -> io::Result<Vec<PathBuf>> {
        let manifest = fs::read_to_string(self.path(Item::Manifest))?;
        let inside = |file: &PathBuf| file.components().all(|c| matches!(c, Component::Normal(_)));
        Ok(manifest
            .lines()
            .filter(|line| !line.is_empty())
            .map(PathBuf::from)
            .filter(inside)
            .collect())
    }

    /// Where `item` lies.
    pub fn path(&self, item: Item) -> PathBuf {
        self.prefix.join(self.relative(item))
    }

    /// Where `item` lies, relative to the prefix.
    pub fn relative(&self, item: Item) -> PathBuf {
        let lib = |name: &str| self.libdir.join(name);
        let inside = |dir, name: &str| self.relative(dir).join(name);
        match item {
            Item::Command => "bin/omptarget".into(),
            Item::Driver(subcommand) => format!("bin/omptarget-{subcommand}").into(),
            Item::LinkerWrapper => inside(Item::PrivateDir, "tools/clang-linker-wrapper"),
            Item::ClangConfig => "etc/omptarget.cfg".into(),
            Item::Manifest => "share/omptarget/manifest".into(),
            Item::DefaultConfig(driver) => format!("bin/{driver}.cfg").into(),
            Item::Licence => "share/omptarget/LICENSE".into(),
            Item::Modulefile => "share/modulefiles/omptarget".into(),
            Item::PkgConfig => lib("pkgconfig/omptarget.pc"),
            Item::CmakeConfig => lib("cmake/omptarget/omptargetConfig.cmake"),
            Item::CmakeVersion => lib("cmake/omptarget/omptargetConfigVersion.cmake"),
            Item::BashCompletion => "share/bash-completion/completions/omptarget".into(),
            Item::FishCompletion => "share/fish/vendor_completions.d/omptarget.fish".into(),
            Item::ZshCompletion => "share/zsh/site-functions/_omptarget".into(),
            Item::LibraryDir => self.libdir.clone(),
            Item::Library => lib("libomptarget.so"),
            Item::LibraryLink(version) => lib(&format!("libomptarget.so.{version}")),
            Item::PrivateDir => lib("omptarget"),
            Item::Checker => inside(Item::PrivateDir, "libomptarget_check.so"),
            Item::Plugin(name) => {
                inside(Item::PrivateDir, &format!("libomptarget_plugin_{name}.so"))
            }
            Item::SimulatorDir => inside(Item::PrivateDir, "sim"),
            Item::PreloadDir => inside(Item::PrivateDir, "preload"),
            Item::PreloadLink => inside(Item::PreloadDir, "libomptarget-rs.so"),
            Item::PreloadShim(version) => {
                inside(Item::PreloadDir, &format!("libomptarget-as-{version}.so"))
            }
            Item::DeviceDir(triple) => lib(&normalise_triple(triple)),
            Item::DeviceRuntimeOf(major) => inside(Item::PrivateDir, &format!("clang-{major}")),
            Item::LegacyDeviceArchive => lib("libomptarget.devicertl.a"),
            Item::HeaderDir => inside(Item::PrivateDir, "include"),
            Item::DeviceHeaderDir => inside(Item::PrivateDir, "device-include"),
            Item::PtxToolkit => inside(Item::PrivateDir, "ptx-toolkit"),
            Item::RocmMathDir => inside(Item::PrivateDir, "rocm-math"),
        }
    }

    /// The way from the directory that holds `from` to `to`, for links and relocatable files.
    pub fn between(&self, from: Item, to: Item) -> PathBuf {
        let (mut from, to) = (self.relative(from), self.relative(to));
        let mut up = PathBuf::new();
        from.pop();
        loop {
            if let Ok(down) = to.strip_prefix(&from) {
                return up.join(down).components().collect();
            }
            from.pop();
            up.push("..");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suffix_reaches_plugins_and_device_directories() {
        let layout = Layout::new("/p", "64");
        assert_eq!(
            layout.path(Item::Plugin("cuda")),
            Path::new("/p/lib64/omptarget/libomptarget_plugin_cuda.so")
        );
        assert_eq!(
            layout.path(Item::DeviceDir("amdgcn")),
            Path::new("/p/lib64/amdgcn-amd-amdhsa")
        );
    }

    #[test]
    fn ways_between_items_are_relative() {
        let layout = Layout::new("/p", "/x86_64-linux-gnu");
        for (from, to, way) in [
            (Item::LibraryLink("19.1"), Item::Library, "libomptarget.so"),
            (Item::PreloadLink, Item::Library, "../../libomptarget.so"),
            (
                Item::ClangConfig,
                Item::LibraryDir,
                "../lib/x86_64-linux-gnu",
            ),
        ] {
            assert_eq!(layout.between(from, to), Path::new(way));
        }
    }
}

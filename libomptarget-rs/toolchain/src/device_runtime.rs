//! Has clang build `device-rtl/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use omptarget_layout::{AMDGCN, FORTRAN_BITCODE, Item, Layout, NVPTX};

/// In the checkout that this crate was built from.
pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../device-rtl");

pub const OLDEST_MAJOR: u32 = 19;
/// In the order in which `omptarget cc` tries them.
const CLANG_NAMES: [&str; 6] = [
    "clang-22", "clang", "clang-23", "clang-21", "clang-20", "clang-19",
];

/// The members of the archive, and any flags of their own. Each file says why it stands alone.
const MODULES: [(&str, &[&str]); 7] = [
    ("runtime", &[]),
    ("printing", &["-Os"]),
    ("c_library", &[]),
    ("cxx_library", &[]),
    ("outlined_call", &[]),
    ("blocking_locks", &[]),
    ("link_is_optimized", &["-Xclang", "-disable-llvm-passes"]),
];

/// More members, for a compiler that has a flang which offloads.
const FORTRAN_MODULES: [(&str, &[&str]); 3] = [
    (FORTRAN_LIBRARY, &["-Os"]),
    ("fortran_numbers", &[]),
    ("fortran_output", &["-Os"]),
];
const FORTRAN_LIBRARY: &str = "fortran_library";
/// Keeps later optimisers out of a module. `fortran_library.cpp` says why.
const SEAL: &str = "-c -flto -O1 -nogpulib -mllvm -force-remove-attribute=optsize \
    -mllvm -force-attribute=noinline -mllvm -force-attribute=optnone";

/// No processor is named, so that one build serves them all. `-ffreestanding` would keep the
/// runtime from being inlined, and vectorising would hide its state from the optimiser.
/// LLVM 22 keeps `noundef` on a `min` that it moves out of a branch, and then drops the branch's test.
const FLAGS: &str = "-c -flto -O2 -std=c++20 -Wall -Wextra -nogpulib -nostdlibinc -fno-exceptions \
    -fno-rtti -fvisibility=hidden -fconvergent-functions -fno-vectorize -fno-slp-vectorize \
    -fvisibility-global-new-delete=force-hidden -Xclang -no-enable-noundef-analysis";
const TRIPLE_FLAGS: [(&str, &str); 2] = [
    (NVPTX, "--cuda-feature=+ptx63"),
    (AMDGCN, "-Xclang -mcode-object-version=none"),
];

/// The versions that the tests use. A new warning in another must not stop a user's build.
const MAJORS_FREE_OF_WARNINGS: [u32; 2] = [19, 22];

/// clang 19 looks for a bitcode file per processor.
const PROCESSORS_OF_CLANG_19: &str = "50 52 53 60 61 62 70 72 75 80 86 87 89 90 90a";

pub struct Clang {
    pub path: PathBuf,
    pub major: u32,
}

pub fn inside_libdir(item: Item) -> PathBuf {
    Layout::new("", "").between(Item::Library, item)
}

/// One compiler per major version, the preferred one first.
pub fn find_compilers() -> Vec<Clang> {
    let chosen = env::var("OMPTARGET_CLANG").unwrap_or_default();
    let names = [chosen.trim()].into_iter().chain(CLANG_NAMES);
    let mut found: Vec<Clang> = Vec::new();
    for clang in names.filter_map(Clang::probe).filter(Clang::is_complete) {
        if found.iter().all(|other| other.major != clang.major) {
            found.push(clang);
        }
    }
    found
}

impl Clang {
    fn probe(name: &str) -> Option<Self> {
        let path = env::split_paths(&env::var_os("PATH")?)
            .map(|directory| directory.join(name))
            .find(|path| path.is_file())?;
        let version = Command::new(&path).arg("-dumpversion").output().ok()?;
        let version = String::from_utf8(version.stdout).ok()?;
        let major = version.split('.').next()?.parse().ok()?;
        (major >= OLDEST_MAJOR).then_some(Self { path, major })
    }

    /// Whether it takes the runtime from a host archive whose members embed the bitcode.
    fn has_legacy_device_link(&self) -> bool {
        self.major <= 20
    }

    fn packager(&self) -> Option<PathBuf> {
        let real = self.path.canonicalize().ok()?;
        Some(real.with_file_name("clang-offload-packager")).filter(|path| path.exists())
    }

    /// Distributions ship the offload tools apart, and without them a compiler cannot offload.
    fn is_complete(&self) -> bool {
        !self.has_legacy_device_link() || self.packager().is_some()
    }

    /// Fills `libdir` as a tree's library directory.
    pub fn build(&self, libdir: &Path, scratch: &Path) -> Result<()> {
        fs::create_dir_all(scratch)?;
        for (triple, triple_flags) in TRIPLE_FLAGS {
            let compile = |module: &str, flags: &[&str], bitcode: &Path| {
                let is_strict = MAJORS_FREE_OF_WARNINGS.contains(&self.major);
                run(Command::new(&self.path)
                    .arg(format!("--target={triple}"))
                    .args(FLAGS.split(' ').chain(triple_flags.split(' ')))
                    .args(flags)
                    .args(is_strict.then_some("-Werror"))
                    // Bitcode records its source's name, which is not to lead to the checkout.
                    .current_dir(SOURCES)
                    .arg(format!("{module}.cpp"))
                    .args([Path::new("-o"), bitcode]))
            };
            if self.has_legacy_device_link() {
                for (module, flags) in MODULES {
                    let name = format!("{module}-{triple}");
                    compile(module, flags, &scratch.join(format!("{name}.bc")))?;
                    let archive = libdir.join(inside_libdir(Item::LegacyDeviceArchive));
                    add_to_archive(
                        &archive,
                        &self.embed_in_host_object(&name, triple, scratch)?,
                    )?;
                }
                continue;
            }
            let directory = libdir.join(inside_libdir(Item::DeviceDir(triple)));
            for (module, flags) in MODULES.into_iter().chain(FORTRAN_MODULES) {
                let bitcode = scratch.join(format!("{module}-{triple}.bc"));
                compile(module, flags, &bitcode)?;
                if module == FORTRAN_LIBRARY {
                    run(Command::new(&self.path)
                        .arg(format!("--target={triple}"))
                        .args(SEAL.split(' '))
                        .args([&bitcode, Path::new("-o"), &bitcode]))?;
                }
                add_to_archive(&directory.join("libompdevice.a"), &bitcode)?;
            }
            let for_each_file = ["-fno-lto", "-emit-llvm"];
            compile(
                "fortran_inline",
                &for_each_file,
                &directory.join(FORTRAN_BITCODE),
            )?;
        }
        let headers = libdir.join(inside_libdir(Item::DeviceHeaderDir));
        fs::create_dir_all(&headers)?;
        run(Command::new("cp")
            .arg("-R")
            .args([&Path::new(SOURCES).join("include/."), &headers]))?;
        self.write_empty_modules(libdir)
    }

    fn embed_in_host_object(&self, name: &str, triple: &str, scratch: &Path) -> Result<PathBuf> {
        let (package, object) = (format!("{name}.package"), format!("{name}.o"));
        let packager = self.packager().context("clang-offload-packager is gone")?;
        // Relative names, since the packager splits its option at commas.
        run(Command::new(packager)
            .current_dir(scratch)
            .arg(format!(
                "--image=file={name}.bc,triple={triple},arch=generic,kind=openmp"
            ))
            .args(["-o", &package]))?;
        run(Command::new(&self.path)
            .current_dir(scratch)
            .args(["-c", "-x", "c", "/dev/null", "-o", &object, "-Xclang"])
            .arg(format!("-fembed-offload-object={package}")))?;
        Ok(scratch.join(object))
    }

    /// Without `-foffload-lto` clang links this module into each source file. Were the runtime in
    /// it, each file would get its own copy of the state.
    fn write_empty_modules(&self, libdir: &Path) -> Result<()> {
        let directory = if self.has_legacy_device_link() {
            libdir.to_owned()
        } else {
            libdir.join(inside_libdir(Item::DeviceDir(NVPTX)))
        };
        let module = directory.join("libomptarget-nvptx.bc");
        run(Command::new(&self.path)
            .arg(format!("--target={NVPTX}"))
            .args([
                "-nogpulib",
                "-c",
                "-emit-llvm",
                "-x",
                "c",
                "/dev/null",
                "-o",
            ])
            .arg(&module))?;
        if self.major == 19 {
            for sm in PROCESSORS_OF_CLANG_19.split(' ') {
                let name = format!("libomptarget-nvptx-sm_{sm}.bc");
                fs::copy(&module, directory.join(name))?;
            }
        }
        Ok(())
    }
}

/// Bitcode gets no symbol index: `ar` cannot read it, and the device linkers need none.
fn add_to_archive(archive: &Path, member: &Path) -> Result<()> {
    fs::create_dir_all(archive.parent().context("an archive has a directory")?)?;
    let index = match member.extension() {
        Some(extension) if extension == "bc" => "S",
        _ => "s",
    };
    run(Command::new("ar")
        .arg(format!("rcD{index}"))
        .args([archive, member]))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

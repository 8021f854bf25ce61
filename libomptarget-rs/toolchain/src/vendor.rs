//! The flags for GPU targets: our device runtime, and each vendor's tools and math library.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use omptarget_layout::{AMDGCN, Item, LIBDEVICE, Layout, NVPTX};

use super::{Compiler, Flags, Request, joined};
use crate::device_runtime::inside_libdir;
use crate::find_on_path;

const EMPTY_ARCHIVE_BYTES: u64 = 8;
/// Asks for variables, too, to be described in code for NVIDIA GPUs.
pub const DEBUG_DEVICE: &str = "--cuda-noopt-device-debug";
const LINES_ONLY: &str = "-gline-directives-only";

/// At its default of 256 rounds, one long kernel makes the optimiser give up on all the others.
pub const OPTIMIZER_LIMIT: &str = "-openmp-opt-max-iterations=4096";

/// clang says that a parallel region never recurses. AMD's back end then lets it overwrite its
/// caller's registers, unless it is told to keep to the calling convention.
pub const KEEP_CALLING_CONVENTION: &str = "-enable-ipra=0";

/// LLVM 22 reads a local table for NVIDIA GPUs from its initialiser, having already decided that
/// the table is on the stack. This keeps it there.
pub const KEEP_LOCAL_TABLES: &str = "-instcombine-max-copied-from-constant-users=0";

/// What clang needs to compile GPU code.
pub const DEVICE_OPTIONS: [&str; 3] = [
    // A GPU has no vectors for a `simd` loop, so it would warn of every one.
    "-Wno-pass-failed",
    // Otherwise the call goes straight to NVIDIA's driver, which misprints some conversions.
    "-fno-builtin-printf",
    // The link may move a local variable to the stack. A call that was marked as a tail call before
    // that keeps its mark, and is then taken not to write the variable.
    "-fno-optimize-sibling-calls",
];

/// clang gives GPU code a signed `char` whatever the host has, and Arm's Linux has an unsigned one.
pub fn char_as_on_host(host_triple: &str) -> Option<&'static str> {
    host_triple
        .starts_with("aarch64")
        .then_some("-fno-signed-char")
}

/// A real or stand-in CUDA toolkit.
pub struct Cuda {
    pub root: PathBuf,
    pub libdevice: Option<PathBuf>,
}

pub fn add_gpu_flags(
    tree: &Layout,
    compiler: &Compiler,
    request: &Request,
    flags: &mut Flags,
) -> Result<()> {
    let nvidia = request.targets_any(&["sm_", "nvptx"]);
    let amd = request.targets_any(&["gfx", "amdgcn"]);
    if !nvidia && !amd {
        return Ok(());
    }
    let name = if compiler.has_legacy_device_link() {
        "libomptarget.devicertl.a"
    } else {
        "libompdevice.a"
    };
    let archive = device_dir(tree, compiler, NVPTX).join(name);
    ensure!(
        archive
            .metadata()
            .is_ok_and(|file| file.len() > EMPTY_ARCHIVE_BYTES),
        "this installation has no device runtime for clang {}: install that compiler, then build and install again",
        compiler.major
    );
    if !compiler.is_flang {
        // Without LTO every source file would get its own copy of the device runtime's state. Line
        // tables make a cubin carry the PTX that the simulator runs, and put lines in its reports.
        flags.add(["-foffload-lto", "-gline-tables-only"]);
        flags.add(char_as_on_host(&compiler.host_triple));
        let headers = library_dir(tree, compiler).join(inside_libdir(Item::DeviceHeaderDir));
        let options = DEVICE_OPTIONS.map(OsString::from).into_iter();
        for option in options.chain([joined("-isystem", &headers)]) {
            flags.add(["-Xarch_device".into(), option]);
        }
    }
    if nvidia {
        link_device_runtime(tree, compiler, NVPTX, flags);
        use_cuda(tree, compiler, request, flags);
        limit_debug_information(compiler, request, flags);
        keep_local_tables(compiler, flags);
    }
    if amd {
        link_device_runtime(tree, compiler, AMDGCN, flags);
        tell_llvm_in_link(compiler, AMDGCN, KEEP_CALLING_CONVENTION, flags);
        use_rocm(tree, compiler, request, flags);
    }
    Ok(())
}

/// The library directory, or the one like it, that has the bitcode that `compiler` reads.
fn library_dir(tree: &Layout, compiler: &Compiler) -> PathBuf {
    Some(tree.path(Item::DeviceRuntimeOf(compiler.major)))
        .filter(|own| own.exists())
        .unwrap_or_else(|| tree.path(Item::LibraryDir))
}

/// The directory with the device runtime for `compiler`.
pub fn device_dir(tree: &Layout, compiler: &Compiler, triple: &str) -> PathBuf {
    if compiler.has_legacy_device_link() {
        library_dir(tree, compiler)
    } else {
        library_dir(tree, compiler).join(inside_libdir(Item::DeviceDir(triple)))
    }
}

fn keep_local_tables(compiler: &Compiler, flags: &mut Flags) {
    if compiler.has_legacy_device_link() {
        return;
    }
    tell_llvm_in_link(compiler, NVPTX, KEEP_LOCAL_TABLES, flags);
    if !compiler.is_flang {
        // A `const` table then needs no copy in the first place.
        for option in [
            &format!("-mllvm={KEEP_LOCAL_TABLES}"),
            "-fmerge-all-constants",
        ] {
            flags.add([format!("-Xopenmp-target={NVPTX}"), option.into()]);
        }
    }
}

/// ptxas will not optimise a program if any file has more than bare line numbers, as one built with
/// `-O0` would. So, as with nvcc, `-g` describes variables only on the host unless asked for more.
fn limit_debug_information(compiler: &Compiler, request: &Request, flags: &mut Flags) {
    let options: &[&str] = if request.has(&[DEBUG_DEVICE]) {
        flags.add([DEBUG_DEVICE]);
        &["-O0", "-g"]
    } else if request.refuses_debug_information() {
        &[]
    } else {
        if !compiler.is_flang {
            let for_nvidia = format!("-Xopenmp-target={NVPTX}");
            let overrides = [for_nvidia.into(), LINES_ONLY.into()];
            flags.device_overrides.extend(overrides);
        }
        &[LINES_ONLY]
    };
    if compiler.major > 19 {
        let for_link = |option| format!("--device-compiler={NVPTX}={option}");
        flags.add_to_link(options.iter().map(for_link));
    } else if request.has(&["-O0"]) {
        // This wrapper cannot be told, and ptxas warns that the variables are not described.
        flags.add_to_link(["--ptxas-arg=--disable-warnings"]);
    }
}

fn link_device_runtime(tree: &Layout, compiler: &Compiler, triple: &str, flags: &mut Flags) {
    let search = joined("-L", &device_dir(tree, compiler, triple));
    // The library is named because the driver leaves it out along with a missing math library.
    if compiler.has_legacy_device_link() {
        flags.link.extend([search, "-lomptarget.devicertl".into()]);
    } else {
        flags.add_to_device_link(triple, search);
        flags.add_to_device_link(triple, "-lompdevice");
    }
    tell_llvm_in_link(compiler, triple, OPTIMIZER_LIMIT, flags);
}

fn tell_llvm_in_link(compiler: &Compiler, triple: &str, option: &str, flags: &mut Flags) {
    if compiler.has_legacy_device_link() {
        flags.add_to_link([format!("--offload-opt={option}")]);
    } else {
        flags.add_to_device_link(triple, format!("--plugin-opt={option}"));
    }
}

fn do_without_math(compiler: &Compiler, triple: &str, flags: &mut Flags) {
    if !compiler.is_flang {
        flags.add([format!("-Xopenmp-target={triple}")]);
    }
    flags.add(["-nogpulib"]);
}

/// The directory that the first of `variables` that is set names.
fn named_by(variables: &[&str]) -> Option<PathBuf> {
    variables
        .iter()
        .filter_map(env::var_os)
        .find(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The toolkit that the environment names, or else one in a usual place.
pub fn cuda_toolkit() -> Option<PathBuf> {
    let complete = |root: &PathBuf| {
        ["bin/ptxas", "bin/nvlink", "include", LIBDEVICE]
            .iter()
            .all(|part| root.join(part).exists())
    };
    if let Some(root) = named_by(&["CUDA_HOME", "CUDA_PATH"]) {
        if !complete(&root) {
            eprintln!(
                "omptarget: {} lacks ptxas, nvlink or libdevice, so PTX is embedded",
                root.display()
            );
        }
        return Some(root).filter(complete);
    }
    let on_path = find_on_path("ptxas")
        .and_then(|ptxas| Some(ptxas.canonicalize().ok()?.ancestors().nth(2)?.to_owned()));
    on_path
        .into_iter()
        .chain(["/usr/local/cuda".into(), "/opt/cuda".into()])
        .find(complete)
}

fn use_cuda(tree: &Layout, compiler: &Compiler, request: &Request, flags: &mut Flags) {
    // It warns of every kernel that is built with `-O0`. The plugin sizes those kernels' stacks.
    let through_driver = if compiler.major > 19 { "" } else { "-Wl," };
    flags.add_to_device_link(
        NVPTX,
        format!("{through_driver}--suppress-stack-size-warning"),
    );
    if compiler.is_flang {
        flags.add_to_link([format!("--device-compiler={NVPTX}=-flto=full")]);
    } else {
        flags.add([joined(
            "--libomptarget-nvptx-bc-path=",
            &device_dir(tree, compiler, NVPTX),
        )]);
    }
    if request.has_prefix(&["--cuda-path="]) {
        return;
    }
    let root = cuda_toolkit().unwrap_or_else(|| {
        raise_ptx_version(compiler, request, flags);
        tree.path(Item::PtxToolkit)
    });
    let libdevice =
        Some(root.join(LIBDEVICE)).filter(|file| file.metadata().is_ok_and(|file| file.len() > 0));
    if compiler.is_flang {
        flags.cuda_for_flang = Some(Cuda { root, libdevice });
        return;
    }
    if libdevice.is_none() {
        do_without_math(compiler, NVPTX, flags);
    }
    flags.add([joined("--cuda-path=", &root)]);
}

/// The PTX version that a processor needs, if the stand-in toolkit's 8.0 is too old for it.
pub fn later_ptx_version(processor: &str) -> Option<u32> {
    let number = processor.strip_prefix("sm_")?.trim_end_matches(['a', 'f']);
    match number.parse::<u32>().ok()? {
        ..100 => None,
        110 => Some(90),
        _ => Some(88),
    }
}

fn raise_ptx_version(compiler: &Compiler, request: &Request, flags: &mut Flags) {
    if let Some(version) = request.targets().filter_map(later_ptx_version).max() {
        if !compiler.is_flang {
            flags.add([
                "--no-cuda-version-check".into(),
                format!("--cuda-feature=+ptx{version}"),
            ]);
        }
        flags.add_to_device_link(NVPTX, format!("--plugin-opt=-mattr=+ptx{version}"));
    }
}

/// The directory of AMD's device math libraries.
pub fn rocm_math(tree: &Layout) -> Option<PathBuf> {
    let roots = named_by(&["ROCM_PATH"])
        .into_iter()
        .chain(["/opt/rocm".into()]);
    roots
        .flat_map(|root| ["amdgcn/bitcode", "lib/amdgcn/bitcode"].map(|dir| root.join(dir)))
        .chain([tree.path(Item::RocmMathDir)])
        .find(|dir| dir.join("ocml.bc").exists())
}

fn use_rocm(tree: &Layout, compiler: &Compiler, request: &Request, flags: &mut Flags) {
    if request.has_prefix(&["--rocm-path=", "--rocm-device-lib-path="]) {
        return;
    }
    match rocm_math(tree) {
        Some(dir) => flags.add([joined("--rocm-device-lib-path=", &dir)]),
        None => do_without_math(compiler, AMDGCN, flags),
    }
}

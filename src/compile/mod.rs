//! `omptarget cc`, `c++` and `fc`: the compiler, with the flags that a working build needs.

mod flang_nvptx;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::process::Command;

use anyhow::Result;
use omptarget_layout::{Item, Layout};

use crate::{machine, process};
pub use omptarget_toolchain::vendor::{cuda_toolkit, rocm_math};
pub use omptarget_toolchain::{Compiler, Language};
use omptarget_toolchain::{Flags, Request, joined, vendor};

#[derive(clap::Args)]
#[command(
    after_help = "Adds -fopenmp, this installation's libraries and what GPU code needs. Your own flags win.\n\
    With no --offload-arch or -fopenmp-targets, it builds for this machine's GPUs, or else the host device.\n\n\
    Environment:\n  \
    OMPTARGET_CLANG  The compiler, for example clang-19; fc takes the flang beside it\n  \
    CUDA_HOME        A CUDA toolkit; with none, PTX is embedded for the driver to compile\n  \
    ROCM_PATH        A ROCm installation, for its math libraries\n\n\
    Example:\n  omptarget cc -O2 --offload-arch=sm_90 solver.c -o solver"
)]
pub struct Arguments {
    /// Print the flags that would be added to ARGS, one a line, and run nothing
    #[arg(long)]
    print_flags: bool,

    /// Passed to the compiler; -### shows the commands that result
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "ARGS"
    )]
    arguments: Vec<OsString>,
}

pub fn run(tree: &Layout, language: Language, mut arguments: Vec<OsString>) -> Result<()> {
    let print_flags = arguments
        .extract_if(.., |argument| argument == "--print-flags")
        .count()
        > 0;
    let compiler = Compiler::find(language)?;
    let mut request = Request::new(&arguments);
    let mut command = Command::new(&compiler.path);
    if language == Language::Cxx {
        command.arg("--driver-mode=g++");
    }

    let mut flags = Flags::default();
    if request.wants_openmp() {
        flags.add(["-fopenmp"]);
        if !request.names_target() {
            let target = default_target(tree, &compiler, &request);
            flags.add([&target]);
            request.add(target);
        } else if request.has(&["--offload-arch=native"]) {
            // The compiler finds the GPUs by itself; this only tells us which vendor's flags to add.
            request.add(format!(
                "--offload-arch={}",
                machine::gpu_architectures(tree).join(",")
            ));
        }
        vendor::add_gpu_flags(tree, &compiler, &request, &mut flags)?;
        use_our_tree(tree, &compiler, &mut flags);
    }
    if !request.links() {
        flags.link.clear();
    }

    let (before, after) = (
        compiler.quietly(flags.options),
        compiler.quietly(flags.link),
    );
    if print_flags {
        let lines = [before, after].concat().join(OsStr::new("\n"));
        return Ok(io::stdout().write_all(&[lines.as_encoded_bytes(), b"\n"].concat())?);
    }

    let (options, files) = arguments.split_at(
        arguments
            .iter()
            .position(|a| a == "--")
            .unwrap_or(arguments.len()),
    );
    command.args(before).args(options).args(after).args(files);
    if let Some(cuda) = flags.cuda_for_flang {
        process::prepend(&mut command, "PATH", &[cuda.root.join("bin")])?;
        if !request.has(&["-###"]) && flang_nvptx::build(&command, cuda.libdevice.as_deref())? {
            return Ok(());
        }
    }
    Err(process::replace_with(&mut command))
}

/// The GPUs that the objects being linked were built for, or this machine's, or the host device.
fn default_target(tree: &Layout, compiler: &Compiler, request: &Request) -> String {
    let gpus = request
        .gpus_of_objects()
        .unwrap_or_else(|| machine::gpu_architectures(tree).join(","));
    if gpus.is_empty() {
        format!("-fopenmp-targets={}", compiler.host_triple)
    } else {
        format!("--offload-arch={gpus}")
    }
}

fn use_our_tree(tree: &Layout, compiler: &Compiler, flags: &mut Flags) {
    if !compiler.is_flang {
        // Last on the search path, so only a compiler with no `omp.h` of its own sees this one.
        flags.add([joined("-idirafter", &tree.path(Item::HeaderDir))]);
    }
    let lib = tree.path(Item::LibraryDir);
    flags.link.push(joined("-L", &lib));
    // `-Wl` would split the path at a comma.
    flags.link.extend([
        "-Xlinker".into(),
        "-rpath".into(),
        "-Xlinker".into(),
        lib.into(),
    ]);
}

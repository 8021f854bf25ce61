//! `omptarget cc`, `c++` and `fc`: the compiler, with the flags that a working build needs.

mod check;
mod clang;
mod flang;
mod flang_modules;
mod flang_rejected;
mod flang_requirements;
mod flang_version;
mod host_flags;
mod jobs;
mod targets;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::process::Command;

use anyhow::Result;
use omptarget_layout::{Item, Layout};

use crate::{link, process, response_files};
pub use omptarget_toolchain::vendor::{cuda_toolkit, rocm_math};
pub use omptarget_toolchain::{Compiler, Language};
use omptarget_toolchain::{Flags, Request, find_on_path, joined, vendor};

#[derive(clap::Args)]
#[command(
    after_help = "Adds -fopenmp, this installation's libraries and what GPU code needs. Your own flags win.\n\
    With no --offload-arch or -fopenmp-targets, it builds for OMPTARGET_OFFLOAD_ARCH, this machine's GPUs,\n\
    or else the host device. omptarget-cc, omptarget-c++ and omptarget-fc are the same in one word.\n\n\
    Environment:\n  \
    OMPTARGET_OFFLOAD_ARCH  The targets, for example sm_90,gfx90a or host\n  \
    OMPTARGET_CLANG         The compiler, for example clang-19; fc takes the flang beside it\n  \
    CUDA_HOME               A CUDA toolkit; with none, PTX is embedded for the driver to compile\n  \
    ROCM_PATH               A ROCm installation, for its math libraries\n\n\
    Example:\n  omptarget cc -O2 --offload-arch=sm_90 solver.c -o solver"
)]
pub struct Arguments {
    /// Print the flags that would be added to ARGS, one a line, and run nothing
    #[arg(long)]
    print_flags: bool,

    /// Let `omptarget check` see the host's own reads and writes; give it to the link too
    #[arg(long)]
    check: bool,

    /// Passed to the compiler; -### shows the commands that result
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "ARGS"
    )]
    arguments: Vec<OsString>,
}

pub fn run(tree: &Layout, language: Language, arguments: Vec<OsString>) -> Result<()> {
    let mut arguments = response_files::expand(arguments);
    let print_flags = arguments
        .extract_if(.., |argument| argument == "--print-flags")
        .count()
        > 0;
    let is_checked = arguments
        .extract_if(.., |argument| argument == check::FLAG)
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
        if language == Language::Cxx {
            // GCC takes `x.template f(y)`, as clang did until 19, and codes in use have it.
            flags.add(["-Wno-error=missing-template-arg-list-after-template-kw"]);
        }
        targets::choose(tree, &compiler, &arguments, &mut request, &mut flags)?;
        vendor::add_gpu_flags(tree, &compiler, &request, &mut flags)?;
        use_our_tree(tree, &compiler, &request, &mut flags)?;
        use_our_linker_wrapper(tree, &compiler, &request, &mut flags);
        // It is now among our flags, where clang does not warn if `-O0` makes it needless.
        arguments.retain(|argument| argument != vendor::DEBUG_DEVICE);
        if !compiler.is_flang {
            arguments = host_flags::confine(arguments);
        }
    }
    if is_checked {
        check::add_flags(tree, &compiler, &mut flags);
    }
    if !request.links() {
        flags.link.clear();
    }

    let (before, after) = (
        compiler.quietly(flags.options),
        compiler.quietly([flags.device_overrides, flags.link].concat()),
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
    let builds = request.wants_openmp() && !request.has(&["-###"]);
    if let Some(cuda) = &flags.cuda_for_flang {
        process::prepend(&mut command, "PATH", &[cuda.root.join("bin")])?;
    }
    let flang = flang::Flang {
        tree,
        compiler: &compiler,
        is_checked,
        libdevice: flags.cuda_for_flang.and_then(|cuda| cuda.libdevice),
    };
    let is_done = match language {
        _ if !builds => false,
        Language::Fortran => flang.build(&command, &request)?,
        _ => clang::build(&command, &request, &compiler, is_checked)?,
    };
    if is_done {
        return Ok(());
    }
    Err(process::replace_with(&mut command))
}

fn use_our_tree(
    tree: &Layout,
    compiler: &Compiler,
    request: &Request,
    flags: &mut Flags,
) -> Result<()> {
    if !compiler.is_flang {
        // Last on the search path, so only a compiler with no `omp.h` of its own sees this one.
        flags.add([joined("-idirafter", &tree.path(Item::HeaderDir))]);
    }
    if request.links() {
        // The tree may have been moved since it was installed.
        tree.check_loadable()?;
    }
    let lib = tree.path(Item::LibraryDir);
    flags.link.push(joined("-L", &lib));
    flags.add_to_link(["-rpath".into(), lib]);
    Ok(())
}

/// Has the compiler link through [`link::run`].
fn use_our_linker_wrapper(
    tree: &Layout,
    compiler: &Compiler,
    request: &Request,
    flags: &mut Flags,
) {
    let ours = tree.path(Item::LinkerWrapper);
    let (Some(dir), Some(name)) = (ours.parent(), ours.file_name()) else {
        return;
    };
    let mut real = (request.tool_dirs().chain([&*compiler.tool_dir])).map(|dir| dir.join(name));
    let Some(real) = real.find(|path| path.is_file()).or(find_on_path(name)) else {
        return;
    };
    flags.add([joined("-B", dir)]);
    flags.add_to_link([joined(link::REAL_WRAPPER, &real)]);
    if request.targets_any(&[std::env::consts::ARCH]) {
        flags.add_to_link([link::FOR_HOST_DEVICE]);
        if !compiler.has_legacy_device_link() {
            // The driver asks for the archives' code of each GPU, but forgets the host device's.
            flags.add_to_link([[link::SHOULD_EXTRACT, link::HOST_DEVICE].concat()]);
        }
    }
}

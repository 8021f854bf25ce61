//! Compiles and runs programs with the tree that `make` staged, as a user would.
//!
//! ```no_run
//! use omptarget_testkit::{Build, Target};
//!
//! let program = Build::new("tests/programs/basics/saxpy.c").target(Target::SM_90).binary();
//! let outcome = program.run().count_calls().finish();
//! outcome.assert_success();
//! assert_eq!(outcome.calls["cuLaunchKernel"], 2);
//! ```

mod build;
mod directives;
mod outcome;
mod program;
mod run;
mod target;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use omptarget_layout::{Item, Layout};
pub use tempfile::{TempDir, tempdir};

pub use build::{Binary, Build, Compiler, build_with_llvm_19s_runtime};
pub use outcome::{Outcome, execute, execute_within};
pub use program::{Variant, variants_under};
pub use run::{Run, wrapper};
pub use target::{Target, host_architecture, host_triple};

/// Upstream's library, the peer that tests compare with.
pub const UPSTREAM_RUNTIME: &str = "/usr/lib/llvm-22/lib/libomptarget.so.22.1";

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the kit lies in tests/kit")
}

/// The build directory, where set-up leaves `cuda`, `rocm` and `upstream-19`.
pub fn build_dir() -> PathBuf {
    checkout().join(env::var_os("BUILD").unwrap_or_else(|| "build".into()))
}

/// The staged tree.
pub fn tree() -> Layout {
    Layout::installed_at(&build_dir().join("prefix")).expect("no tree is staged: run `make` first")
}

/// A command that none of the caller's OpenMP settings reach.
pub fn clean_command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    let prefixes = [
        "OMP_",
        "KMP_",
        "LIBOMP",
        "OMPTARGET_",
        "CUDA_",
        "ROCM_",
        "LD_LIBRARY_PATH",
    ];
    for (name, _) in env::vars_os() {
        if prefixes
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
}

/// `make` in the checkout, in the profile of the `make test` that is running, or else the quick one.
pub fn make() -> Command {
    let mut command = clean_command("make");
    for inherited in [
        "MAKEFLAGS",
        "PREFIX",
        "LLVM_PREFIX",
        "DESTDIR",
        "LIBDIR_SUFFIX",
        "ONLY",
    ] {
        command.env_remove(inherited);
    }
    command.env(
        "PROFILE",
        env::var_os("PROFILE").unwrap_or_else(|| "quick".into()),
    );
    command
        .args(["--no-print-directory", "SETUP=no"])
        .current_dir(checkout());
    command
}

/// The staged `omptarget` command.
pub fn omptarget() -> Command {
    clean_command(tree().path(Item::Command))
}

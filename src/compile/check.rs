//! `--check`: has host code tell the checker of its loads and stores.

use omptarget_layout::{Item, Layout};
use omptarget_toolchain::{Compiler, Flags, joined};

pub const FLAG: &str = "--check";

/// The kernel's address sanitizer needs no runtime of its own, and can be made to do nothing but call.
const SANITIZER: &str = "-fsanitize=kernel-address";
const ONLY_CALLS: [&str; 8] = [
    "-asan-instrumentation-with-call-threshold=0",
    "-asan-memory-access-callback-prefix=__omptarget_check_",
    "-asan-kernel-mem-intrinsic-prefix",
    "-asan-opt=0",
    "-asan-stack=0",
    "-asan-use-stack-safety=0",
    "-asan-globals=0",
    "-asan-instrument-dynamic-allocas=0",
];

/// The checker looks for this symbol.
const SHOWS_CHECKED: [&str; 2] = [
    "--defsym=__omptarget_checked=1",
    "--export-dynamic-symbol=__omptarget_checked",
];

/// The C library reads whole arrays for the program in these, so the checker stands between.
const WRAPPED: [&str; 4] = [
    "--wrap=memcmp",
    "--wrap=bcmp",
    "--wrap=fwrite",
    "--wrap=write",
];

pub fn add_flags(tree: &Layout, compiler: &Compiler, flags: &mut Flags) {
    if !compiler.is_flang {
        flags.add(["-Xarch_host", SANITIZER, "-U__SANITIZE_ADDRESS__"]);
        flags.add(
            ONLY_CALLS
                .into_iter()
                .flat_map(|option| ["-Xclang", "-mllvm", "-Xclang", option]),
        );
    }
    let directory = tree.path(Item::PrivateDir);
    flags
        .link
        .extend([joined("-L", &directory), "-lomptarget_check".into()]);
    flags.add_to_link(SHOWS_CHECKED);
    flags.add_to_link(WRAPPED);
    flags.add_to_link(["-rpath".into(), directory]);
}

//! Makes the library answer to what binaries linked against upstream ask for.

fn main() {
    let directory = std::env::var("CARGO_MANIFEST_DIR").expect("set by cargo");
    let arguments = [
        "-soname=libomptarget.so.22.1",
        &format!("--version-script={directory}/versions.map"),
        // libomp keeps pointers into us.
        "-znodelete",
    ];
    for argument in arguments {
        println!("cargo::rustc-cdylib-link-arg=-Xlinker");
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
    println!("cargo::rustc-check-cfg=cfg(linked)");
    println!("cargo::rerun-if-changed=versions.map");
}

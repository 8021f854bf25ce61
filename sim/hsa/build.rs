fn main() {
    let directory = std::env::var("CARGO_MANIFEST_DIR").expect("set by cargo");
    let arguments = [
        "-soname=libhsa-runtime64.so.1",
        &format!("--version-script={directory}/versions.map"),
        // The thread that delivers a fault outlives a dlclose.
        "-znodelete",
    ];
    for argument in arguments {
        println!("cargo::rustc-cdylib-link-arg=-Xlinker");
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
    println!("cargo::rerun-if-changed=versions.map");
}

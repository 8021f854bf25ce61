fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libomptarget_check.so");
    // Its signal and exit handlers outlive a dlclose.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}

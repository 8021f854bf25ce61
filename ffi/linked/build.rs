fn main() {
    println!("cargo::rustc-cfg=linked");
    println!("cargo::rustc-check-cfg=cfg(linked)");
    println!("cargo::rerun-if-changed=build.rs");
}

//! Under `cargo install`, builds the whole tree and packs it. Other builds get an empty archive.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Set for the inner build, whose command is part of the tree and so carries none.
const INNER_BUILD: &str = "OMPTARGET_BUILDING_CARRIED_TREE";

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let archive = out.join("tree.tar.gz");

    // Cargo leaves this file in the checkouts that it makes for `cargo install --git`.
    let wanted = cfg!(feature = "always") || checkout.join(".cargo-ok").exists();
    if wanted && env::var_os(INNER_BUILD).is_none() {
        let tree = out.join("tree");
        run(Command::new("make")
            .current_dir(&checkout)
            .args([
                "install",
                "PROFILE=release",
                "DESTDIR=",
                "LIBDIR_SUFFIX=",
                "LLVM_PREFIX=",
            ])
            .env("PREFIX", &tree)
            .env("BUILD", out.join("build"))
            .env("CARGO_TARGET_DIR", out.join("target"))
            .env(INNER_BUILD, "1"));
        run(Command::new("tar")
            .arg("-czf")
            .arg(&archive)
            .arg("-C")
            .arg(tree)
            .arg("."));
        // A path that does not exist makes cargo ask the inner build every time.
        println!("cargo::rerun-if-changed=always");
    } else {
        fs::write(&archive, "").unwrap();
        println!("cargo::rerun-if-changed=build.rs");
    }

    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(archive).unwrap());
    println!("cargo::rustc-env=TREE_DIGEST={:016x}", hasher.finish());
}

fn run(command: &mut Command) {
    let status = command
        .status()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}

//! Has the real compilers build the images under test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

pub const KERNEL: &str = include_str!("sources/kernel.c");
pub const REGIONS: &str = include_str!("sources/regions.c");

pub const NVPTX: &str = "--target=nvptx64-nvidia-cuda --cuda-feature=+ptx87 -nogpulib -O2";
pub const AMDGCN: &str = "--target=amdgcn-amd-amdhsa -nogpulib -O2";

/// A file that is deleted when the test is done with it.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn holding(suffix: &str, contents: &[u8]) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let name = format!("image-{}-{number}.{suffix}", std::process::id());
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        std::fs::write(&path, contents).unwrap();
        Self(path)
    }

    pub fn read(&self) -> Vec<u8> {
        std::fs::read(&self.0).unwrap()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// Runs a tool that must succeed, and returns all that it printed.
pub fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {printed}");
    printed
}

pub fn clang(source: &str, flags: &str) -> Vec<u8> {
    let (source, output) = (
        Scratch::holding("c", source.as_bytes()),
        Scratch::holding("out", b""),
    );
    let mut clang = Command::new("clang-22");
    run(clang
        .args(flags.split_whitespace())
        .arg(&source.0)
        .arg("-o")
        .arg(&output.0));
    output.read()
}

pub fn ptx(architecture: &str) -> Vec<u8> {
    clang(KERNEL, &format!("{NVPTX} -march={architecture} -S"))
}

pub fn code_object(processor: &str) -> Vec<u8> {
    clang(KERNEL, &format!("{AMDGCN} -mcpu={processor}"))
}

/// An object file with three images, all bitcode.
pub fn fat_object() -> Vec<u8> {
    let targets = "-fopenmp-targets=nvptx64-nvidia-cuda,amdgcn-amd-amdhsa,x86_64-pc-linux-gnu \
        -Xopenmp-target=nvptx64-nvidia-cuda -march=sm_90 \
        -Xopenmp-target=amdgcn-amd-amdhsa -march=gfx90a:xnack+";
    clang(
        REGIONS,
        &format!("-fopenmp -nogpulib -foffload-lto --cuda-feature=+ptx80 -c {targets}"),
    )
}

/// The cubin, and what `ptxas -v` says of it.
pub fn ptxas(ptx: &[u8], flags: &str) -> (Vec<u8>, String) {
    let (ptx, cubin) = (Scratch::holding("ptx", ptx), Scratch::holding("cubin", b""));
    let mut ptxas = Command::new(omptarget_testkit::build_dir().join("cuda/bin/ptxas"));
    ptxas
        .arg("-v")
        .args(flags.split_whitespace())
        .arg(&ptx.0)
        .arg("-o")
        .arg(&cubin.0);
    let report = run(&mut ptxas);
    (cubin.read(), report)
}

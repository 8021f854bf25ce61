//! The devices that a program is built for and run on.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::{env, fmt};

use omptarget_layout::{AMDGCN, NVPTX};

const APU: &str = "-apu";

/// The processor that programs are built for: this one, or `TEST_HOST` under an emulator.
pub fn host_architecture() -> String {
    env::var("TEST_HOST").unwrap_or(env::consts::ARCH.into())
}

pub fn host_triple() -> &'static str {
    match &*host_architecture() {
        "aarch64" => "aarch64-unknown-linux-gnu",
        _ => "x86_64-pc-linux-gnu",
    }
}

/// One or more devices, such as `host`, `sm_90` or `sm_90,sm_90,gfx90a`. `sm_90-ptx` is `sm_90`
/// built with no CUDA toolkit, and `gfx942-apu` is `gfx942` run as an APU whose maps copy nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target(Cow<'static, str>);

/// Targets that differ only in how they are run share their binaries.
impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.replace(APU, "").hash(state);
    }
}

impl Target {
    pub const HOST: Self = Self(Cow::Borrowed("host"));
    pub const SM_90: Self = Self(Cow::Borrowed("sm_90"));
    pub const SM_90_PTX: Self = Self(Cow::Borrowed("sm_90-ptx"));
    pub const GFX90A: Self = Self(Cow::Borrowed("gfx90a"));

    pub fn new(devices: &str) -> Self {
        Self(devices.to_owned().into())
    }

    /// The architecture of each device, or `host`.
    pub fn devices(&self) -> impl Iterator<Item = &str> {
        self.0
            .split(',')
            .map(|device| device.trim_end_matches("-ptx").trim_end_matches(APU))
    }

    /// The architecture of each GPU.
    pub fn gpus(&self) -> Vec<&str> {
        self.devices().filter(|device| *device != "host").collect()
    }

    pub(crate) fn is_apu(&self) -> bool {
        self.0.contains(APU)
    }

    pub(crate) fn needs_cuda_toolkit(&self) -> bool {
        self.0.contains("sm_") && !self.0.contains("-ptx")
    }

    /// The compiler's flags for these devices.
    pub fn flags(&self) -> Vec<String> {
        let triple = |device: &str| match device {
            "host" => host_triple(),
            _ if device.starts_with("sm_") => NVPTX,
            _ => AMDGCN,
        };
        let mut devices: Vec<_> = self.devices().collect();
        devices.sort_unstable();
        devices.dedup();
        if !devices.contains(&"host") {
            return vec![format!("--offload-arch={}", devices.join(","))];
        }
        let mut triples: Vec<_> = devices.iter().map(|device| triple(device)).collect();
        triples.dedup();
        let mut flags = vec![format!("-fopenmp-targets={}", triples.join(","))];
        for gpu in devices.into_iter().filter(|device| *device != "host") {
            flags.extend([
                format!("-Xopenmp-target={}", triple(gpu)),
                format!("--offload-arch={gpu}"),
            ]);
        }
        flags
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

//! Mends or refuses what the compilers would get wrong, between the steps of a compilation.
//!
//! [`clang`] and [`flang`] each list their mends, with the versions and devices that need them.
//! A mend works on a module's structure: LLVM's IR through [`llvm`], or flang's through [`mlir`].

mod calls;
pub mod checking;
pub mod clang;
pub mod flang;
pub mod llvm;
mod marks;
pub mod mlir;
mod recursion;

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;

/// What one step of a compiler makes code for.
#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    /// The program itself, which starts the regions.
    Host,
    /// The host device.
    Cpu,
    Nvidia,
    Amd,
}

const GPUS: &[Device] = &[Device::Nvidia, Device::Amd];
const DEVICES: &[Device] = &[Device::Cpu, Device::Nvidia, Device::Amd];
const EVERYWHERE: &[Device] = &[Device::Host, Device::Cpu, Device::Nvidia, Device::Amd];

/// The end of a range of versions, for a fault that no known version is free of.
const LATEST: u32 = u32::MAX;

impl Device {
    pub fn is_gpu(self) -> bool {
        GPUS.contains(&self)
    }
}

pub struct Compilation<'a> {
    /// The compiler's major version.
    pub version: u32,
    pub device: Device,
    /// The host's code for the same source file.
    pub host_module: Option<&'a Path>,
    /// The archive that a GPU's code will be linked with.
    pub device_runtime: Option<&'a Path>,
}

pub struct Mend<Module> {
    versions: RangeInclusive<u32>,
    devices: &'static [Device],
    apply: fn(&mut Module, &Compilation) -> Result<()>,
}

impl<Module> Mend<Module> {
    const fn new(
        versions: RangeInclusive<u32>,
        devices: &'static [Device],
        apply: fn(&mut Module, &Compilation) -> Result<()>,
    ) -> Self {
        Self {
            versions,
            devices,
            apply,
        }
    }
}

impl Compilation<'_> {
    /// Applies those of `mends` that this compilation needs, in order.
    pub fn mend<Module>(&self, module: &mut Module, mends: &[Mend<Module>]) -> Result<()> {
        let is_needed = |mend: &&Mend<Module>| {
            mend.versions.contains(&self.version) && mend.devices.contains(&self.device)
        };
        (mends.iter().filter(is_needed)).try_for_each(|mend| (mend.apply)(module, self))
    }
}

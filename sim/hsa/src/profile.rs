//! The kind of machine that is simulated.

use omptarget_sim_core::{Settings, settings};

/// One bit of an access set is kept for the host.
pub const MOST_GPUS: usize = 63;

const NEWEST_ROCM: (u8, u8) = (6, 3);

pub struct Profile {
    /// The processor of each GPU.
    pub gpus: Vec<String>,
    /// Kernels can reach ordinary host memory.
    pub xnack: bool,
    /// The host can reach the GPUs' memory.
    pub apu: bool,
    /// The link to the host carries atomic operations, as not every PCIe bridge does.
    pub host_atomics: bool,
    pub rocm: (u8, u8),
}

impl Profile {
    pub fn from_environment(common: &Settings) -> Result<Self, String> {
        let switch = |name| settings::read(name, "on or off", settings::switch);
        let version = |text: &str| {
            let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
            Some((major.parse().ok()?, minor.parse().ok()?))
                .filter(|version| ((5, 0)..=NEWEST_ROCM).contains(version))
        };
        let gpus: Vec<_> = common
            .architectures
            .iter()
            .filter(|name| name.starts_with("gfx"))
            .cloned()
            .collect();
        if gpus.len() > MOST_GPUS {
            return Err(format!(
                "OMPTARGET_SIM names more than {MOST_GPUS} AMD GPUs"
            ));
        }
        if let Some(name) = gpus.iter().find(|name| name.contains(':')) {
            return Err(format!(
                "OMPTARGET_SIM names {name}, but takes no features; HSA_XNACK=1 turns XNACK on"
            ));
        }
        Ok(Self {
            gpus,
            xnack: switch("HSA_XNACK")?.unwrap_or(common.unified_memory),
            apu: common.apu,
            host_atomics: switch("OMPTARGET_SIM_HOST_ATOMICS")?.unwrap_or(true),
            rocm: settings::read(
                "OMPTARGET_SIM_ROCM_VERSION",
                "a version from 5.0 to 6.3",
                version,
            )?
            .unwrap_or(NEWEST_ROCM),
        })
    }

    /// RDNA processors, whose numbers have four digits, have no XNACK and 32 lanes.
    pub fn is_rdna(&self, gpu: usize) -> bool {
        self.gpus[gpu].len() > "gfx90a".len()
    }

    pub fn isa_name(&self, gpu: usize) -> String {
        let features = match (self.is_rdna(gpu), self.xnack) {
            (true, _) => "",
            (false, true) => ":sramecc+:xnack+",
            (false, false) => ":sramecc+:xnack-",
        };
        format!("amdgcn-amd-amdhsa--{}{features}", self.gpus[gpu])
    }

    /// Whether a GPU runs code built for `target`, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    /// ROCr goes by the ELF header, so how the triple in front is spelt does not matter.
    pub fn suits(&self, gpu: usize, target: &str) -> bool {
        let isa = self.isa_name(gpu);
        let (processor, features) = (&*self.gpus[gpu], isa.split(':').skip(1));
        let generic = matches!(processor, "gfx942" | "gfx950").then_some("gfx9-4-generic");
        let mut parts = target[target.find("gfx").unwrap_or(0)..].split(':');
        parts
            .next()
            .is_some_and(|name| name == processor || Some(name) == generic)
            && parts.all(|part| features.clone().any(|own| own == part))
    }
}

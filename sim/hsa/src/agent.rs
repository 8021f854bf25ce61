//! Agents and their memory pools, in an order that punishes guessing.

use crate::profile::{MOST_GPUS, Profile};
use crate::runtime::Handle;
use crate::status::{Result, Status};

/// The owner of host allocations, where the checked memory expects a GPU's index.
pub const HOST: usize = MOST_GPUS;

pub const LDS_SIZE: u32 = 64 << 10;
pub const LARGEST_WORKGROUP: u32 = 1024;

const FIRST_AGENT: Handle = 0xa9e0_0000;
const FIRST_POOL: Handle = 0x9001_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Cpu,
    /// A NUMA node with no memory.
    BareCpu,
    Gpu(usize),
    Accelerator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    HostCoarse,
    HostFine,
    Kernarg,
    Lds(usize),
    Device(usize),
}

impl Agent {
    pub fn all(profile: &Profile) -> impl Iterator<Item = Self> + use<> {
        let gpus = (0..profile.gpus.len()).map(Self::Gpu);
        [Self::Cpu, Self::BareCpu]
            .into_iter()
            .chain(gpus)
            .chain([Self::Accelerator])
    }

    pub fn handle(self) -> Handle {
        FIRST_AGENT
            + match self {
                Self::Cpu => 0,
                Self::BareCpu => 1,
                Self::Accelerator => 2,
                Self::Gpu(gpu) => 3 + gpu as u64,
            }
    }

    pub fn find(profile: &Profile, handle: Handle) -> Result<Self> {
        let agent = Self::all(profile).find(|agent| agent.handle() == handle);
        agent.ok_or_else(|| Status::InvalidAgent.because(format!("{handle:#x} is not an agent")))
    }

    pub fn gpu(self) -> Option<usize> {
        match self {
            Self::Gpu(gpu) => Some(gpu),
            _ => None,
        }
    }

    pub fn find_gpu(profile: &Profile, handle: Handle) -> Result<usize> {
        let gpu = Self::find(profile, handle)?.gpu();
        gpu.ok_or_else(|| Status::InvalidAgent.because("the agent is not a GPU"))
    }

    pub fn pools(self) -> Vec<Pool> {
        match self {
            Self::Cpu => vec![Pool::HostCoarse, Pool::HostFine, Pool::Kernarg],
            Self::Gpu(gpu) => vec![Pool::Lds(gpu), Pool::Device(gpu)],
            Self::BareCpu | Self::Accelerator => Vec::new(),
        }
    }
}

/// `hsa_amd_memory_pool_access_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Never = 0,
    Always = 1,
    OnRequest = 2,
}

impl Pool {
    pub fn handle(self) -> Handle {
        FIRST_POOL
            + match self {
                Self::HostCoarse => 0,
                Self::HostFine => 1,
                Self::Kernarg => 2,
                Self::Lds(gpu) => 3 + 2 * gpu as u64,
                Self::Device(gpu) => 4 + 2 * gpu as u64,
            }
    }

    pub fn find(profile: &Profile, handle: Handle) -> Result<Self> {
        let pool = Agent::all(profile)
            .flat_map(Agent::pools)
            .find(|pool| pool.handle() == handle);
        pool.ok_or_else(|| Status::InvalidMemoryPool.because(format!("{handle:#x} is not a pool")))
    }

    pub fn owner(self) -> Agent {
        match self {
            Self::Lds(gpu) | Self::Device(gpu) => Agent::Gpu(gpu),
            _ => Agent::Cpu,
        }
    }

    /// Kernarg is 1, fine-grained 2 and coarse-grained 4.
    pub fn flags(self) -> u32 {
        match self {
            Self::Lds(_) => 0,
            Self::HostFine => 2,
            Self::Kernarg => 3,
            Self::HostCoarse | Self::Device(_) => 4,
        }
    }

    pub fn reach(self, agent: Agent, profile: &Profile) -> Reach {
        match (self, agent) {
            (Self::Lds(_), _) | (_, Agent::Accelerator) => Reach::Never,
            (Self::Device(owner), Agent::Gpu(gpu)) if owner == gpu => Reach::Always,
            (_, Agent::Gpu(_)) => Reach::OnRequest,
            (Self::Device(_), _) if profile.apu => Reach::OnRequest,
            (Self::Device(_), _) => Reach::Never,
            _ => Reach::Always,
        }
    }
}

//! Asking about agents, instruction sets and pools.

use std::ffi::c_void;

use super::{Answer, Visitor, visit};
use crate::agent::{Agent, LARGEST_WORKGROUP, LDS_SIZE, Pool, Reach};
use crate::entry::exports;
use crate::queue::{FEWEST_PACKETS, MOST_PACKETS};
use crate::runtime::{Handle, Runtime};
use crate::status::{Result, Status};

/// An instruction set's handle is its GPU's plus this.
const ISA: Handle = 0x1000;
const COMPUTE_UNITS: u32 = 4;
/// `HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU`. It is written like a mask, but ROCr sets that bit.
const APU_BIT: u32 = 1;
const GRANULE: usize = 4096;
const ALIGNMENT: usize = 256;

exports! {
    fn hsa_iterate_agents(runtime, visitor: Visitor, data: *mut c_void) {
        let agents = Agent::all(&runtime.profile).map(Agent::handle).collect();
        visit(runtime, agents, visitor, data)
    }

    fn hsa_agent_get_info(runtime, agent: Handle, attribute: u32, answer: Answer) {
        match Agent::find(&runtime.profile, agent)? {
            Agent::Gpu(gpu) => gpu_info(runtime, gpu, attribute, &answer),
            other => other_info(other, attribute, &answer),
        }
    }

    fn hsa_agent_iterate_isas(runtime, agent: Handle, visitor: Visitor, data: *mut c_void) {
        let isa = Agent::find(&runtime.profile, agent)?.gpu().map(|_| agent + ISA);
        visit(runtime, Vec::from_iter(isa), visitor, data)
    }

    fn hsa_isa_get_info_alt(runtime, isa: Handle, attribute: u32, answer: Answer) {
        let gpu = Agent::find_gpu(&runtime.profile, isa.wrapping_sub(ISA)).map_err(|_| Status::InvalidIsa)?;
        let name = runtime.profile.isa_name(gpu);
        // Unlike its header, ROCr counts and writes the NUL.
        match attribute {
            0 => answer.give(name.len() as u32 + 1),      // NAME_LENGTH
            1 => answer.give_text(&name, name.len() + 1), // NAME
            _ => Err(Status::InvalidArgument.into()),
        }
    }

    fn hsa_amd_agent_iterate_memory_pools(runtime, agent: Handle, visitor: Visitor, data: *mut c_void) {
        let pools = Agent::find(&runtime.profile, agent)?.pools();
        visit(runtime, pools.into_iter().map(Pool::handle).collect(), visitor, data)
    }

    fn hsa_amd_memory_pool_get_info(runtime, pool: Handle, attribute: u32, answer: Answer) {
        let pool = Pool::find(&runtime.profile, pool)?;
        let is_lds = matches!(pool, Pool::Lds(_));
        let size = if is_lds { LDS_SIZE.into() } else { runtime.settings.memory };
        match attribute {
            0 => answer.give(if is_lds { 3u32 } else { 0 }),        // SEGMENT
            1 => answer.give(pool.flags()),                         // GLOBAL_FLAGS
            2 | 16 => answer.give(size),                            // SIZE, ALLOC_MAX_SIZE
            5 => answer.give(!is_lds),                              // RUNTIME_ALLOC_ALLOWED
            6 => answer.give(if is_lds { 0 } else { GRANULE }),     // ALLOC_GRANULE
            7 => answer.give(if is_lds { 0 } else { ALIGNMENT }),   // ALLOC_ALIGNMENT
            15 => answer.give(pool.owner() == Agent::Cpu),          // ACCESSIBLE_BY_ALL
            _ => Err(Status::InvalidArgument.into()),
        }
    }

    fn hsa_amd_agent_memory_pool_get_info(runtime, agent: Handle, pool: Handle, attribute: u32, answer: Answer) {
        let profile = &runtime.profile;
        let (agent, pool) = (Agent::find(profile, agent)?, Pool::find(profile, pool)?);
        let reach = pool.reach(agent, profile);
        let is_linked = reach != Reach::Never && agent != pool.owner();
        let has_atomics = u32::from(is_linked && (profile.host_atomics || pool.owner() != Agent::Cpu));
        match attribute {
            0 => answer.give(reach as u32),         // ACCESS
            1 => answer.give(u32::from(is_linked)), // NUM_LINK_HOPS
            // LINK_INFO: latencies, bandwidths, a byte each for atomics of 32 and 64 bits, type, distance
            2 => answer.give([0, 0, 0, 0, has_atomics * 0x101, 0, 0]),
            _ => Err(Status::InvalidArgument.into()),
        }
    }
}

fn gpu_info(runtime: &Runtime, gpu: usize, attribute: u32, answer: &Answer) -> Result {
    let profile = &runtime.profile;
    let processor = &profile.gpus[gpu];
    let number: u32 = match attribute {
        0 => return answer.give_text(processor, 64), // NAME
        1 => return answer.give_text("AMD", 64),     // VENDOR_NAME
        7 => return answer.give([LARGEST_WORKGROUP as u16; 3]), // WORKGROUP_MAX_DIM
        9 => return answer.give([u32::MAX; 3]),      // GRID_MAX_DIM
        19 => return answer.give(Agent::Gpu(gpu).handle() + ISA), // ISA
        21 | 22 => return answer.give(1u16),         // VERSION_MAJOR, VERSION_MINOR
        24 => return answer.give(true),              // FAST_F16_OPERATION
        0xa009 => return answer.give_text(&format!("Simulated {processor}"), 64), // PRODUCT_NAME
        0xa011 => return answer.give_text(&format!("GPU-{:016x}", gpu + 1), 21), // UUID
        0xa015 => return answer.give(runtime.memory.available(gpu)), // MEMORY_AVAIL
        0xa016 if profile.rocm < (5, 5) => return Err(Status::InvalidArgument.into()),
        0xa114 if profile.rocm < (6, 1) => return Err(Status::InvalidArgument.into()),
        0xa016 => return answer.give(100_000_000u64), // TIMESTAMP_FREQUENCY
        0xa114 => return answer.give(u64::from(profile.apu) << APU_BIT), // MEMORY_PROPERTIES
        18 => return answer.give([16u32 << 10, 8 << 20, 0, 0]), // CACHE_SIZE
        2 | 3 | 17 => 1,                              // FEATURE, MACHINE_MODEL, DEVICE
        4 | 15 => 0,                                  // PROFILE, QUEUE_TYPE
        6 => {
            if profile.is_rdna(gpu) {
                32
            } else {
                64
            }
        } // WAVEFRONT_SIZE
        8 => LARGEST_WORKGROUP,                       // WORKGROUP_MAX_SIZE
        10 => u32::MAX,                               // GRID_MAX_SIZE
        11 => 32,                                     // FBARRIER_MAX_SIZE
        12 => 128,                                    // QUEUES_MAX
        13 => FEWEST_PACKETS,                         // QUEUE_MIN_SIZE
        14 => MOST_PACKETS,                           // QUEUE_MAX_SIZE
        16 | 0xa004 => 2 + gpu as u32,                // NODE, DRIVER_NODE_ID
        // CHIP_ID, by which LLVM's plugin tells an MI300A from an MI300X
        0xa000 if processor == "gfx942" => 0x74a1 - u32::from(profile.apu),
        0xa000 => 0x740f,
        0xa001 => 64,            // CACHELINE_SIZE
        0xa002 => COMPUTE_UNITS, // COMPUTE_UNIT_COUNT
        0xa003 | 0xa008 => 1000, // MAX_CLOCK_FREQUENCY, MEMORY_MAX_FREQUENCY
        0xa00a => 32,            // MAX_WAVES_PER_CU
        0xa00b => 4,             // NUM_SIMDS_PER_CU
        _ => return Err(Status::InvalidArgument.into()),
    };
    answer.give(number)
}

fn other_info(agent: Agent, attribute: u32, answer: &Answer) -> Result {
    let (name, device) = match agent {
        Agent::Accelerator => ("Simulated accelerator", 2u32),
        _ => ("Simulated CPU", 0),
    };
    match attribute {
        0 | 0xa009 => answer.give_text(name, 64), // NAME, PRODUCT_NAME
        2 | 6 => answer.give(0u32),               // FEATURE, WAVEFRONT_SIZE
        17 => answer.give(device),                // DEVICE
        _ => Err(Status::InvalidArgument.into()),
    }
}

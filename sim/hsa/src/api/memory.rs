//! Allocating, sharing and locking memory.

use omptarget_sim_core::memory::{Kind, host_has};

use super::{List, Out};
use crate::agent::{Agent, HOST, Pool, Reach};
use crate::entry::exports;
use crate::runtime::{Handle, Runtime};
use crate::status::{Result, Status};

/// `hsa_amd_pointer_info_t`, which has grown over the releases. `size` says how much the caller has.
#[derive(Clone, Default)]
#[repr(C)]
pub struct PointerInfo {
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    bytes: u64,
    user_data: u64,
    owner: Handle,
    flags: u32,
    padding: u32,
}

exports! {
    fn hsa_amd_memory_pool_allocate(runtime, pool: Handle, size: u64, _flags: u32, address: Out<u64>) {
        address.check()?;
        Status::InvalidArgument.unless(size != 0, "the size is zero")?;
        let pool = Pool::find(&runtime.profile, pool)?;
        let (owner, kind) = match pool {
            Pool::Lds(_) => return Err(Status::InvalidAllocation.because("the pool allows no allocation")),
            _ if size > runtime.settings.memory => return Err(Status::InvalidAllocation.into()),
            Pool::Device(gpu) => (gpu, if runtime.profile.apu { Kind::Managed } else { Kind::Device }),
            _ => (HOST, Kind::Pinned),
        };
        let base = runtime.memory.allocate(owner, kind, size).ok_or(Status::OutOfResources)?.base();
        runtime.objects.pools.insert(base, pool);
        address.set(base)
    }

    fn hsa_amd_memory_pool_free(runtime, address: u64) {
        if address != 0 {
            runtime.pool_of(address)?;
            runtime.release_memory(address)?;
            runtime.objects.pools.remove(&address);
        }
        Ok(())
    }

    /// The agents replace those that had access, apart from the owner.
    fn hsa_amd_agents_allow_access(runtime, count: u32, agents: List<Handle>, flags: u64, address: u64) {
        Status::InvalidArgument.unless(count != 0 && flags == 0, "there must be agents, and no flags")?;
        let pool = runtime.pool_of(address)?;
        let agents = runtime.agents(&agents, count as usize)?;
        let possible = agents.iter().all(|&agent| pool.reach(agent, &runtime.profile) != Reach::Never);
        Status::InvalidArgument.unless(possible, "an agent can never access that pool")?;
        let allocation = runtime.memory.find_mut(address).expect("it has a pool");
        allocation.reachable_from = access_set(&agents) | 1 << allocation.device();
        Ok(())
    }

    fn hsa_amd_memory_lock(runtime, host: u64, size: u64, agents: List<Handle>, count: i32, address: Out<u64>) {
        address.check()?;
        Status::InvalidArgument.unless(host != 0 && size != 0 && count >= 0, "the range is empty, or the count negative")?;
        let agents = runtime.agents(&agents, count as usize)?;
        Status::Error.unless(host_has(host, size), "the range is not mapped in this process")?;
        // SAFETY: the application must unlock the memory before it frees it.
        let locked = unsafe { runtime.memory.register(HOST, host, size) }.ok_or(Status::OutOfResources)?;
        locked.reachable_from = if agents.is_empty() { u64::MAX } else { access_set(&agents) };
        let base = locked.base();
        let aliases = runtime.objects.locks.entry(host).or_default();
        aliases.addresses.push(base);
        aliases.count += 1;
        address.set(base)
    }

    fn hsa_amd_memory_unlock(runtime, host: u64) {
        let mut aliases = runtime.objects.locks.remove(&host).ok_or_else(|| {
            Status::InvalidArgument.because(format!("{host:#x} is not the host address of a locked range"))
        })?;
        // The call does not say which lock it ends, so all addresses last until the final one.
        let outcome = match aliases.count {
            1 => aliases.addresses.iter().try_for_each(|&address| runtime.release_memory(address)),
            _ => Ok(()),
        };
        aliases.count -= usize::from(outcome.is_ok());
        if aliases.count > 0 {
            runtime.objects.locks.insert(host, aliases);
        }
        outcome
    }

    fn hsa_amd_memory_fill(runtime, address: u64, value: u32, words: u64) {
        Status::InvalidArgument.unless(address.is_multiple_of(4), "the address is not a multiple of 4")?;
        let start = runtime.memory.locate(address, words.saturating_mul(4));
        let start = start.map_err(|reason| Status::InvalidAllocation.because(reason))?;
        let owned = runtime.memory.find(address).is_some_and(|allocation| allocation.kind() != Kind::Registered);
        Status::InvalidAllocation.unless(owned, "the runtime did not allocate that memory")?;
        // SAFETY: `locate` checked the range, and allocations are aligned.
        unsafe { std::slice::from_raw_parts_mut(start.cast(), words as usize) }.fill(value);
        Ok(())
    }

    fn hsa_amd_pointer_info(runtime, address: u64, info: super::Answer, _allocator: u64, count: u64, _agents: u64) {
        Status::InvalidArgument.unless(count == 0, "the simulator does not list the agents with access")?;
        let room = List(info.0.cast::<u32>()).one()? as usize;
        Status::InvalidArgument.unless(room != 0, "the size field is not set")?;
        let size = room.min(size_of::<PointerInfo>());
        let found = PointerInfo { size: size as u32, ..runtime.pointer_info(address).unwrap_or_default() };
        // SAFETY: the structure has at least `size` bytes, and no hidden padding.
        info.give_bytes(unsafe { std::slice::from_raw_parts((&raw const found).cast(), size) })
    }
}

fn access_set(agents: &[Agent]) -> u64 {
    agents
        .iter()
        .filter_map(|agent| agent.gpu())
        .fold(0, |set, gpu| set | 1 << gpu)
}

impl Runtime {
    fn agents(&self, handles: &List<Handle>, count: usize) -> Result<Vec<Agent>> {
        handles
            .read(count)?
            .into_iter()
            .map(|handle| Agent::find(&self.profile, handle))
            .collect()
    }

    fn pool_of(&self, base: u64) -> Result<Pool> {
        let unknown = || {
            Status::InvalidAllocation
                .because(format!("{base:#x} is not the start of an allocation"))
        };
        self.objects.pools.get(&base).copied().ok_or_else(unknown)
    }

    fn release_memory(&mut self, base: u64) -> Result {
        if let Some(allocation) = self.memory.find(base)
            && self.objects.work.uses_memory(&allocation.range())
        {
            return Err(Status::ResourceFree
                .because(format!("unfinished work uses {}", allocation.title())));
        }
        self.memory.free(base);
        Ok(())
    }

    fn pointer_info(&self, address: u64) -> Option<PointerInfo> {
        const ALLOCATED: u32 = 1;
        const LOCKED: u32 = 2;
        let by_host_address = || {
            let (&host, aliases) = self.objects.locks.range(..=address).next_back()?;
            self.memory
                .find(aliases.addresses.last()?.checked_add(address - host)?)
                .filter(|allocation| allocation.host(allocation.base()) as u64 == host)
        };
        let allocation = self.memory.find(address).or_else(by_host_address)?;
        let (base, kind) = (allocation.base(), allocation.kind());
        let owner = if allocation.device() == HOST {
            Agent::Cpu
        } else {
            Agent::Gpu(allocation.device())
        };
        Some(PointerInfo {
            kind: if kind == Kind::Registered {
                LOCKED
            } else {
                ALLOCATED
            },
            agent_base: base,
            host_base: if kind.is_on_host() {
                allocation.host(base) as u64
            } else {
                0
            },
            bytes: allocation.size(),
            owner: owner.handle(),
            flags: self
                .objects
                .pools
                .get(&base)
                .unwrap_or(&Pool::HostCoarse)
                .flags(),
            ..PointerInfo::default()
        })
    }
}

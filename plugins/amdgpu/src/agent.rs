//! Agents and their memory pools.

use std::ffi::{CStr, c_void};
use std::ptr;

use omptarget_plugin_api::{Error, Result};

use crate::driver::{Checked, Driver, collect, output};
use crate::sys::*;

#[derive(Clone, Copy)]
pub struct Agent {
    pub driver: &'static Driver,
    pub raw: hsa_agent_t,
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes)
        .unwrap_or_default()
        .to_string_lossy()
        .trim()
        .into()
}

/// Runs one of the `get_info` calls. They take no length, so this leaves room for any attribute.
fn query(call: impl FnOnce(*mut c_void) -> Checked<'static>) -> Checked<'static, [u64; 16]> {
    output(|value: *mut [u64; 16]| call(value.cast()))
}

/// An attribute that is a boolean or an integer of any width, on a little-endian host.
pub fn number(call: impl FnOnce(*mut c_void) -> Checked<'static>) -> Checked<'static, u64> {
    Ok(query(call)?[0])
}

impl Agent {
    pub fn all(driver: &'static Driver, device_type: hsa_device_type_t) -> Result<Vec<Self>> {
        let mut agents = Vec::new();
        // SAFETY: `collect` supplies a matching callback and pointer.
        for raw in collect(|visit, data| unsafe { driver.hsa_iterate_agents(visit, data) })? {
            let agent = Self { driver, raw };
            if agent.number(HSA_AGENT_INFO_DEVICE)? == device_type.into() {
                agents.push(agent);
            }
        }
        Ok(agents)
    }

    fn query(self, attribute: hsa_agent_info_t) -> Checked<'static, [u64; 16]> {
        // SAFETY: `query` leaves room for the value.
        query(|value| unsafe { self.driver.hsa_agent_get_info(self.raw, attribute, value) })
    }

    pub fn number(self, attribute: hsa_agent_info_t) -> Checked<'static, u64> {
        Ok(self.query(attribute)?[0])
    }

    pub fn text(self, attribute: hsa_agent_info_t) -> Checked<'static, String> {
        Ok(text(
            self.query(attribute)?.map(u64::to_le_bytes).as_flattened(),
        ))
    }

    /// The processor and its settings, such as `gfx90a:sramecc+:xnack-`.
    pub fn target_id(self) -> Result<String> {
        let driver = self.driver;
        let mut names = Vec::new();
        // SAFETY: `collect` supplies a matching callback and pointer. Runtimes disagree on whether
        // a name's length counts its NUL, so the buffer has one byte more.
        unsafe {
            for isa in collect(|visit, data| driver.hsa_agent_iterate_isas(self.raw, visit, data))?
            {
                let length = number(|value| {
                    driver.hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, value)
                })?;
                let mut name = vec![0u8; length as usize + 1];
                driver.hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.as_mut_ptr().cast())?;
                names.push(text(&name));
            }
        }
        let mut ids = names
            .iter()
            .filter_map(|name| Some(name.split_once("--")?.1));
        let id = ids.find(|id| !id.contains("generic"));
        id.map(String::from)
            .ok_or_else(|| Error::other(format!("no processor is named in {names:?}")))
    }

    pub fn pools(self) -> Result<Vec<Pool>> {
        let driver = self.driver;
        // SAFETY: `collect` supplies a matching callback and pointer.
        let pools = collect(|visit, data| unsafe {
            driver.hsa_amd_agent_iterate_memory_pools(self.raw, visit, data)
        })?;
        pools
            .into_iter()
            .map(|raw| Pool::describe(driver, raw))
            .collect()
    }

    fn about(
        self,
        pool: &Pool,
        attribute: hsa_amd_agent_memory_pool_info_t,
        value: *mut c_void,
    ) -> Checked<'static> {
        // SAFETY: the callers leave room for the value.
        unsafe {
            self.driver
                .hsa_amd_agent_memory_pool_get_info(self.raw, pool.raw, attribute, value)
        }
    }

    /// Whether the agent has, or may be given, access to memory from `pool`.
    pub fn can_reach(self, pool: &Pool) -> Result<bool> {
        let access =
            number(|value| self.about(pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, value))?;
        Ok(access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED.into())
    }

    /// Whether the link carries atomic updates of 64 bits, which not every PCIe bridge does.
    pub fn has_atomics_on(self, pool: &Pool) -> Result<bool> {
        let hops =
            number(|value| self.about(pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, value))?;
        // The header promises a description for each hop. ROCr writes one, even with no hop.
        let mut links = vec![hsa_amd_memory_pool_link_info_t::default(); hops.max(1) as usize];
        self.about(
            pool,
            HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO,
            links.as_mut_ptr().cast(),
        )?;
        Ok(links[0].atomic_support_64bit)
    }
}

#[derive(Clone)]
pub struct Pool {
    driver: &'static Driver,
    raw: hsa_amd_memory_pool_t,
    pub segment: hsa_amd_segment_t,
    /// The `HSA_AMD_MEMORY_POOL_GLOBAL_FLAG`s, or 0 if we cannot allocate here.
    pub flags: u32,
    pub bytes: u64,
    pub alignment: u64,
    /// The GPUs that are given access to each allocation.
    users: Vec<hsa_agent_t>,
}

impl Pool {
    fn describe(driver: &'static Driver, raw: hsa_amd_memory_pool_t) -> Result<Self> {
        let get = |attribute| {
            // SAFETY: `number` leaves room for the value.
            number(|value| unsafe { driver.hsa_amd_memory_pool_get_info(raw, attribute, value) })
        };
        let segment = get(HSA_AMD_MEMORY_POOL_INFO_SEGMENT)? as u32;
        let usable = segment == HSA_AMD_SEGMENT_GLOBAL
            && get(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)? != 0;
        let get_if_usable = |attribute| if usable { get(attribute) } else { Ok(0) };
        Ok(Self {
            driver,
            raw,
            segment,
            flags: get_if_usable(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)? as u32,
            alignment: get_if_usable(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT)?,
            bytes: get(HSA_AMD_MEMORY_POOL_INFO_SIZE)?,
            users: Vec::new(),
        })
    }

    /// This pool, allocating for those of `gpus` that can reach it.
    pub fn shared_with(&self, gpus: &[Agent]) -> Result<Self> {
        let mut shared = self.clone();
        for gpu in gpus {
            if gpu.can_reach(self)? {
                shared.users.push(gpu.raw);
            }
        }
        Ok(shared)
    }

    pub fn is_shared_with(&self, gpu: Agent) -> bool {
        self.users.iter().any(|user| user.handle == gpu.raw.handle)
    }

    pub fn allocate(&self, bytes: usize) -> Result<usize> {
        let driver = self.driver;
        // SAFETY: the pointers are valid, and the memory is ours to free.
        unsafe {
            let start =
                output(|start| driver.hsa_amd_memory_pool_allocate(self.raw, bytes, 0, start))?;
            let (count, users) = (self.users.len() as u32, self.users.as_ptr());
            driver
                .hsa_amd_agents_allow_access(count, users, ptr::null(), start)
                .inspect_err(|_| _ = driver.hsa_amd_memory_pool_free(start))?;
            Ok(start as usize)
        }
    }
}

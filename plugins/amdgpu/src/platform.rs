//! Finding the GPUs, and the host memory that they share.

use omptarget_plugin_api::{DeviceInfo, Error, ErrorKind, Features, LabelHook, Platform, Result};

use crate::agent::{Agent, Pool, number};
use crate::buffer::Buffers;
use crate::driver::{self, Checked, Driver};
use crate::engines::Engines;
use crate::gpu::Gpu;
use crate::options::Options;
use crate::regions::Regions;
use crate::sys::*;

pub(crate) struct Hsa {
    pub driver: &'static Driver,
    pub options: Options,
    pub label: Option<LabelHook>,
    pub engines: Engines,
    /// The unit of timeouts and of timestamps.
    pub ticks_per_second: u64,
    pub cpu: Agent,
    pub gpus: Vec<Agent>,
    /// Host memory that stays coherent while kernels run.
    pub host_pool: Pool,
    pub staging: Buffers,
    pub kernel_arguments: Buffers,
    pub regions: Regions,
    devices: Vec<DeviceInfo>,
}

impl Platform for Hsa {
    type Device = Gpu;

    fn open() -> Result<Self> {
        let (driver, library) = driver::open()?;
        let gpus = Agent::all(driver, HSA_DEVICE_TYPE_GPU)?;
        if gpus.is_empty() {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "the ROCm runtime reports no GPU",
            ));
        }
        let (cpu, host_pool, argument_pool) = host_memory(driver)?;
        let host_pool = host_pool.shared_with(&gpus)?;
        let options = Options::read();
        // SAFETY: the library is never unloaded.
        let (label, engines) = unsafe {
            let engines = options
                .alternate_copy_engines
                .then(|| Engines::find(library));
            (LabelHook::find(library), engines.unwrap_or_default())
        };
        let mut platform = Self {
            driver,
            label,
            engines,
            options,
            ticks_per_second: system_number(driver, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?,
            cpu,
            staging: Buffers::new(host_pool.clone()),
            kernel_arguments: Buffers::new(argument_pool.shared_with(&gpus)?),
            host_pool,
            gpus,
            regions: Regions::new(driver),
            devices: Vec::new(),
        };
        platform.devices = (0..platform.gpus.len())
            .map(|index| platform.describe(index))
            .collect::<Result<_>>()?;
        Ok(platform)
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.devices
    }

    fn open_device(&'static self, index: usize, _number: i32) -> Result<Gpu> {
        Gpu::open(self, index)
    }
}

impl Hsa {
    fn describe(&self, index: usize) -> Result<DeviceInfo> {
        let gpu = self.gpus[index];
        let count = |attribute| gpu.number(attribute).map(|value| value as u32);
        let architecture = gpu.target_id()?;
        let pools = gpu.pools()?;
        let memory = device_pool(&pools)?;
        let group_pool = pools
            .iter()
            .find(|pool| pool.segment == HSA_AMD_SEGMENT_GROUP);
        let warp_size = count(HSA_AGENT_INFO_WAVEFRONT_SIZE)?;
        let max_threads_per_block = count(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE)?;
        let name = match gpu.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME)? {
            name if name.is_empty() => gpu.text(HSA_AGENT_INFO_NAME)?,
            name => name,
        };
        let uid = match gpu.text(HSA_AMD_AGENT_INFO_UUID)? {
            // What every GPU without a serial number says.
            uid if uid == "GPU-XX" => format!("{uid}-{index}"),
            uid => uid,
        };
        Ok(DeviceInfo {
            name: name.as_str().into(),
            architecture: architecture.as_str().into(),
            uid: uid.as_str().into(),
            features: self.features(gpu, &architecture),
            memory_bytes: memory.bytes,
            allocation_alignment: memory.alignment.min(self.host_pool.alignment),
            // Old runtimes do not say.
            clock_hz: gpu
                .number(HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY)
                .unwrap_or(100_000_000),
            compute_units: count(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
            warp_size,
            threads_per_compute_unit: count(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU)? * warp_size,
            max_threads_per_block,
            default_threads_per_block: 256,
            // HSA counts a grid in threads.
            max_blocks: count(HSA_AGENT_INFO_GRID_MAX_SIZE)? / max_threads_per_block,
            max_shared_bytes_per_block: group_pool.map_or(0, |pool| pool.bytes as u32),
        })
    }

    fn features(&self, gpu: Agent, architecture: &str) -> Features {
        // With XNACK a GPU retries an access once the kernel has mapped the page for it.
        let reaches_host = architecture.contains(":xnack+");
        // The property's value is the number of its bit. ROCm before 6.1 does not say.
        let is_apu = gpu
            .number(HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES)
            .is_ok_and(|bits| bits >> HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU & 1 != 0);
        let mut features = Features::empty();
        features.set(
            Features::CHECKS_LABELS,
            self.label.is_some_and(LabelHook::wants_labels),
        );
        features.set(Features::REACHES_HOST_MEMORY, reaches_host);
        features.set(
            Features::PREFERS_ZERO_COPY,
            reaches_host && (is_apu || self.options.zero_copy_anywhere),
        );
        features
    }
}

fn system_number(driver: &'static Driver, attribute: hsa_system_info_t) -> Checked<'static, u64> {
    // SAFETY: `number` leaves room for the value.
    number(|value| unsafe { driver.hsa_system_get_info(attribute, value) })
}

/// The first CPU that has memory, with its pools for data and for kernel arguments.
fn host_memory(driver: &'static Driver) -> Result<(Agent, Pool, Pool)> {
    for cpu in Agent::all(driver, HSA_DEVICE_TYPE_CPU)? {
        let pools = cpu.pools()?;
        let for_arguments = pools
            .iter()
            .find(|pool| pool.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0);
        // The pool for arguments is fine-grained too, but GPUs do not cache it.
        let for_data = pools
            .iter()
            .find(|pool| pool.flags == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
        if let Some(for_arguments) = for_arguments {
            return Ok((
                cpu,
                for_data.unwrap_or(for_arguments).clone(),
                for_arguments.clone(),
            ));
        }
    }
    Err(Error::other(
        "the ROCm runtime offers no host memory for kernel arguments",
    ))
}

pub fn device_pool(pools: &[Pool]) -> Result<&Pool> {
    let with = |flag: u32| pools.iter().find(|pool| pool.flags & flag != 0);
    with(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)
        .or_else(|| with(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED))
        .ok_or_else(|| Error::other("the GPU has no memory that can be allocated"))
}

//! Kernels: their arguments, their dispatch packets and their occupancy.

use std::ffi::c_void;

use omptarget_plugin_api::{DeviceInfo, Error, KernelInfo, Launch, Parameters, Result};

use crate::gpu::Gpu;
use crate::stream::Timeline;
use crate::sys::*;

/// The hidden arguments of code object versions 5 and 6 that we fill, by offset. Others stay zero.
mod hidden {
    pub const BLOCK_COUNTS: usize = 0;
    pub const BLOCK_SIZES: usize = 12;
    pub const DIMENSIONS: usize = 64;
    pub const DYNAMIC_SHARED_BYTES: usize = 120;
    pub const QUEUE: usize = 200;
    pub const SIZE: usize = 256;
}

/// What the image's metadata says of a kernel.
#[derive(Clone)]
pub struct Shape {
    parameters: Parameters,
    hidden_offset: usize,
    /// A kernel declares only as many hidden arguments as it uses.
    argument_bytes: usize,
    registers: u32,
    shared_bytes: u32,
    stack_bytes: u32,
    dynamic_stack: bool,
    max_threads: u32,
    warp_size: u32,
}

impl Shape {
    pub fn new(kernel: &omptarget_image::Kernel<'_>) -> Result<Self> {
        let places = kernel
            .arguments
            .iter()
            .flatten()
            .map(|argument| (argument.offset, argument.size));
        let end = places
            .clone()
            .map(|(offset, size)| offset as usize + size as usize)
            .max()
            .unwrap_or(0);
        let argument_bytes = kernel.argument_bytes.unwrap_or(0) as usize;
        let warp_size = kernel.warp_size.unwrap_or(0);
        if end > argument_bytes || warp_size == 0 {
            return Err(Error::other(format!(
                "the metadata of {} is damaged",
                kernel.name
            )));
        }
        Ok(Self {
            parameters: Parameters::new(kernel.name, places),
            hidden_offset: end.next_multiple_of(8),
            argument_bytes,
            registers: kernel.registers.unwrap_or(0),
            shared_bytes: kernel.shared_bytes.unwrap_or(0),
            stack_bytes: kernel.stack_bytes.unwrap_or(0),
            dynamic_stack: kernel.dynamic_stack,
            max_threads: kernel.max_threads.unwrap_or(0),
            warp_size,
        })
    }

    /// An estimate of how many blocks one compute unit holds, by wavefronts, registers and LDS.
    fn blocks_per_compute_unit(
        &self,
        device: &DeviceInfo,
        simds: u32,
        threads: u32,
        dynamic_shared_bytes: u32,
    ) -> u32 {
        // Each SIMD's vector registers per lane, and the unit in which wavefronts get them.
        let (registers, granule) = match device.architecture.as_str().split(':').next() {
            Some("gfx90a" | "gfx942" | "gfx950") => (512, 8),
            _ if device.warp_size == 64 => (256, 4),
            _ if self.warp_size == 64 => (512, 8),
            _ => (1024, 16),
        };
        let by_registers =
            simds * (registers / self.registers.clamp(1, registers).next_multiple_of(granule));
        let wavefronts = by_registers.min(device.threads_per_compute_unit / device.warp_size);
        let shared_bytes = self.shared_bytes.saturating_add(dynamic_shared_bytes);
        let by_shared = device.max_shared_bytes_per_block / shared_bytes.max(1);
        (wavefronts / threads.div_ceil(self.warp_size).max(1))
            .min(by_shared)
            .max(1)
    }
}

pub struct Kernel {
    gpu: &'static Gpu,
    shape: Shape,
    /// The address of its descriptor.
    object: u64,
}

impl Kernel {
    pub fn new(gpu: &'static Gpu, shape: Shape, object: u64) -> Self {
        Self { gpu, shape, object }
    }

    pub fn info(&self) -> KernelInfo {
        KernelInfo {
            max_threads_per_block: self
                .shape
                .max_threads
                .min(self.gpu.info.max_threads_per_block),
            static_shared_bytes: self.shape.shared_bytes,
        }
    }

    pub fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        let Gpu {
            platform,
            agent,
            info,
            ..
        } = self.gpu;
        let simds = agent.number(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU)? as u32;
        let estimate =
            self.shape
                .blocks_per_compute_unit(info, simds, threads, dynamic_shared_bytes);
        Ok(platform.options.teams_per_compute_unit.unwrap_or(estimate) * info.compute_units)
    }

    /// # Safety
    /// As for [`Device::launch`](omptarget_plugin_api::Device::launch).
    pub unsafe fn launch(&self, timeline: &mut Timeline, launch: &Launch<'_>) -> Result<()> {
        self.shape.parameters.check(&launch.arguments)?;
        let mut packet = self.packet(launch)?;
        crate::fault::check()?;
        let mut buffer = self
            .gpu
            .platform
            .kernel_arguments
            .take(self.shape.argument_bytes)?;
        let block = &mut buffer.contents()[..self.shape.argument_bytes];
        for (&(offset, size), slot) in self
            .shape
            .parameters
            .places()
            .iter()
            .zip(launch.arguments.iter())
        {
            block[offset as usize..][..size as usize]
                .copy_from_slice(&slot.to_le_bytes()[..size as usize]);
        }
        if let Some(room) = block.get_mut(self.shape.hidden_offset..) {
            let bytes = room.len().min(hidden::SIZE);
            room[..bytes].copy_from_slice(&hidden_arguments(launch, timeline.queue.raw)[..bytes]);
        }
        packet.kernarg_address = buffer.address as *mut c_void;
        // SAFETY: the caller's promise; the packet is within the device's limits.
        unsafe { timeline.enqueue_kernel(packet, buffer) }
    }

    /// Hardware does not refuse a bad packet: it kills the queue. So the limits are checked here.
    fn packet(&self, launch: &Launch<'_>) -> Result<hsa_kernel_dispatch_packet_t> {
        let (Launch { grid, block, .. }, shape) = (launch, &self.shape);
        let most_threads = self.info().max_threads_per_block;
        if block
            .iter()
            .fold(1u32, |threads, &size| threads.saturating_mul(size))
            > most_threads
        {
            return Err(Error::other(format!(
                "a team of {block:?} threads exceeds the kernel's limit of {most_threads}"
            )));
        }
        let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(|axis| grid[axis].checked_mul(block[axis]))
        else {
            return Err(Error::other(format!(
                "{grid:?} teams of {block:?} threads exceed 2^32 threads in one dimension"
            )));
        };
        let shared_bytes = u64::from(shape.shared_bytes) + u64::from(launch.dynamic_shared_bytes);
        let most_shared = self.gpu.info.max_shared_bytes_per_block;
        if shared_bytes > most_shared.into() {
            return Err(Error::other(format!(
                "{shared_bytes} bytes of shared memory exceed the GPU's {most_shared} for a team"
            )));
        }
        let extra_stack = if shape.dynamic_stack {
            self.gpu.platform.options.stack_bytes
        } else {
            0
        };
        Ok(hsa_kernel_dispatch_packet_t {
            setup: dimensions(launch),
            workgroup_size_x: block[0] as u16,
            workgroup_size_y: block[1] as u16,
            workgroup_size_z: block[2] as u16,
            grid_size_x: x,
            grid_size_y: y,
            grid_size_z: z,
            private_segment_size: shape.stack_bytes.saturating_add(extra_stack),
            group_segment_size: shared_bytes as u32,
            kernel_object: self.object,
            ..Default::default()
        })
    }
}

fn dimensions(launch: &Launch<'_>) -> u16 {
    let last_used = (0..3).rfind(|&axis| launch.grid[axis] > 1 || launch.block[axis] > 1);
    last_used.unwrap_or(0) as u16 + 1
}

fn hidden_arguments(launch: &Launch<'_>, queue: *mut hsa_queue_t) -> [u8; hidden::SIZE] {
    let mut block = [0; hidden::SIZE];
    let mut put =
        |offset: usize, bytes: &[u8]| block[offset..][..bytes.len()].copy_from_slice(bytes);
    put(
        hidden::BLOCK_COUNTS,
        launch.grid.map(u32::to_le_bytes).as_flattened(),
    );
    put(
        hidden::BLOCK_SIZES,
        launch
            .block
            .map(|size| (size as u16).to_le_bytes())
            .as_flattened(),
    );
    put(hidden::DIMENSIONS, &dimensions(launch).to_le_bytes());
    put(
        hidden::DYNAMIC_SHARED_BYTES,
        &launch.dynamic_shared_bytes.to_le_bytes(),
    );
    put(hidden::QUEUE, &(queue as u64).to_le_bytes());
    block
}

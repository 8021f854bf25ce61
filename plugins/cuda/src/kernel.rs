//! Kernels and their launches.

use std::ffi::{CStr, c_void};
use std::ptr;

use omptarget_plugin_api::{KernelInfo, Launch, Parameters, Result};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::context::{Context, Owned};
use crate::driver::{Driver, output};
use crate::stream::Stream;
use crate::sys::*;

pub struct Kernel {
    context: Context,
    raw: CUfunction,
    parameters: Parameters,
    /// The dynamic shared memory that the driver granted at first.
    ordinary_shared_bytes: u32,
    /// What we have asked for since.
    raised_shared_bytes: Mutex<u32>,
}

// SAFETY: any thread may use a function.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

impl Kernel {
    pub fn find(
        module: &Owned<CUmod_st>,
        name: &CStr,
        parameters: Parameters,
    ) -> Result<(Self, KernelInfo)> {
        let driver = module.context.enter()?;
        // SAFETY: the module is alive, and the pointers are valid.
        let raw =
            output(|raw| unsafe { driver.cuModuleGetFunction(raw, module.raw, name.as_ptr()) })?;
        let attribute = |attribute| {
            // SAFETY: as above.
            output(|value| unsafe { driver.cuFuncGetAttribute(value, attribute, raw) })
                .map(i32::cast_unsigned)
        };
        let info = KernelInfo {
            max_threads_per_block: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared_bytes: attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
        };
        let kernel = Self {
            context: module.context,
            raw,
            parameters,
            ordinary_shared_bytes: attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            raised_shared_bytes: Mutex::new(0),
        };
        Ok((kernel, info))
    }

    /// Enters the context, with the kernel allowed this much dynamic shared memory.
    #[inline]
    fn prepare(&self, shared_bytes: u32) -> Result<&'static Driver> {
        let driver = self.context.enter()?;
        if shared_bytes > self.ordinary_shared_bytes {
            let mut raised = self.raised_shared_bytes.lock();
            if shared_bytes > *raised {
                let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                let bytes = shared_bytes.try_into().unwrap_or(i32::MAX);
                // SAFETY: kernels are used only while their module lives.
                unsafe { driver.cuFuncSetAttribute(self.raw, attribute, bytes) }?;
                *raised = shared_bytes;
            }
        }
        Ok(driver)
    }

    pub fn blocks_per_multiprocessor(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        let driver = self.prepare(shared_bytes)?;
        // SAFETY: kernels are used only while their module lives.
        let blocks = output(|blocks| unsafe {
            driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                blocks,
                self.raw,
                threads as i32,
                shared_bytes as usize,
            )
        })?;
        Ok(blocks as u32)
    }

    /// # Safety
    /// As for [`Device::launch`](omptarget_plugin_api::Device::launch).
    #[inline]
    pub unsafe fn launch(&self, stream: &Stream, launch: &Launch<'_>) -> Result<()> {
        self.parameters.check(&launch.arguments)?;
        // The driver reads each parameter's own size from its slot, which is little-endian.
        let mut slots: SmallVec<[*mut c_void; 128]> = launch
            .arguments
            .iter()
            .map(|slot| ptr::from_ref(slot).cast_mut().cast())
            .collect();
        let ([grid_x, grid_y, grid_z], [x, y, z]) = (launch.grid, launch.block);
        let shared = launch.dynamic_shared_bytes;
        let driver = self.prepare(shared)?;
        // SAFETY: the caller's promise; there is a slot for each parameter.
        Ok(unsafe {
            driver.cuLaunchKernel(
                self.raw,
                grid_x,
                grid_y,
                grid_z,
                x,
                y,
                z,
                shared,
                stream.raw,
                slots.as_mut_ptr(),
                ptr::null_mut(),
            )
        }?)
    }
}

//! Finding the GPUs, which needs no context.

use std::ffi::CStr;

use omptarget_plugin_api::{
    DeviceInfo, Error, ErrorKind, Features, LabelHook, Platform, Result, settings,
};

use crate::CudaDevice;
use crate::driver::{self, Driver, output};
use crate::memory::Pins;
use crate::sys::*;

pub(crate) struct Cuda {
    pub driver: &'static Driver,
    pub label: Option<LabelHook>,
    pub pins: Pins,
    devices: Vec<DeviceInfo>,
}

impl Platform for Cuda {
    type Device = CudaDevice;

    fn open() -> Result<Self> {
        let (driver, library) = driver::open()?;
        // SAFETY: the library is never unloaded.
        let label = unsafe { LabelHook::find(library) };
        // SAFETY: the pointer is valid.
        let count = output(|count| unsafe { driver.cuDeviceGetCount(count) })?;
        if count == 0 {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "the NVIDIA driver reports no device",
            ));
        }
        let describe = |index| Gpu::new(driver, index)?.describe(label);
        let devices = (0..count as usize).map(describe).collect::<Result<_>>()?;
        Ok(Self {
            driver,
            label,
            pins: Pins::default(),
            devices,
        })
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.devices
    }

    fn open_device(&'static self, index: usize, _number: i32) -> Result<CudaDevice> {
        CudaDevice::open(self, index)
    }
}

#[derive(Clone, Copy)]
pub struct Gpu {
    pub driver: &'static Driver,
    pub handle: CUdevice,
}

impl Gpu {
    pub fn new(driver: &'static Driver, index: usize) -> Result<Self> {
        // SAFETY: the pointer is valid.
        let handle = output(|handle| unsafe { driver.cuDeviceGet(handle, index as i32) })?;
        Ok(Self { driver, handle })
    }

    pub fn attribute(self, attribute: CUdevice_attribute) -> Result<u32> {
        // SAFETY: the pointer is valid.
        let value = output(|value| unsafe {
            self.driver
                .cuDeviceGetAttribute(value, attribute, self.handle)
        })?;
        Ok(value as u32)
    }

    fn describe(self, label: Option<LabelHook>) -> Result<DeviceInfo> {
        let Self { driver, handle } = self;
        let mut name = [0u8; 256];
        // SAFETY: each pointer is valid for what the call stores; the name keeps its last NUL.
        let (uuid, memory_bytes) = unsafe {
            driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle)?;
            (
                output(|uuid| driver.cuDeviceGetUuid_v2(uuid, handle))?,
                output(|bytes| driver.cuDeviceTotalMem_v2(bytes, handle))?,
            )
        };
        let name = CStr::from_bytes_until_nul(&name)
            .unwrap_or_default()
            .to_string_lossy();
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let mut features = Features::empty();
        features.set(
            Features::CHECKS_LABELS,
            label.is_some_and(LabelHook::wants_labels),
        );
        features.set(
            Features::OFFERS_HOST_MEMORY,
            label.is_some_and(LabelHook::offers_host_memory),
        );
        features.set(
            Features::REACHES_HOST_MEMORY,
            self.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)? != 0,
        );
        // As on Grace Hopper. With HMM instead, each page would fault its way over PCIe.
        let shares_page_tables =
            self.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)? != 0;
        features.set(
            Features::PREFERS_ZERO_COPY,
            shares_page_tables && settings::switch("OMPX_APU_MAPS") == Some(true),
        );
        Ok(DeviceInfo {
            name: (*name).into(),
            architecture: format!("sm_{major}{minor}").as_str().into(),
            uid: uid(uuid.bytes.map(|byte| byte as u8)).as_str().into(),
            features,
            memory_bytes: memory_bytes as u64,
            allocation_alignment: 256,
            // `%globaltimer` counts nanoseconds.
            clock_hz: 1_000_000_000,
            compute_units: self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            warp_size: self.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            threads_per_compute_unit: self
                .attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            max_threads_per_block: self.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            default_threads_per_block: 128,
            max_blocks: self.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            max_shared_bytes_per_block: self
                .attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        })
    }
}

/// As `nvidia-smi -L` prints it, and `CUDA_VISIBLE_DEVICES` takes it.
fn uid(uuid: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    [
        "GPU",
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_uid_is_grouped_like_a_uuid() {
        let uuid = std::array::from_fn(|index| index as u8 * 0x11);
        assert_eq!(super::uid(uuid), "GPU-00112233-4455-6677-8899-aabbccddeeff");
    }
}

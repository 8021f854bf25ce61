//! A page of host memory that kernels use in place, which spares a small result both of its copies.

use omptarget_plugin_api::{DeviceAddress, client};

use super::host_memory;
use crate::mapping::InPlace;

/// It shares no page with memory that the program may pin. Grace systems have pages of 64 KiB.
#[cfg_attr(target_arch = "aarch64", repr(align(65536)))]
#[repr(align(4096))]
struct Page([u8; 4096]);

/// It is never freed.
#[derive(Clone, Copy)]
pub struct Window {
    host: usize,
    pub device: DeviceAddress,
}

impl Window {
    /// The page is locked, not allocated by the driver: AMD's allocations are coherent with the
    /// host while a kernel runs, and for that they give up some atomic operations.
    pub fn open(device: client::Device) -> Option<Self> {
        let mut page = Box::new(Page([0; _]));
        let host = page.0.as_mut_ptr() as usize;
        // SAFETY: once it is pinned, the page is leaked.
        let device = unsafe { device.pin(host, size_of::<Page>()) }.ok()?;
        Box::leak(page);
        Some(Self { host, device })
    }

    /// # Safety
    /// The results are valid host memory, and no kernel is using the page.
    pub unsafe fn fill(self, results: &[InPlace]) {
        for result in results {
            // SAFETY: the caller's promise.
            unsafe { host_memory::copy(result.host, self.host + result.offset, result.bytes) };
        }
    }

    /// # Safety
    /// As for [`fill`](Self::fill).
    pub unsafe fn empty(self, results: &[InPlace]) {
        for result in results {
            // SAFETY: the caller's promise.
            unsafe { host_memory::update(self.host + result.offset, result.host, result.bytes) };
        }
    }
}

//! What a plugin says about its devices and kernels.

use std::fmt;

/// A short string stored in place, so that it can cross the plugin table.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    length: u8,
    bytes: [u8; Self::CAPACITY],
}

impl Text {
    const CAPACITY: usize = 127;

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length.into()]).expect("built from a str")
    }
}

/// Keeps the whole characters that fit in 127 bytes.
impl From<&str> for Text {
    fn from(text: &str) -> Self {
        let length = text.floor_char_boundary(Self::CAPACITY);
        let mut bytes = [0; Self::CAPACITY];
        bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
        let length = length as u8;
        Self { length, bytes }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

bitflags::bitflags! {
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u32 {
        /// The device is the host's processor: every operation has finished when its call
        /// returns, and the host may read and write device memory directly.
        const SYNCHRONOUS = 1;
        /// Kernels can use ordinary host addresses, as `unified_shared_memory` needs.
        const REACHES_HOST_MEMORY = 1 << 1;
        /// Host memory is as close as the device's own (an APU), so maps need not copy.
        const PREFERS_ZERO_COPY = 1 << 2;
        /// The driver checks accesses against [`Label`](crate::Label)s. The core then leaves red
        /// zones between sub-allocations and describes each of them.
        const CHECKS_LABELS = 1 << 3;
        /// The driver reports host addresses as mistakes until it is given
        /// [`Label::HostMemory`](crate::Label::HostMemory), and then kernels can use them.
        const OFFERS_HOST_MEMORY = 1 << 4;
    }
}

/// What can be known of a device without opening it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DeviceInfo {
    /// For people: `NVIDIA H100 80GB HBM3`.
    pub name: Text,
    /// For choosing images: `sm_90`, `gfx90a:sramecc+:xnack-`, `x86_64`.
    pub architecture: Text,
    /// What `omp_get_uid_from_device` returns.
    pub uid: Text,
    pub features: Features,
    pub memory_bytes: u64,
    /// Every allocation starts at a multiple of this power of two.
    pub allocation_alignment: u64,
    /// Ticks a second of the clock that the device runtime reads for `omp_get_wtime`.
    pub clock_hz: u64,
    pub compute_units: u32,
    pub warp_size: u32,
    /// Threads that one compute unit can hold at once.
    pub threads_per_compute_unit: u32,
    pub max_threads_per_block: u32,
    /// The block size for a region that asks for none.
    pub default_threads_per_block: u32,
    /// The longest one-dimensional grid that works at any block size.
    pub max_blocks: u32,
    /// Static plus dynamic shared memory that one block can have.
    pub max_shared_bytes_per_block: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct KernelInfo {
    /// The largest block that this kernel can be launched with.
    pub max_threads_per_block: u32,
    pub static_shared_bytes: u32,
}

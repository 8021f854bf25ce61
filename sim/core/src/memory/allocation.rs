//! One allocation, and the parts that a runtime carves out of it.

use super::poison;
use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Allocated through the driver.
    Device,
    /// A variable or segment of a loaded image.
    Global,
    /// Allocated by a kernel.
    Heap,
    /// Host memory that the driver allocated.
    Pinned,
    /// Memory that both sides use, and that counts against the device's.
    Managed,
    /// The application's memory under a device address.
    Registered,
}

impl Kind {
    /// The host can read and write it too.
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed | Self::Registered)
    }

    pub(super) fn is_on_device(self) -> bool {
        !matches!(self, Self::Pinned | Self::Registered)
    }
}

/// The host bytes behind an allocation.
pub(super) struct Backing {
    bytes: *mut u8,
    owned: Option<Layout>,
}

// SAFETY: the bytes are plain data that belongs to no thread.
unsafe impl Send for Backing {}

impl Backing {
    pub fn poisoned(size: u64, alignment: u64) -> Option<Self> {
        // The spare bytes keep two pinned allocations from touching.
        let layout =
            Layout::from_size_align(size.checked_add(16)? as usize, alignment as usize).ok()?;
        // SAFETY: the layout is not empty, and a non-null result has `size` bytes.
        unsafe {
            let bytes = std::ptr::NonNull::new(std::alloc::alloc(layout))?.as_ptr();
            poison(std::slice::from_raw_parts_mut(bytes, size as usize));
            Some(Self {
                bytes,
                owned: Some(layout),
            })
        }
    }

    pub fn borrowed(address: u64) -> Self {
        Self {
            bytes: address as *mut u8,
            owned: None,
        }
    }

    pub fn address(&self) -> u64 {
        self.bytes as u64
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        if let Some(layout) = self.owned {
            // SAFETY: `poisoned` allocated the bytes with this layout.
            unsafe {
                // The host may still hold a pointer to pinned memory: let it read poison.
                poison(std::slice::from_raw_parts_mut(
                    self.bytes,
                    layout.size().min(1 << 20),
                ));
                std::hint::black_box(self.bytes);
                std::alloc::dealloc(self.bytes, layout);
            }
        }
    }
}

pub(super) struct Part {
    pub range: Range<u64>,
    pub name: String,
    pub live: bool,
}

impl Part {
    pub fn title(&self) -> String {
        title(
            &self.name,
            "a device buffer",
            self.range.end - self.range.start,
        )
    }
}

fn title(name: &str, otherwise: &str, size: u64) -> String {
    match name {
        "" => format!("{otherwise} of {size} bytes"),
        name => format!("'{name}' ({size} bytes)"),
    }
}

pub struct Allocation {
    base: u64,
    size: u64,
    kind: Kind,
    device: usize,
    backing: Backing,
    /// For a pool, its parts by address. A retired one stays until its place is reused.
    pub(super) parts: Option<BTreeMap<u64, Part>>,
    /// What reports call it. May be empty.
    pub name: String,
    /// A bit for each device whose kernels may touch it. At first that is its own.
    pub reachable_from: u64,
    /// Kernels may not write it.
    pub read_only: bool,
}

impl Allocation {
    pub(super) fn new(base: u64, size: u64, kind: Kind, device: usize, backing: Backing) -> Self {
        Self {
            base,
            size,
            kind,
            device,
            backing,
            parts: None,
            name: String::new(),
            reachable_from: 1 << device,
            read_only: false,
        }
    }

    pub fn base(&self) -> u64 {
        self.base
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn range(&self) -> Range<u64> {
        self.base..self.base + self.size
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn device(&self) -> usize {
        self.device
    }

    /// Where the byte at `address` is kept.
    pub fn host(&self, address: u64) -> *mut u8 {
        self.backing
            .bytes
            .wrapping_add((address - self.base) as usize)
    }

    /// Its name or kind, and its size.
    pub fn title(&self) -> String {
        let kind = match self.kind {
            Kind::Device => "a device allocation",
            Kind::Global => "a global",
            Kind::Heap => "a block from malloc",
            Kind::Pinned => "a pinned allocation",
            Kind::Managed => "a managed allocation",
            Kind::Registered => "a registered range",
        };
        title(&self.name, kind, self.size)
    }

    pub(super) fn make_pool(&mut self) {
        self.parts = Some(BTreeMap::new());
    }

    /// The range must lie inside the allocation.
    pub(super) fn add_part(&mut self, address: u64, size: u64, name: &str) {
        // SAFETY: the caller checked the range.
        poison(unsafe { std::slice::from_raw_parts_mut(self.host(address), size as usize) });
        let range = address..address + size;
        let parts = self.parts.get_or_insert_default();
        while let Some((&start, part)) = parts.range(..range.end).next_back()
            && part.range.end > address
        {
            parts.remove(&start);
        }
        parts.insert(
            address,
            Part {
                range,
                name: name.to_owned(),
                live: true,
            },
        );
    }

    pub(super) fn retire_part(&mut self, address: u64) -> Result<(), String> {
        let part = self
            .parts
            .as_mut()
            .and_then(|parts| parts.get_mut(&address));
        let part = part.ok_or_else(|| format!("no part starts at {address:#x}"))?;
        part.live = false;
        Ok(())
    }

    /// The range around `address` that kernels may touch.
    pub(super) fn live_range(&self, address: u64) -> Option<Range<u64>> {
        let Some(parts) = &self.parts else {
            return Some(self.range());
        };
        let (_, part) = parts.range(..=address).next_back()?;
        part.live.then(|| part.range.clone())
    }
}

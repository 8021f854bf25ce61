//! Device memory that is not the host's.
//!
//! Device addresses lie above the 47 bits that a process can map, so the host faults on them.
//! They are never reused, and a gap separates allocations, so a stale or stray pointer is always
//! recognised.

mod allocation;
mod describe;
mod view;

pub use allocation::{Allocation, Kind};
pub use view::{Access, View, Watch, Window};

use allocation::Backing;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// Where the simulated CUDA driver's device addresses are.
pub const CUDA_ADDRESSES: Range<u64> = 0x8000_0000_0000..0xb000_0000_0000;
/// Where the simulated HSA runtime's device addresses are.
pub const HSA_ADDRESSES: Range<u64> = 0xb000_0000_0000..0xe000_0000_0000;

/// Fills memory that nobody has written: a NaN as `float` and as `double`, negative as an
/// integer, and invalid as a pointer.
pub const POISON: u32 = 0xfff5_a5a5;

const GAP: u64 = 64 << 10;
const FREES_REMEMBERED: usize = 1024;

pub fn poison(bytes: &mut [u8]) {
    let pattern = POISON.to_le_bytes();
    let (words, rest) = bytes.as_chunks_mut();
    words.fill(pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
}

fn page_size() -> u64 {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// Whether every page of the range is mapped in this process.
pub fn host_has(address: u64, size: u64) -> bool {
    let start = address & !(page_size() - 1);
    address.checked_add(size).is_some_and(|end| {
        // SAFETY: an asynchronous msync touches no memory; it fails if a page is not mapped.
        unsafe { libc::msync(start as *mut _, (end - start) as usize, libc::MS_ASYNC) == 0 }
    })
}

/// The allocations of all the devices of one driver.
pub struct Memory {
    addresses: Range<u64>,
    next: u64,
    capacity: u64,
    used: BTreeMap<usize, u64>,
    live: BTreeMap<u64, Allocation>,
    /// Recent frees, for reports.
    freed: VecDeque<(Range<u64>, String)>,
    /// Rises whenever memory becomes unreachable, which makes views drop their windows.
    generation: u64,
}

impl Memory {
    /// `capacity` is the number of bytes on each device.
    pub fn new(addresses: Range<u64>, capacity: u64) -> Self {
        Self {
            next: addresses.start + GAP,
            addresses,
            capacity,
            used: BTreeMap::new(),
            live: BTreeMap::new(),
            freed: VecDeque::new(),
            generation: 0,
        }
    }

    /// Allocates poisoned memory, or gives `None` if there is no room.
    ///
    /// Pinned and managed memory is page-aligned and has its host address. The rest is aligned to
    /// 256 bytes and no more, so that code which assumes more is found out, except for globals.
    pub fn allocate(&mut self, device: usize, kind: Kind, size: u64) -> Option<&mut Allocation> {
        let room = if kind.is_on_device() {
            self.available(device)
        } else {
            self.capacity
        };
        if size > room {
            return None;
        }
        let backing = Backing::poisoned(size, if kind.is_on_host() { page_size() } else { 16 })?;
        let base = match kind {
            Kind::Pinned | Kind::Managed => backing.address(),
            Kind::Global => self.reserve(size)?,
            _ => self.reserve(size)? + 256,
        };
        if kind.is_on_device() {
            *self.used.entry(device).or_default() += size;
        }
        Some(self.insert(Allocation::new(base, size, kind, device, backing)))
    }

    /// Gives host memory a second address, by which devices reach it.
    ///
    /// # Safety
    /// The range must stay valid for as long as kernels and copies use the new address.
    pub unsafe fn register(
        &mut self,
        device: usize,
        host: u64,
        size: u64,
    ) -> Option<&mut Allocation> {
        let base = self.reserve(size)? + host % page_size();
        Some(self.insert(Allocation::new(
            base,
            size,
            Kind::Registered,
            device,
            Backing::borrowed(host),
        )))
    }

    fn reserve(&mut self, size: u64) -> Option<u64> {
        let end = self.next.checked_add(size)?.checked_add(2 * GAP)? & !(GAP - 1);
        (end <= self.addresses.end).then(|| std::mem::replace(&mut self.next, end))
    }

    fn insert(&mut self, allocation: Allocation) -> &mut Allocation {
        self.live
            .entry(allocation.base())
            .insert_entry(allocation)
            .into_mut()
    }

    /// Frees the allocation that starts at `base`, if there is one.
    pub fn free(&mut self, base: u64) {
        let Some(allocation) = self.live.remove(&base) else {
            return;
        };
        if allocation.kind().is_on_device() {
            *self.used.entry(allocation.device()).or_default() -= allocation.size();
        }
        if self.freed.len() == FREES_REMEMBERED {
            self.freed.pop_front();
        }
        self.freed
            .push_back((allocation.range(), allocation.title()));
        self.generation += 1;
    }

    pub fn available(&self, device: usize) -> u64 {
        self.capacity - self.used.get(&device).unwrap_or(&0)
    }

    /// Whether the address is in the range that only this driver's devices use.
    pub fn is_device_address(&self, address: u64) -> bool {
        self.addresses.contains(&address)
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.live.range(..=address).next_back()?;
        (address == allocation.base() || allocation.range().contains(&address))
            .then_some(allocation)
    }

    /// The allocation that holds `address`, to change who may reach it.
    pub fn find_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        let base = self.find(address)?.base();
        self.generation += 1;
        self.live.get_mut(&base)
    }

    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.live.values()
    }

    /// Where the bytes of a range are kept, for a copy or a fill. The range must lie inside one
    /// allocation, but may cross a pool's parts. The error describes the range.
    pub fn locate(&self, address: u64, size: u64) -> Result<*mut u8, String> {
        match self.find(address) {
            Some(allocation) if size <= allocation.range().end - address => {
                Ok(allocation.host(address))
            }
            Some(allocation) => Err(format!(
                "{size} bytes at {address:#x} run past the end of {}",
                allocation.title()
            )),
            None => Err(format!(
                "{address:#x} is {}",
                self.describe(address, size).summary
            )),
        }
    }

    /// Copies `bytes` to `address`, as a loader does.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), String> {
        let target = self.locate(address, bytes.len() as u64)?;
        // SAFETY: `locate` checked the range.
        unsafe { std::ptr::copy(bytes.as_ptr(), target, bytes.len()) };
        Ok(())
    }

    /// The body of `omptarget_sim_label`, by which a runtime describes its sub-allocations.
    ///
    /// `what` is 0 if the allocation is a pool, whose live parts alone kernels may touch; 1 if
    /// a part becomes live, which poisons it; 2 if a part is retired; or [`TENTATIVE`].
    pub fn label(&mut self, what: u32, address: u64, size: u64, name: &str) -> Result<(), String> {
        self.locate(address, size)?;
        let allocation = self.find_mut(address).expect("just located");
        match what {
            0 => allocation.make_pool(),
            1 => allocation.add_part(address, size, name),
            2 => allocation.retire_part(address)?,
            TENTATIVE => {}
            _ => return Err(format!("{what} is not a kind of label")),
        }
        Ok(())
    }
}

/// The name that `omptarget_sim_label` was given.
///
/// # Safety
/// `name` points to `length` bytes that live for `'a`, unless that is 0.
pub unsafe fn label_name<'a>(name: *const u8, length: usize) -> std::borrow::Cow<'a, str> {
    if length == 0 {
        return "".into();
    }
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(name, length) })
}

/// The label that says that this thread's next copy is dropped if it races, so that it may.
pub const TENTATIVE: u32 = 4;

/// A pool of no bytes is that question.
pub fn asks_whether_labels_are_wanted(what: u32, size: u64) -> bool {
    what == 0 && size == 0
}

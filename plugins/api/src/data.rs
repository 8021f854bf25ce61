//! Plain arguments of plugin calls.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::{Add, Deref};
use std::{fmt, slice};

/// An address that kernels can use. In general the host cannot.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceAddress(pub usize);

/// Wraps, because the base of an array section may lie anywhere around its storage.
impl Add<usize> for DeviceAddress {
    type Output = Self;

    #[inline]
    fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl fmt::Debug for DeviceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// `&[T]` with a fixed layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    start: *const T,
    length: usize,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T> From<&'a [T]> for Slice<'a, T> {
    #[inline]
    fn from(items: &'a [T]) -> Self {
        Self {
            start: items.as_ptr(),
            length: items.len(),
            borrow: PhantomData,
        }
    }
}

impl<'a, T> Slice<'a, T> {
    #[inline]
    pub fn get(&self) -> &'a [T] {
        // SAFETY: the fields came from a `&'a [T]`.
        unsafe { slice::from_raw_parts(self.start, self.length) }
    }
}

impl<T> Deref for Slice<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.get()
    }
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Device,
    /// Page-locked host memory, at the same address for the host and for kernels.
    Pinned,
    /// Memory that both sides use at one address, wherever it lives at the moment.
    Managed,
}

/// The state of part of an allocation, for drivers that check accesses.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// This whole allocation is a pool: kernels may touch only its live parts.
    Pool = 0,
    Live = 1,
    Retired = 2,
    /// With any size but 0: the program requires unified shared memory. Only for a device with
    /// [`Features::OFFERS_HOST_MEMORY`](crate::Features::OFFERS_HOST_MEMORY).
    HostMemory = 3,
    /// This thread's next copy reads the range on the chance that no other stream uses it, and is
    /// dropped if one does. For any device.
    Tentative = 4,
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    FromDevice,
    WithinDevice,
}

/// A contiguous copy of at least one byte. The direction says which addresses are the host's.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub direction: Direction,
    pub destination: usize,
    pub source: usize,
    pub bytes: usize,
}

impl Transfer {
    /// At most `bytes` of it, from `offset` on.
    pub fn part(&self, offset: usize, bytes: usize) -> Self {
        Self {
            direction: self.direction,
            destination: self.destination + offset,
            source: self.source + offset,
            bytes: bytes.min(self.bytes - offset),
        }
    }

    /// For a copy between the host and a device.
    pub fn host_side(&mut self) -> &mut usize {
        match self.direction {
            Direction::ToDevice => &mut self.source,
            _ => &mut self.destination,
        }
    }

    pub fn device_side(&mut self) -> &mut usize {
        match self.direction {
            Direction::ToDevice => &mut self.destination,
            _ => &mut self.source,
        }
    }
}

/// One side of a [`Rectangle`].
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Pitched {
    /// The first byte to copy.
    pub address: usize,
    /// Bytes from one row to the next; at least the row's length.
    pub row_pitch: usize,
    /// Bytes from one slice to the next. With several slices it is a multiple of `row_pitch`
    /// that covers all rows; with one it is meaningless.
    pub slice_pitch: usize,
}

/// A copy of `slices` x `rows` x `row_bytes` bytes, none of them zero.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    pub direction: Direction,
    pub destination: Pitched,
    pub source: Pitched,
    pub row_bytes: usize,
    pub rows: usize,
    pub slices: usize,
}

impl Rectangle {
    /// The same copy, row by row.
    pub fn row_transfers(&self) -> impl Iterator<Item = Transfer> {
        (0..self.slices).flat_map(move |slice| {
            (0..self.rows).map(move |row| {
                let at =
                    |side: &Pitched| side.address + slice * side.slice_pitch + row * side.row_pitch;
                Transfer {
                    direction: self.direction,
                    destination: at(&self.destination),
                    source: at(&self.source),
                    bytes: self.row_bytes,
                }
            })
        })
    }
}

/// A variable of a loaded image.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Global {
    pub address: DeviceAddress,
    pub bytes: usize,
}

/// How a kernel for the host's processor takes its arguments. GPUs ignore it.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallingConvention {
    /// One integer parameter per slot, as up to clang 22.
    Integers,
    /// One array that holds the address of each slot, as from clang 23.
    SlotAddresses,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// Counted in blocks. No dimension is zero.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub convention: CallingConvention,
    /// One slot per kernel parameter; a narrower parameter takes the slot's low bytes.
    pub arguments: Slice<'a, u64>,
}

/// The vendor's own objects behind a stream, for `interop`. Null where there is none.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct NativeHandles {
    /// A `CUdevice` or an `hsa_agent_t`, by value.
    pub device: *mut c_void,
    pub context: *mut c_void,
    /// A `CUstream` or an `hsa_queue_t *`.
    pub stream: *mut c_void,
}

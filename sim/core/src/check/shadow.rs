//! The latest accesses of each byte that a kernel has touched.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::order::{Thread, Time};
use super::{Operation, Site};

/// An access. One whose time is zero stands for none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub time: Time,
    pub thread: Thread,
    site_and_operation: u32,
}

impl Stamp {
    const OPERATION_BITS: u32 = 3;

    pub fn new(time: Time, thread: Thread, site: Site, operation: Operation) -> Self {
        Self {
            time,
            thread,
            site_and_operation: site.0 << Self::OPERATION_BITS | operation as u32,
        }
    }

    pub fn site(self) -> Site {
        Site(self.site_and_operation >> Self::OPERATION_BITS)
    }

    pub fn is(self, operation: Operation) -> bool {
        self.site_and_operation % (1 << Self::OPERATION_BITS) == operation as u32
    }

    pub fn operation(self) -> Operation {
        use Operation::*;
        let mut all = [Write, AtomicRead, AtomicWrite, AtomicUpdate].into_iter();
        all.find(|&it| self.is(it)).unwrap_or(Read)
    }
}

/// The exceptions to the rules go by chunks, since a load may take only part of what was stored.
pub const CHUNK_BYTES: u64 = 8;

pub fn chunks(address: u64, bytes: u32) -> Range<u64> {
    address / CHUNK_BYTES..(address + u64::from(bytes)).div_ceil(CHUNK_BYTES)
}

pub const PAGE_BYTES: u64 = 1024;
const WIDEST_CELL_BITS: u32 = 3;

/// A value for each cell of a page. It takes no room until one is set.
#[derive(Default)]
pub struct Column<T>(Vec<T>);

impl<T: Copy + Default> Column<T> {
    #[inline(always)]
    pub fn get(&self, cell: usize) -> Option<&T> {
        self.0.get(cell)
    }

    #[inline(always)]
    pub fn entry(&mut self, cell: usize, cell_bits: u32) -> &mut T {
        if self.0.is_empty() {
            self.0 = vec![T::default(); PAGE_BYTES as usize >> cell_bits];
        }
        &mut self.0[cell]
    }

    fn split(&mut self, parts: usize) {
        let copies = |&value| std::iter::repeat_n(value, parts);
        self.0 = self.0.iter().flat_map(copies).collect();
    }
}

/// Its cells are as wide as the narrowest access so far, so each is accessed as a whole.
pub struct Page {
    pub cell_bits: u32,
    /// The latest plain store that changed the cell.
    pub writes: Column<Stamp>,
    /// Two of them, by threads as far apart as can be.
    pub atomic_writes: Column<[Stamp; 2]>,
    /// Likewise, two of the accesses that left the cell as it was.
    pub reads: Column<[Stamp; 2]>,
}

impl Default for Page {
    fn default() -> Self {
        Self {
            cell_bits: WIDEST_CELL_BITS,
            writes: Column::default(),
            atomic_writes: Column::default(),
            reads: Column::default(),
        }
    }
}

impl Page {
    /// The range must lie within the page.
    #[inline(always)]
    pub fn cells(&mut self, address: u64, bytes: u64) -> Range<usize> {
        let alignment = (address | bytes).trailing_zeros();
        if alignment < self.cell_bits {
            self.narrow(alignment);
        }
        let start = address % PAGE_BYTES;
        (start >> self.cell_bits) as usize..((start + bytes) >> self.cell_bits) as usize
    }

    #[cold]
    fn narrow(&mut self, cell_bits: u32) {
        let parts = 1 << (self.cell_bits - cell_bits);
        self.writes.split(parts);
        self.atomic_writes.split(parts);
        self.reads.split(parts);
        self.cell_bits = cell_bits;
    }
}

/// Pages by their address over [`PAGE_BYTES`].
#[derive(Default)]
pub struct Shadow(FxHashMap<u64, Page>);

impl Shadow {
    #[inline]
    pub fn page(&mut self, address: u64) -> &mut Page {
        self.0.entry(address / PAGE_BYTES).or_default()
    }

    /// For memory that shares its pages with nothing else.
    pub fn forget(&mut self, range: Range<u64>) {
        for page in range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES) {
            self.0.remove(&page);
        }
    }
}

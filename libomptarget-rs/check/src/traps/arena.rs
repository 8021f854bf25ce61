//! The host device's memory: each block has its own pages, with unreachable ones around them, and
//! no address is used twice.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;

use super::{page_bytes, protect};

const BYTES: usize = 1 << 43;
const ALIGNMENT: usize = 64;
/// The gap on each side of a block is as long as the block, within these bounds.
const GAP: (usize, usize) = (64 << 10, 1 << 30);
/// Each costs the process two of the 65,530 regions that Linux allows it.
const MOST_BLOCKS: usize = 10_000;

#[derive(Default)]
pub struct Arena {
    reserved: Range<usize>,
    next: usize,
    /// From the first page of each block to the end of its last.
    blocks: BTreeMap<usize, usize>,
}

/// Replaces the pages with unreachable ones that take no memory.
fn reserve(at: usize, bytes: usize) -> Option<usize> {
    let fixed = if at == 0 { 0 } else { libc::MAP_FIXED };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | fixed;
    // SAFETY: a fixed range is the arena's own.
    let start = unsafe {
        libc::mmap(
            ptr::without_provenance_mut(at),
            bytes,
            libc::PROT_NONE,
            flags,
            -1,
            0,
        )
    };
    (start != libc::MAP_FAILED).then_some(start as usize)
}

impl Arena {
    /// The block ends as near to the end of its last page as its alignment allows.
    pub fn allocate(&mut self, bytes: usize) -> Option<usize> {
        if self.reserved.is_empty() {
            self.next = reserve(0, BYTES)?;
            self.reserved = self.next..self.next + BYTES;
        }
        if self.blocks.len() >= MOST_BLOCKS || bytes as u64 > installed_bytes() {
            return None;
        }
        let length = bytes.next_multiple_of(page_bytes());
        let gap = length.clamp(GAP.0, GAP.1);
        let pages = self.next + gap..self.next + gap + length;
        if pages.end + gap > self.reserved.end || !protect(pages.clone(), true) {
            return None;
        }
        self.next = pages.end + gap;
        self.blocks.insert(pages.start, pages.end);
        Some(pages.end - bytes.next_multiple_of(ALIGNMENT))
    }

    /// Returns the block's pages, if it is the arena's.
    pub fn free(&mut self, address: usize) -> Option<Range<usize>> {
        let pages = self.block_holding(address)?;
        self.blocks.remove(&pages.start);
        reserve(pages.start, pages.len());
        Some(pages)
    }

    pub fn block_holding(&self, address: usize) -> Option<Range<usize>> {
        let (&start, &end) = self.blocks.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    pub fn holds(&self, address: usize) -> bool {
        self.reserved.contains(&address)
    }
}

fn installed_bytes() -> u64 {
    // SAFETY: it only reads a system setting.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * page_bytes() as u64 }
}

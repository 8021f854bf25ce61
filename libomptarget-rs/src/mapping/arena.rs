//! Where a shard keeps its entries. They never move, so an id can be an address.

use std::alloc::{Layout, alloc, handle_alloc_error};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::slice;

use super::entry::Entry;
use crate::sync::{Held, SHARDS, SpinLock};

const LARGEST_CHUNK: usize = 1024;
const HUGE_PAGE: usize = 2 << 20;

/// An entry's address, with its home shard, whose lock guards it, in the low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryId(NonNull<Entry>);

const _: () = assert!(align_of::<Entry>() >= SHARDS);

// SAFETY: it gives access to nothing by itself.
unsafe impl Send for EntryId {}

impl EntryId {
    #[inline(always)]
    pub fn home(self) -> usize {
        self.0.addr().get() % SHARDS
    }

    #[inline(always)]
    pub fn into_raw(self) -> *mut Entry {
        self.0.as_ptr()
    }

    /// # Safety
    /// `raw` is null, or came from [`into_raw`](Self::into_raw).
    #[inline(always)]
    pub unsafe fn from_raw(raw: *mut Entry) -> Option<Self> {
        NonNull::new(raw).map(Self)
    }

    /// Starts loading the two cache lines that the entry lies in.
    #[inline(always)]
    pub fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        for offset in [0, 64] {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: a prefetch reads nothing.
            unsafe {
                _mm_prefetch::<_MM_HINT_T0>(self.0.as_ptr().cast::<i8>().wrapping_add(offset))
            };
        }
    }

    #[inline(always)]
    fn pointer<T>(self, shards: &Held<'_, T>) -> *mut Entry {
        shards.assert_held(self.home());
        self.0.as_ptr().map_addr(|address| address & !(SHARDS - 1))
    }

    /// # Safety
    /// `shards` are those of the table that the id came from.
    #[inline(always)]
    pub unsafe fn get<'a, T>(self, shards: &'a Held<'_, T>) -> &'a Entry {
        // SAFETY: the entry was written when its id was made and is never freed, and the borrow
        // of the locks keeps everyone else from changing it.
        unsafe { &*self.pointer(shards) }
    }

    /// # Safety
    /// As for [`get`](Self::get).
    #[inline(always)]
    pub unsafe fn get_mut<'a, T>(self, shards: &'a mut Held<'_, T>) -> &'a mut Entry {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { &mut *self.pointer(shards) }
    }
}

/// Its memory is never freed, as tables last as long as the process.
#[derive(Default)]
pub struct Arena {
    /// The first id of each chunk, and how many of its places have been used.
    chunks: Vec<(EntryId, usize)>,
    unused: &'static mut [MaybeUninit<Entry>],
    vacant: Vec<EntryId>,
}

impl Arena {
    /// Stores the entry that `make` makes from its own id.
    #[inline(always)]
    pub fn store(&mut self, home: usize, make: impl FnOnce(EntryId) -> Entry) -> EntryId {
        let id = self.vacant.pop().unwrap_or_else(|| self.take_unused(home));
        // SAFETY: the place is this arena's and vacant, and `&mut self` shows that its shard is
        // locked and that no entry in it is borrowed.
        unsafe { id.0.byte_sub(id.home()).write(make(id)) };
        id
    }

    #[cold]
    fn take_unused(&mut self, home: usize) -> EntryId {
        let is_new_chunk = self.unused.is_empty();
        if is_new_chunk {
            let length = self
                .chunks
                .last()
                .map_or(8, |&(_, last)| LARGEST_CHUNK.min(2 * last));
            self.unused = new_chunk(length);
        }
        let place = self.unused.split_off_first_mut().expect("just refilled");
        let id = EntryId(
            NonNull::from(place)
                .cast()
                .map_addr(|address| address | home),
        );
        if is_new_chunk {
            self.chunks.push((id, 0));
        }
        self.chunks.last_mut().expect("just pushed").1 += 1;
        id
    }

    #[inline(always)]
    pub fn vacate(&mut self, id: EntryId) {
        self.vacant.push(id);
    }

    /// Every place that has held an entry.
    pub fn ids(&self) -> Vec<EntryId> {
        let nth = |first: EntryId, index| {
            EntryId(
                first
                    .0
                    .map_addr(|address| address.saturating_add(index * size_of::<Entry>())),
            )
        };
        self.chunks
            .iter()
            .flat_map(|&(first, used)| (0..used).map(move |index| nth(first, index)))
            .collect()
    }
}

/// Large tables get huge pages, since there a look-up costs little but its TLB and cache misses.
fn new_chunk(length: usize) -> &'static mut [MaybeUninit<Entry>] {
    // Only ever taken inside a shard's lock, so a `fork` cannot leave it held.
    static PAGE: SpinLock<&mut [MaybeUninit<Entry>]> = SpinLock::new(&mut []);
    if length < LARGEST_CHUNK {
        return Box::leak(Box::new_uninit_slice(length));
    }
    let mut page = PAGE.lock();
    if page.len() < length {
        let layout = Layout::from_size_align(HUGE_PAGE, HUGE_PAGE).expect("a power of two");
        // SAFETY: the memory is new, aligned for entries, and never freed.
        *page = unsafe {
            let start = NonNull::new(alloc(layout)).unwrap_or_else(|| handle_alloc_error(layout));
            libc::madvise(start.as_ptr().cast(), HUGE_PAGE, libc::MADV_HUGEPAGE);
            slice::from_raw_parts_mut(start.as_ptr().cast(), HUGE_PAGE / size_of::<Entry>())
        };
    }
    page.split_off_mut(..length).expect("just refilled")
}

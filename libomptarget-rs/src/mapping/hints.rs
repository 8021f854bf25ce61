//! Guesses which entry holds an address, so that most look-ups need no search.
//!
//! A hint is never trusted and so never withdrawn: entries are never freed, and the one that a
//! hint names is checked under its lock. Hints themselves need no lock, which lets a construct
//! start fetching a cold entry before it takes one.

use std::sync::atomic::{AtomicPtr, Ordering};

use super::arena::EntryId;
use super::entry::Entry;

/// Addresses this close share a hint.
const GRANULE_BITS: u32 = 7;
/// A megabyte, of which only the pages in use take memory.
const SLOT_BITS: u32 = 17;

pub struct Hints(Box<[AtomicPtr<Entry>; 1 << SLOT_BITS]>);

impl Default for Hints {
    fn default() -> Self {
        // SAFETY: zeros are null pointers.
        Self(unsafe { Box::new_zeroed().assume_init() })
    }
}

impl Hints {
    /// Neighbouring addresses get neighbouring slots, which keeps the hints of one array together.
    #[inline(always)]
    fn slot(&self, address: usize) -> &AtomicPtr<Entry> {
        let granule = address >> GRANULE_BITS;
        &self.0[(granule + (granule >> SLOT_BITS) * 0x9e37) % self.0.len()]
    }

    #[inline(always)]
    pub fn get(&self, address: usize) -> Option<EntryId> {
        // SAFETY: `set` stored it.
        unsafe { EntryId::from_raw(self.slot(address).load(Ordering::Relaxed)) }
    }

    #[inline(always)]
    pub fn set(&self, address: usize, id: EntryId) {
        self.slot(address).store(id.into_raw(), Ordering::Relaxed);
    }
}

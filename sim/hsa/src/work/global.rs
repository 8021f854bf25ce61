//! Checked global memory, for the interpreter.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use omptarget_sim_core::check::{self, Operation};
use omptarget_sim_core::memory::{Access, Memory, View, Window};

const RECENT_WINDOWS: usize = 8;

/// It borrows the memory, so nothing is freed while its windows exist.
pub struct Global<'a> {
    memory: &'a Memory,
    view: &'a mut View,
    /// For reads and for writes, the latest first.
    recent: [[Window; RECENT_WINDOWS]; 2],
    /// Some access was to memory that the host can change.
    pub touched_host: bool,
    /// Some atomic update was.
    pub updated_host: bool,
}

impl<'a> Global<'a> {
    pub fn new(memory: &'a Memory, view: &'a mut View) -> Self {
        Self {
            memory,
            view,
            recent: Default::default(),
            touched_host: false,
            updated_host: false,
        }
    }

    fn locate(&mut self, address: u64, size: usize, write: bool) -> Option<*mut u8> {
        let (recent, size) = (&mut self.recent[usize::from(write)], size as u64);
        if let Some(bytes) = recent.iter().find_map(|window| window.get(address, size)) {
            return Some(bytes);
        }
        recent.rotate_right(1);
        recent[0] = self
            .view
            .window(
                self.memory,
                0,
                Access {
                    address,
                    size,
                    write,
                },
            )
            .ok()?;
        self.touched_host |= recent[0].on_host;
        recent[0].get(address, size)
    }

    /// Compilers read or update a byte or a half through the aligned word that holds it, so such a
    /// word is valid if any of its bytes is.
    fn locate_word(&mut self, address: u64, size: usize, write: bool) -> Option<*mut u8> {
        self.locate(address, size, write).or_else(|| {
            let mut offsets = (0..4).filter(|_| size == 4 && address.is_multiple_of(4));
            offsets.find_map(|offset| {
                Some(
                    self.locate(address + offset as u64, 1, write)?
                        .wrapping_sub(offset),
                )
            })
        })
    }
}

/// Host threads may poll or update the same words, so single words are moved atomically.
impl omptarget_sim_gcn::Memory for Global<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let from = self.locate_word(address, bytes.len(), false)?;
        // SAFETY: the range is checked, or is an aligned word of backing memory that has a checked byte.
        // The atomic accesses are aligned.
        unsafe {
            match (bytes.len(), from.addr() % 8) {
                (4, 0 | 4) => bytes
                    .copy_from_slice(&AtomicU32::from_ptr(from.cast()).load(Acquire).to_le_bytes()),
                (8, 0) => bytes
                    .copy_from_slice(&AtomicU64::from_ptr(from.cast()).load(Acquire).to_le_bytes()),
                (size, _) => from.copy_to_nonoverlapping(bytes.as_mut_ptr(), size),
            }
        }
        Some(())
    }

    fn show(&mut self, access: &check::Access, threads: u32) -> bool {
        let Some(hooks) = check::hooks() else {
            return true;
        };
        let write = !matches!(access.operation, Operation::Read | Operation::AtomicRead);
        let is_store = matches!(access.operation, Operation::Write | Operation::AtomicWrite);
        let mut show = |address, bytes: u32| {
            let storage = self.locate(address, (threads * bytes) as usize, write);
            let part = check::Access {
                address,
                bytes,
                ..*access
            };
            // SAFETY: `locate` has checked the bytes.
            storage
                .inspect(|&storage| unsafe { (hooks.access)(&part, threads, storage) })
                .is_some()
        };
        if threads > 1 {
            return show(access.address, access.bytes);
        }
        // As in `locate_word`.
        let is_word = !is_store && access.bytes == 4 && access.address.is_multiple_of(4);
        let is_valid = show(access.address, access.bytes)
            || is_word
                && (0..4)
                    .filter(|offset| show(access.address + offset, 1))
                    .count()
                    > 0;
        if !is_valid {
            (hooks.invalid)(access);
        }
        is_valid
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        let to = self.locate(address, bytes.len(), true)?;
        // SAFETY: as in `read`.
        unsafe {
            match (bytes.len(), to.addr() % 8) {
                (4, 0 | 4) => AtomicU32::from_ptr(to.cast())
                    .store(u32::from_le_bytes(*bytes.first_chunk()?), Release),
                (8, 0) => AtomicU64::from_ptr(to.cast())
                    .store(u64::from_le_bytes(*bytes.first_chunk()?), Release),
                (size, _) => to.copy_from_nonoverlapping(bytes.as_ptr(), size),
            }
        }
        Some(())
    }

    fn update(&mut self, address: u64, size: usize, change: &dyn Fn(u64) -> u64) -> Option<u64> {
        let word = self.locate_word(address, size, true)?;
        let [_, written] = &self.recent;
        let is_on_host = |window: &Window| window.on_host && window.get(address, 1).is_some();
        self.updated_host |= written.iter().any(is_on_host);
        // SAFETY: as in `read`. The address is aligned, and so is what backs it.
        Some(unsafe {
            match size {
                4 => AtomicU32::from_ptr(word.cast())
                    .update(SeqCst, SeqCst, |old| change(old.into()) as u32)
                    .into(),
                _ => AtomicU64::from_ptr(word.cast()).update(SeqCst, SeqCst, change),
            }
        })
    }
}

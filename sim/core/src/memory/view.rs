//! Global memory as one kernel sees it.

use super::{Memory, host_has, page_size};
use crate::{Cause, FaultKind};
use std::fmt;
use std::ops::Range;

/// One thread's load or store. An atomic operation counts as a store.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub address: u64,
    pub size: u64,
    pub write: bool,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.write { "write" } else { "read" };
        let plural = if self.size == 1 { "" } else { "s" };
        write!(
            f,
            "{verb} of {} byte{plural} at {:#x}",
            self.size, self.address
        )
    }
}

impl Access {
    /// `place` completes the sentence "the address is ...".
    pub fn invalid(&self, place: impl fmt::Display) -> Cause {
        Cause::new(FaultKind::IllegalAddress, format!("invalid {self}"))
            .note(format!("the address is {place}"))
    }

    pub fn misaligned(&self, alignment: u64, memory: &Memory) -> Cause {
        let cause = Cause::new(FaultKind::Misaligned, format!("misaligned {self}"))
            .note(format!("the address must be a multiple of {alignment}"));
        match memory.find(self.address).is_some() || (self.address >> 32) as u32 == super::POISON {
            true => cause.note(format!(
                "it is {}",
                memory.describe(self.address, self.size).summary
            )),
            false => cause,
        }
    }
}

/// A range that has passed the checks. The other lanes of a warp nearly always fall in it too.
///
/// It is valid until the [`Memory`] next frees or relabels something.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub start: u64,
    pub size: u64,
    /// The host address of the byte at `start`.
    pub host: usize,
    /// The host can change this memory while the kernel runs.
    pub on_host: bool,
}

impl Window {
    /// Where the bytes are kept, if all of them are in the window.
    #[inline(always)]
    pub fn get(&self, address: u64, size: u64) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.size && size <= self.size - offset)
            .then(|| (self.host + offset as usize) as *mut u8)
    }
}

/// Memory used by a copy that nothing orders against the kernel.
#[derive(Clone, Debug)]
pub struct Watch {
    pub range: Range<u64>,
    /// The copy writes it, so reading conflicts too.
    pub written: bool,
}

const CACHED_WINDOWS: usize = 64;

pub struct View {
    device: usize,
    /// A bit for each other device whose memory this one may touch.
    peers: u64,
    unified: bool,
    watches: Vec<Watch>,
    conflict: Option<String>,
    generation: u64,
    /// Indexed by whether the access writes, then by its site.
    cache: Box<[[Window; CACHED_WINDOWS]; 2]>,
}

impl View {
    /// With `unified`, the kernel can also reach ordinary host memory.
    pub fn new(device: usize, peers: u64, unified: bool) -> Self {
        Self {
            device,
            peers,
            unified,
            watches: Vec::new(),
            conflict: None,
            generation: 0,
            cache: Box::new([[Window::default(); CACHED_WINDOWS]; 2]),
        }
    }

    pub fn watch(&mut self, watches: Vec<Watch>) {
        if !watches.is_empty() {
            self.forget_windows();
        }
        self.watches = watches;
    }

    /// The first access that touched a watched range since the last call.
    pub fn take_conflict(&mut self) -> Option<String> {
        self.conflict.take()
    }

    fn forget_windows(&mut self) {
        self.cache.as_flattened_mut().fill(Window::default());
    }

    /// Checks an access and gives a window that holds it. Alignment is left to the caller.
    ///
    /// `site` tells instructions apart, since each tends to stay in one variable.
    #[inline]
    pub fn window(
        &mut self,
        memory: &Memory,
        site: usize,
        access: Access,
    ) -> Result<Window, Box<Cause>> {
        if self.generation != memory.generation {
            self.generation = memory.generation;
            self.forget_windows();
        }
        let (row, column) = (usize::from(access.write), site % CACHED_WINDOWS);
        if self.cache[row][column]
            .get(access.address, access.size)
            .is_none()
        {
            self.cache[row][column] = self.check(memory, access)?;
        }
        Ok(self.cache[row][column])
    }

    fn check(&mut self, memory: &Memory, access: Access) -> Result<Window, Box<Cause>> {
        let Access {
            address,
            size,
            write,
        } = access;
        let invalid = || {
            let place = memory.describe(address, size);
            let mut cause = access.invalid(place.summary);
            cause.notes.extend(place.notes);
            Box::new(cause)
        };
        let Some(allocation) = memory.find(address) else {
            if !self.unified || !host_has(address, size) {
                return Err(invalid());
            }
            let start = address & !(page_size() - 1);
            let size = (address + size).next_multiple_of(page_size()) - start;
            return Ok(Window {
                start,
                size,
                host: start as usize,
                on_host: true,
            });
        };
        let range = allocation.live_range(address);
        let range = range
            .filter(|range| address + size <= range.end)
            .ok_or_else(invalid)?;
        let owner = allocation.device();
        if allocation.reachable_from >> self.device & 1 == 0 && self.peers >> owner & 1 == 0 {
            let note = format!(
                "that belongs to device {owner}, and the kernel runs on device {}",
                self.device
            );
            return Err(Box::new(invalid().note(note)));
        }
        if write && allocation.read_only {
            return Err(Box::new(invalid().note("that memory is read-only")));
        }
        let range = self.avoid_watches(memory, range, access);
        Ok(Window {
            start: range.start,
            size: range.end - range.start,
            host: allocation.host(range.start) as usize,
            on_host: allocation.kind().is_on_host(),
        })
    }

    /// Narrows `range` so that an access to a watched range misses the cache and is seen here.
    fn avoid_watches(
        &mut self,
        memory: &Memory,
        mut range: Range<u64>,
        access: Access,
    ) -> Range<u64> {
        for watch in self
            .watches
            .iter()
            .filter(|watch| watch.written || access.write)
        {
            if watch.range.end <= access.address {
                range.start = range.start.max(watch.range.end);
            } else if watch.range.start >= access.address + access.size {
                range.end = range.end.min(watch.range.start);
            } else {
                let place = memory.describe(access.address, access.size).summary;
                self.conflict = Some(format!("{access}, {place}"));
                self.watches.clear();
                break;
            }
        }
        range
    }
}

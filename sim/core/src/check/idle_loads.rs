//! Loads that the optimiser has every thread make, though only one uses the value.
//!
//! It moves the load of a variable ahead of `if (thread == 0)`, so the thread that stores has just
//! made the same load.

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::Thread;
use super::shadow::{CHUNK_BYTES, chunks};
use super::{Kernel, Lane, Operation, Purpose, Site, Step};

/// A chunk of memory, the site of its loads, and the thread that stores to it.
pub type Pardon = (u64, Site, Thread);

/// One team's since its last barrier, by chunk and warp.
#[derive(Default)]
pub struct IdleLoads(FxHashMap<(u64, u32), Vec<Load>>);

struct Load {
    address: u64,
    site: Site,
    /// Those of the warp that made it. A load that only the other arm of a branch makes is not idle.
    lanes: u64,
}

impl IdleLoads {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Notes a load that may be idle, or the pardons that a store earns.
    #[inline]
    pub fn see(
        &mut self,
        kernel: &Kernel,
        step: &Step,
        lanes: &[Lane],
        pardons: &mut FxHashSet<Pardon>,
    ) {
        let first = &lanes[0];
        let is_of_variable = || lanes.iter().all(|lane| lane.address == first.address);
        let keys =
            chunks(first.address, step.bytes).map(|it| (it, first.thread / kernel.warp_size));
        match step.operation {
            Operation::Read if step.purpose == Purpose::Moved => {}
            Operation::Write if !self.0.is_empty() && is_of_variable() => {
                for key in keys {
                    for load in self.0.get(&key).into_iter().flatten() {
                        if load.lanes & step.lanes != 0 {
                            let thread = Thread::new(step.team, first.thread);
                            pardons.insert((key.0, load.site, thread));
                        }
                    }
                }
                return;
            }
            _ => return,
        }
        for key in keys.filter(|_| is_of_variable()) {
            let loads = self.0.entry(key).or_default();
            let load = Load {
                address: first.address,
                site: step.site,
                lanes: step.lanes,
            };
            let kind = |load: &Load| (load.address, load.site);
            match loads.iter_mut().find(|old| kind(old) == kind(&load)) {
                Some(old) => old.lanes |= load.lanes,
                None => loads.push(load),
            }
        }
    }

    pub fn has(&self, kernel: &Kernel, thread: Thread, address: u64) -> bool {
        let warp = thread.index() as u32 / kernel.warp_size;
        let loads = self.0.get(&(address / CHUNK_BYTES, warp));
        loads.is_some_and(|loads| loads.iter().any(|load| load.address == address))
    }
}

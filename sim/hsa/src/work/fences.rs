//! Checks fence scopes against the next reader. Simulated memory itself has no caches.

use crate::runtime::Runtime;

/// Which of a packet's fences reach the whole system.
#[derive(Clone, Copy)]
pub struct Scopes {
    pub acquires: bool,
    pub releases: bool,
}

/// A bit for each GPU.
#[derive(Default)]
pub struct Caches {
    /// Its kernels have written what others cannot see yet.
    dirty: u64,
    /// It has acquired since a copy last wrote memory.
    fresh: u64,
}

impl Runtime {
    pub(super) fn acquire(&mut self, gpu: usize, scopes: Scopes, kernel: Option<&str>) {
        let caches = &mut self.objects.work.caches;
        caches.fresh |= u64::from(scopes.acquires) << gpu;
        if let (0, Some(kernel)) = (caches.fresh >> gpu & 1, kernel) {
            self.warn(format_args!("kernel {kernel} may read stale data: no packet since the last copy has a system-scope acquire"));
        }
    }

    /// Returns whether writes remain hidden.
    pub(super) fn release(&mut self, gpu: usize, scopes: Scopes, wrote: bool) -> bool {
        let dirty = &mut self.objects.work.caches.dirty;
        *dirty |= u64::from(wrote) << gpu;
        *dirty &= !(u64::from(scopes.releases) << gpu);
        *dirty >> gpu & 1 != 0
    }

    pub(super) fn note_copy(&mut self, source_owner: usize) {
        self.objects.work.caches.fresh = 0;
        self.check_released(source_owner, "a copy");
    }

    pub fn check_released(&self, gpu: usize, reader: &str) {
        if self.objects.work.caches.dirty >> gpu & 1 != 0 {
            self.warn(format_args!("{reader} may read stale data: no packet since GPU {gpu}'s last kernel has a system-scope release"));
        }
    }
}

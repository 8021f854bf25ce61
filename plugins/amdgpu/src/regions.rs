//! The memory that GPUs can reach: our allocations, and host ranges that we have locked.
//!
//! Overlapping locks may give aliases that are not coherent, so regions never overlap. A range
//! inside a locked region shares its lock.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;

use omptarget_plugin_api::{Error, Result};
use parking_lot::Mutex;

use crate::driver::{Driver, output};

pub struct Regions {
    driver: &'static Driver,
    by_start: Mutex<BTreeMap<usize, Region>>,
}

struct Region {
    bytes: usize,
    /// Where GPUs see the first byte.
    address: usize,
    /// How many shares keep it locked; `None` for an allocation.
    shares: Option<usize>,
}

/// Keeps a range reachable.
pub struct Share {
    /// `None` if the range is part of an allocation, which needs no keeping.
    regions: Option<&'static Regions>,
    host: usize,
    /// Where GPUs see the range.
    pub address: usize,
}

impl Regions {
    pub fn new(driver: &'static Driver) -> Self {
        Self {
            driver,
            by_start: Mutex::default(),
        }
    }

    pub fn add_allocation(&self, address: usize, bytes: usize) {
        self.by_start.lock().insert(
            address,
            Region {
                bytes,
                address,
                shares: None,
            },
        );
    }

    pub fn remove_allocation(&self, address: usize) {
        self.by_start.lock().remove(&address);
    }

    /// A share of the range, if GPUs can already reach all of it.
    pub fn share(&'static self, host: usize, bytes: usize) -> Option<Share> {
        self.share_in(&mut self.by_start.lock(), host, bytes)
    }

    fn share_in(
        &'static self,
        regions: &mut BTreeMap<usize, Region>,
        host: usize,
        bytes: usize,
    ) -> Option<Share> {
        let (start, region) = regions.range_mut(..=host).next_back()?;
        if host - start + bytes > region.bytes {
            return None;
        }
        region.shares = region.shares.map(|shares| shares + 1);
        Some(Share {
            regions: region.shares.map(|_| self),
            host,
            address: region.address + (host - start),
        })
    }

    /// A share of the range, which is locked for every GPU if need be.
    ///
    /// # Safety
    /// The range is valid host memory while the share lives.
    pub unsafe fn lock(&'static self, host: usize, bytes: usize) -> Result<Share> {
        let mut regions = self.by_start.lock();
        if let Some(share) = self.share_in(&mut regions, host, bytes) {
            return Ok(share);
        }
        let before_end = regions.range(..host + bytes).next_back();
        if before_end.is_some_and(|(start, region)| start + region.bytes > host) {
            return Err(Error::other("part of the range is already pinned"));
        }
        // SAFETY: the caller's promise.
        let address = output(|address| unsafe {
            self.driver
                .hsa_amd_memory_lock(host as *mut c_void, bytes, ptr::null_mut(), 0, address)
        })? as usize;
        regions.insert(
            host,
            Region {
                bytes,
                address,
                shares: Some(1),
            },
        );
        Ok(Share {
            regions: Some(self),
            host,
            address,
        })
    }

    /// Gives up a share of the region that holds `host`: what dropping the share would do.
    ///
    /// # Safety
    /// The caller has such a share, and no unfinished work relies on it.
    pub unsafe fn release(&self, host: usize) -> Result<()> {
        let mut regions = self.by_start.lock();
        let found = regions.range_mut(..=host).next_back();
        let Some((&start, region)) = found.filter(|(start, region)| host - **start < region.bytes)
        else {
            return Err(Error::other(format!("{host:#x} is not pinned")));
        };
        region.shares = region.shares.map(|shares| shares - 1);
        if region.shares == Some(0) {
            regions.remove(&start);
            // SAFETY: we locked it, and that was the last share.
            unsafe { self.driver.hsa_amd_memory_unlock(start as *mut c_void) }?;
        }
        Ok(())
    }
}

impl Share {
    pub fn is_of_allocation(&self) -> bool {
        self.regions.is_none()
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if let Some(regions) = self.regions {
            // SAFETY: a share outlives the work that uses it. At worst the pages stay locked.
            let _ = unsafe { regions.release(self.host) };
        }
    }
}

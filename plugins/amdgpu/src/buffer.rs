//! Reusable blocks of host memory that GPUs can reach, for kernel arguments and staging.

use omptarget_plugin_api::Result;
use parking_lot::Mutex;

use crate::agent::Pool;

/// A pool hands out nothing smaller than a page.
const SMALLEST: usize = 4096;

/// Blocks are kept for ever. Streams limit how many they hold at once.
pub struct Buffers {
    pool: Pool,
    /// Addresses, by the logarithm of the size.
    spare: Mutex<[Vec<usize>; usize::BITS as usize]>,
}

impl Buffers {
    pub fn new(pool: Pool) -> Self {
        Self {
            pool,
            spare: Mutex::new([const { Vec::new() }; _]),
        }
    }

    pub fn take(&'static self, bytes: usize) -> Result<Buffer> {
        let bytes = bytes.max(SMALLEST).next_power_of_two();
        let spare = self.spare.lock()[bytes.ilog2() as usize].pop();
        let address = spare.map_or_else(|| self.pool.allocate(bytes), Ok)?;
        Ok(Buffer {
            home: self,
            address,
            bytes,
        })
    }
}

pub struct Buffer {
    home: &'static Buffers,
    pub address: usize,
    pub bytes: usize,
}

impl Buffer {
    pub fn contents(&mut self) -> &mut [u8] {
        // SAFETY: the block is ours, and while a GPU uses it, it belongs to a queued operation.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.bytes) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.home.spare.lock()[self.bytes.ilog2() as usize].push(self.address);
    }
}

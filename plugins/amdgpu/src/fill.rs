//! Setting device memory to one byte value. Small fills are copies, and so stay asynchronous.

use std::ffi::c_void;

use omptarget_plugin_api::{Direction, Result, Transfer};

use crate::copy::{PIECE_BYTES, WORD, single_row};
use crate::stream::{Resources, Timeline};

impl Timeline {
    /// # Safety
    /// As for [`Device::fill`](omptarget_plugin_api::Device::fill).
    pub unsafe fn fill(&mut self, address: usize, value: u8, bytes: usize) -> Result<()> {
        if bytes <= PIECE_BYTES {
            // SAFETY: the caller's promise.
            return unsafe { self.fill_through_staging(address, value, bytes) };
        }
        // The runtime's fill belongs to no stream, and returns when it is done.
        self.wait()?;
        let end = address + bytes;
        let words = address.next_multiple_of(WORD)..end - end % WORD;
        let pattern = u32::from_ne_bytes([value; WORD]);
        // SAFETY: the caller's promise.
        unsafe {
            // It refuses memory that it did not allocate, such as an image's variables.
            if self
                .gpu
                .agent
                .driver
                .hsa_amd_memory_fill(words.start as *mut c_void, pattern, words.len() / WORD)
                .is_err()
            {
                return self.fill_through_staging(address, value, bytes);
            }
            self.fill_through_staging(address, value, words.start - address)?;
            self.fill_through_staging(words.end, value, end - words.end)
        }
    }

    /// # Safety
    /// As for [`fill`](Self::fill), but there may be no bytes.
    unsafe fn fill_through_staging(
        &mut self,
        address: usize,
        value: u8,
        bytes: usize,
    ) -> Result<()> {
        for offset in (0..bytes).step_by(PIECE_BYTES) {
            let bytes = PIECE_BYTES.min(bytes - offset);
            let mut buffer = self.gpu.platform.staging.take(bytes)?;
            buffer.contents()[..bytes].fill(value);
            let piece = Transfer {
                direction: Direction::ToDevice,
                destination: address + offset,
                source: buffer.address,
                bytes,
            };
            // SAFETY: the caller's promise; the operation keeps the buffer.
            unsafe {
                self.submit(
                    &single_row(&piece),
                    Resources {
                        buffer: Some(buffer),
                        ..Resources::default()
                    },
                )
            }?;
        }
        Ok(())
    }
}

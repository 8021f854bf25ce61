//! The functions that the driver supplies to kernels.

use super::printf;
use super::turn::{Trouble, Turn};
use super::warp::Path;
use crate::code::{Builtin, Call, Source, lanes};
use omptarget_sim_core::memory::Kind;
use omptarget_sim_core::{Cause, FaultKind};

/// What a block takes from the heap.
fn footprint(size: u64) -> u64 {
    size.max(1).checked_next_multiple_of(16).unwrap_or(u64::MAX)
}

impl Turn<'_> {
    pub(super) fn call_builtin(
        &mut self,
        path: &Path,
        call: &Call,
        builtin: Builtin,
    ) -> Result<(), Trouble> {
        for lane in lanes(path.mask) {
            let [a, b, c, d] = std::array::from_fn(|index| {
                call.arguments
                    .get(index)
                    .map_or(0, |rows| self.row(path, Source::Register(rows.start))[lane])
            });
            let result = match builtin {
                Builtin::Vprintf => printf::print(self, lane, a, b),
                Builtin::Malloc => Ok(self.malloc(a)),
                Builtin::Free => self.free(a).map(|()| 0),
                Builtin::AssertFail => self.fail_assertion(lane, [a, b, d], c as u32),
            };
            let result = result.map_err(|cause| Trouble { lane, cause })?;
            if let Some(rows) = call.results.first() {
                self.warp.row_mut(path.frame, rows.start)[lane] = result;
            }
        }
        self.outcome.changed_memory = true;
        Ok(())
    }

    /// A C string, cut at `limit` bytes.
    pub(super) fn string(
        &mut self,
        lane: usize,
        address: u64,
        limit: usize,
    ) -> Result<Vec<u8>, Box<Cause>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit {
            match self.peek(lane, address.wrapping_add(bytes.len() as u64), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(bytes)
    }

    fn malloc(&mut self, size: u64) -> u64 {
        if footprint(size) > self.heap.limit.saturating_sub(self.heap.used) {
            return 0;
        }
        let Some(block) = self.memory.allocate(self.shape.device, Kind::Heap, size) else {
            return 0;
        };
        self.heap.used += footprint(size);
        block.base()
    }

    fn free(&mut self, address: u64) -> Result<(), Box<Cause>> {
        match self.memory.find(address) {
            Some(block)
                if block.kind() == Kind::Heap
                    && block.base() == address
                    && block.device() == self.shape.device =>
            {
                self.heap.used -= footprint(block.size());
                if let Some(checking) = &mut self.checking {
                    checking.detector.forget(block.range());
                }
                self.memory.free(address);
                Ok(())
            }
            _ if address == 0 => Ok(()),
            _ => {
                let summary = format!(
                    "free of {address:#x}, which is not a live block from malloc on this device"
                );
                Err(Box::new(Cause::new(FaultKind::IllegalAddress, summary)))
            }
        }
    }

    fn fail_assertion(
        &mut self,
        lane: usize,
        strings: [u64; 3],
        line: u32,
    ) -> Result<u64, Box<Cause>> {
        let [text, file, function] = strings.map(|address| {
            String::from_utf8_lossy(&self.string(lane, address, usize::MAX).unwrap_or_default())
                .into_owned()
        });
        Err(Box::new(Cause::new(
            FaultKind::Assertion,
            format!("{file}:{line}: {function}: Assertion `{text}` failed."),
        )))
    }
}

//! Copies and fills, and the checks on the host memory that they use.

use super::{Region, Work};
use crate::driver::Driver;
use crate::error::{Result, invalid};
use omptarget_sim_core::memory::{Memory, host_has, poison};

/// One side of a transfer.
#[derive(Clone, Copy)]
pub struct Location {
    /// Pinned and managed memory has one address, and registered memory its device address.
    pub region: Region,
    /// Ordinary host memory, of which the driver knows nothing.
    pub pageable: bool,
    /// The host can touch it.
    pub on_host: bool,
}

impl Location {
    pub fn device(driver: &Driver, region: Region) -> Result<Self> {
        driver
            .memory
            .locate(region.start, region.span())
            .map_err(invalid)?;
        let on_host = driver
            .memory
            .find(region.start)
            .is_some_and(|allocation| allocation.kind().is_on_host());
        Ok(Self {
            region,
            pageable: false,
            on_host,
        })
    }

    pub fn host(driver: &Driver, region: Region) -> Result<Self> {
        let (start, span) = (region.start, region.span());
        if driver.memory.is_device_address(start) || !host_has(start, span) {
            return Err(invalid(format!(
                "{span} bytes at {start:#x} are not host memory"
            )));
        }
        match (
            driver.registered_address(start),
            driver.registered_address(start + span - 1),
        ) {
            (Some(start), _) => Self::device(driver, Region { start, ..region }),
            (None, Some(_)) => Err(invalid(format!(
                "{span} bytes at {start:#x} are only partly in a registered range"
            ))),
            _ if driver.memory.find(start).is_some() => Self::device(driver, region),
            _ => Ok(Self {
                region,
                pageable: true,
                on_host: true,
            }),
        }
    }

    /// For the calls that tell the kind of memory from its address.
    pub fn either(driver: &Driver, region: Region) -> Result<Self> {
        if driver.memory.is_device_address(region.start) {
            Self::device(driver, region)
        } else {
            Self::host(driver, region)
        }
    }

    /// The rows as they are now, which fails if the memory has been freed since the call.
    fn rows(
        &self,
        memory: &Memory,
    ) -> std::result::Result<impl Iterator<Item = *mut [u8]> + use<>, String> {
        let (start, span) = (self.region.start, self.region.span());
        let bytes = if self.pageable {
            start as *mut u8
        } else {
            memory.locate(start, span)?
        };
        if self.on_host && !host_has(bytes as u64, span) {
            return Err(format!("the host memory at {bytes:p} has been freed"));
        }
        let rows = Region {
            start: bytes as u64,
            ..self.region
        }
        .rows();
        Ok(rows.map(|row| {
            std::ptr::slice_from_raw_parts_mut(row.start as *mut u8, (row.end - row.start) as usize)
        }))
    }

    fn checksum(&self, memory: &Memory) -> Option<u64> {
        let mix = |sum: u64, word: u64| {
            (sum ^ word)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
        };
        Some(self.rows(memory).ok()?.fold(0, |sum, row| {
            // SAFETY: `rows` checked the range.
            let (words, rest) = unsafe { &*row }.as_chunks();
            let words = words.iter().map(|&word| u64::from_le_bytes(word));
            words
                .chain(rest.iter().map(|&byte| byte.into()))
                .fold(sum, mix)
        }))
    }
}

pub enum Origin {
    /// With the checksum that host memory had when the copy was queued.
    Memory(Location, Option<u64>),
    /// Bytes that are repeated to fill each row: a fill's value, or a whole staged copy.
    Pattern(Vec<u8>),
}

pub struct Transfer {
    pub target: Location,
    pub origin: Origin,
}

impl Transfer {
    /// Each side, and whether it is written.
    pub fn sides(&self) -> impl Iterator<Item = (Location, bool)> + use<> {
        let source = match self.origin {
            Origin::Memory(source, _) => Some((source, false)),
            Origin::Pattern(_) => None,
        };
        source.into_iter().chain([(self.target, true)])
    }

    /// Makes a host that does not wait for this transfer notice: remembers what the source holds,
    /// and poisons the target. Neither is done where earlier work may yet use the same memory.
    pub fn set_traps(&mut self, driver: &Driver) {
        let is_idle = |location: &Location| {
            location.on_host
                && driver.queues.all_work().all(|work| match work {
                    Work::Transfer(other) => other
                        .sides()
                        .all(|(side, _)| !side.region.overlaps(&location.region)),
                    Work::Kernel { .. } => location.pageable && !driver.settings.unified_memory,
                    Work::Record(_) | Work::Free(_) => true,
                    Work::Callback(_) => false,
                })
        };
        if let Origin::Memory(source, checksum) = &mut self.origin {
            if source.region.overlaps(&self.target.region) {
                return;
            }
            *checksum = is_idle(source)
                .then(|| source.checksum(&driver.memory))
                .flatten();
        }
        if is_idle(&self.target) {
            // SAFETY: `rows` checked the range, and the caller has handed it to the driver.
            self.target
                .rows(&driver.memory)
                .into_iter()
                .flatten()
                .for_each(|row| poison(unsafe { &mut *row }));
        }
    }

    pub fn perform(&self, driver: &Driver) -> std::result::Result<(), String> {
        let targets = self.target.rows(&driver.memory)?;
        match &self.origin {
            Origin::Memory(source, checksum) => {
                let sources = source.rows(&driver.memory)?;
                if checksum.is_some() && *checksum != source.checksum(&driver.memory) {
                    let Region { start, .. } = source.region;
                    driver.warn(format_args!("the host changed the source of a copy, at {start:#x}, before waiting for the copy"));
                }
                for (target, source) in targets.zip(sources) {
                    // SAFETY: `rows` checked both ranges, which have the same extent.
                    unsafe { source.cast::<u8>().copy_to(target.cast(), target.len()) };
                }
            }
            Origin::Pattern(pattern) => {
                // SAFETY: `rows` checked the range.
                for row in targets.map(|row| unsafe { &mut *row }) {
                    match pattern[..] {
                        [byte] => row.fill(byte),
                        _ => row
                            .chunks_exact_mut(pattern.len())
                            .for_each(|chunk| chunk.copy_from_slice(pattern)),
                    }
                }
            }
        }
        Ok(())
    }
}

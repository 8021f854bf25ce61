//! One lane's access to global memory, LDS or scratch, by flat address.

use omptarget_sim_core::memory::POISON;

use crate::fault::{Cause, Request, Use};
use crate::instruction::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::wave::Row;
use crate::{Checking, LANES, Memory};

/// The memory that a wavefront reaches, apart from its own scratch.
pub(crate) struct Spaces<'a> {
    pub global: &'a mut dyn Memory,
    pub lds: &'a mut [u8],
    /// Bytes of scratch for each lane.
    pub private_size: usize,
    pub checking: Option<&'a mut Checking>,
}

/// A lane of a wavefront's scratch.
pub(super) type Stack<'a> = (&'a mut Vec<Row>, usize);

/// An address within LDS or scratch.
fn local(request: Request) -> Request {
    Request {
        address: request.address & 0xffff_ffff,
        ..request
    }
}

impl Spaces<'_> {
    pub(super) fn read(
        &mut self,
        (rows, lane): Stack<'_>,
        address: u64,
        bytes: &mut [u8],
    ) -> Result<(), Cause> {
        let request = Request {
            usage: Use::Read,
            address,
            size: bytes.len(),
        };
        match address >> 32 {
            SHARED_APERTURE => bytes.copy_from_slice(self.lds(request)?),
            PRIVATE_APERTURE => {
                for (offset, byte) in (self.reach(rows, request)?..).zip(bytes) {
                    *byte = rows[offset / 4][lane].to_le_bytes()[offset % 4];
                }
            }
            _ => self
                .global
                .read(address, bytes)
                .ok_or(Cause::Refused(request))?,
        }
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        (rows, lane): Stack<'_>,
        address: u64,
        bytes: &[u8],
    ) -> Result<(), Cause> {
        let request = Request {
            usage: Use::Write,
            address,
            size: bytes.len(),
        };
        match address >> 32 {
            SHARED_APERTURE => self.lds(request)?.copy_from_slice(bytes),
            PRIVATE_APERTURE => {
                for (offset, &byte) in (self.reach(rows, request)?..).zip(bytes) {
                    let (word, shift) = (&mut rows[offset / 4][lane], 8 * (offset % 4));
                    *word = *word & !(0xff << shift) | u32::from(byte) << shift;
                }
            }
            _ => self
                .global
                .write(address, bytes)
                .ok_or(Cause::Refused(request))?,
        }
        Ok(())
    }

    pub(super) fn update(
        &mut self,
        (rows, lane): Stack<'_>,
        address: u64,
        size: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Cause> {
        let request = Request {
            usage: Use::Atomic,
            address,
            size,
        };
        if !address.is_multiple_of(size as u64) {
            return Err(Cause::Misaligned(request));
        }
        if !matches!(address >> 32, SHARED_APERTURE | PRIVATE_APERTURE) {
            return self
                .global
                .update(address, size, change)
                .ok_or(Cause::Refused(request));
        }
        let mut bytes = [0; 8];
        self.read((rows, lane), address, &mut bytes[..size])?;
        let old = u64::from_le_bytes(bytes);
        self.write((rows, lane), address, &change(old).to_le_bytes()[..size])?;
        Ok(old)
    }

    fn lds(&mut self, request: Request) -> Result<&mut [u8], Cause> {
        let (request, size) = (local(request), self.lds.len());
        let start = request.address as usize;
        self.lds
            .get_mut(start..start + request.size)
            .ok_or(Cause::OutsideLds { request, size })
    }

    /// Grows `rows` to hold a request for scratch, and returns its offset.
    pub(super) fn reach(&self, rows: &mut Vec<Row>, request: Request) -> Result<usize, Cause> {
        let request = local(request);
        let end = request.address as usize + request.size;
        if end > self.private_size {
            return Err(Cause::OutsideScratch {
                request,
                size: self.private_size,
            });
        }
        if rows.len() < end.div_ceil(4) {
            rows.resize(end.div_ceil(4), [POISON; LANES]);
        }
        Ok(request.address as usize)
    }
}

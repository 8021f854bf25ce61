//! The counters of an image built with `-fprofile-generate` or `-fprofile-instr-generate`.
//!
//! Only the counters change on the device. The rest of a `.profraw` file, whose version 10 LLVM's
//! `InstrProfData.inc` defines, is a header and two sections of the image.

use crate::elf::Elf;
use crate::error::{ImageError, Result};

const MAGIC: u64 = u64::from_be_bytes(*b"\xfflprofr\x81");
const VERSION: u64 = 10;
/// In the version word: the counters were placed by `-fprofile-generate`.
const IR_LEVEL: u64 = 1 << 56;

/// The record that describes one function.
mod record {
    pub const SIZE: usize = 64;
    /// For each of three kinds, a u16 count of the places where values are profiled.
    pub const VALUE_SITES: std::ops::Range<usize> = 52..58;
    pub const BITMAP_BYTES: std::ops::Range<usize> = 60..64;
}

/// Where an instrumented image keeps its counters, and how to write them out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counters {
    /// A variable among the counters, by which to find them on the device.
    pub variable: String,
    /// How far into the counters that variable lies.
    pub offset: usize,
    pub bytes: usize,
    version: u64,
    /// Records give their counters' place relative to themselves.
    distance_from_records: u64,
    records: Vec<[u8; record::SIZE]>,
    names: Vec<u8>,
}

impl Counters {
    pub(crate) fn find(elf: &Elf<'_>) -> Result<Option<Self>> {
        let (Some(counters), Some(records)) = (
            elf.addresses("__llvm_prf_cnts"),
            elf.addresses("__llvm_prf_data"),
        ) else {
            return Ok(None);
        };
        let symbols = elf.symbols(object::elf::STT_OBJECT)?;
        let version = symbols
            .iter()
            .find(|symbol| symbol.name == "__llvm_profile_raw_version");
        let version = version.and_then(|symbol| elf.contents_from(symbol)?.first_chunk().copied());
        let version = version.map_or(VERSION, u64::from_le_bytes);
        let mut described = symbols
            .iter()
            .filter(|symbol| symbol.name.starts_with("__profd_"));
        if version as u32 != VERSION as u32
            || described.any(|symbol| symbol.size() != record::SIZE as u64)
        {
            return Err(ImageError::Unsupported(
                "a raw profile format other than version 10".into(),
            ));
        }
        let variable = symbols
            .iter()
            .find(|symbol| counters.contains(&symbol.address()));
        let variable = variable.ok_or_else(|| {
            ImageError::Unsupported("an image that exports none of its counters".into())
        })?;
        Ok(Some(Self {
            variable: variable.name.into(),
            offset: (variable.address() - counters.start) as usize,
            bytes: elf.section("__llvm_prf_cnts").len(),
            version,
            distance_from_records: counters.start.wrapping_sub(records.start),
            records: elf.section("__llvm_prf_data").as_chunks().0.into(),
            names: elf.section("__llvm_prf_names").into(),
        }))
    }

    /// Whether the image was built with `-fprofile-generate`, and not `-fprofile-instr-generate`.
    pub fn are_ir_level(&self) -> bool {
        self.version & IR_LEVEL != 0
    }

    /// A number that differs between images with different functions.
    pub fn signature(&self) -> u64 {
        let hashes = self
            .records
            .iter()
            .flat_map(|record| &record.as_chunks().0[..2]);
        hashes.fold(0, |sum: u64, &hash| {
            sum.rotate_left(7) ^ u64::from_le_bytes(hash)
        })
    }

    /// The contents of a `.profraw` file with these counters. Such contents may be concatenated.
    pub fn raw_profile(&self, counters: &[u8]) -> Vec<u8> {
        let [records, counts, names] =
            [self.records.len(), counters.len() / 8, self.names.len()].map(|count| count as u64);
        // The zeros are binary ids, padding, bitmaps and virtual tables; 2 is the last kind of value.
        let header = [
            MAGIC,
            self.version,
            0,
            records,
            0,
            counts,
            0,
            0,
            0,
            names,
            self.distance_from_records,
            0,
            0,
            0,
            0,
            2,
        ];
        let mut file: Vec<u8> = header.into_iter().flat_map(u64::to_le_bytes).collect();
        for mut record in self.records.iter().copied() {
            record[record::BITMAP_BYTES].fill(0);
            file.extend(record);
        }
        file.extend([counters, &self.names].concat());
        file.resize(file.len().next_multiple_of(8), 0);
        file.extend(self.records.iter().flat_map(no_values));
        file
    }
}

/// Says that no value was seen at any of a function's sites. Leaving the sites out instead would
/// make `-fprofile-use` call the profile stale.
fn no_values(record: &[u8; record::SIZE]) -> Vec<u8> {
    let sites = record[record::VALUE_SITES]
        .as_chunks()
        .0
        .iter()
        .map(|&count| u16::from_le_bytes(count));
    let (mut kinds, mut body) = (0, Vec::new());
    for (kind, sites) in (0..).zip(sites).filter(|&(_, sites)| sites > 0) {
        kinds += 1;
        body.extend([kind, sites.into()].map(u32::to_le_bytes).as_flattened());
        body.resize(body.len() + usize::from(sites).next_multiple_of(8), 0);
    }
    let head = [8 + body.len() as u32, kinds].map(u32::to_le_bytes);
    if kinds == 0 {
        body
    } else {
        [head.as_flattened(), &body].concat()
    }
}

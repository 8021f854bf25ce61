//! Strided array sections in `target update`.
//!
//! The item's `begin` points at one record for each dimension, outermost first, and a last one for
//! the element. For `int m[4][6]` and `m[1:2][1:2:2]`, as {offset, count, stride}:
//!
//! | Compiler | Records | Offsets count |
//! |---|---|---|
//! | up to clang 22 | {1,2,24} {1,2,8} {0,1,4} | indices |
//! | from clang 23 | {24,2,24} {4,2,8} {0,4,1} | bytes |
//!
//! Offsets count from the item's base. For `s.m[1:2][1:2:2]` that is `s`, and nothing says where
//! `m` is: see [`Family`].

use omptarget_core::internal::{Dimension, Error, Result, Strided, StridedItem};
use smallvec::SmallVec;

use crate::abi::Ident;
use crate::files::file_holding;
use crate::items::RawItem;
use crate::process::runtime;

const MAX_RECORDS: usize = 32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Record {
    offset: usize,
    count: usize,
    stride: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Indices,
    Bytes,
}

/// The other items for members of the section's structure.
///
/// Their parent reaches from the lowest member to the highest, and takes a strided member to be
/// its first element alone. That locates the section if it is at either end.
pub struct Family {
    pub parent: RawItem,
    pub siblings: Vec<RawItem>,
}

impl Family {
    fn first_element(&self, element_bytes: usize) -> Option<usize> {
        let end_of = |raw: &RawItem| raw.begin.wrapping_add(raw.size as usize);
        let (parent, mut siblings) = (&self.parent, self.siblings.iter());
        if siblings.clone().any(RawItem::is_strided) {
            None
        } else if siblings.clone().all(|raw| raw.begin != parent.begin) {
            Some(parent.begin)
        } else if siblings.all(|raw| end_of(raw) < end_of(parent)) {
            end_of(parent).checked_sub(element_bytes)
        } else {
            None
        }
    }
}

/// `None` for an empty section.
///
/// # Safety
/// The item is a compiler's, and non-contiguous.
pub unsafe fn decode(
    raw: &RawItem,
    family: Option<&Family>,
    ident: Option<&Ident>,
) -> Result<Option<StridedItem>> {
    // Up to clang 21 a member has a size of zero and no records. It must not pass for empty.
    if raw.size <= 0 && family.is_none() {
        return Ok(None);
    }
    // SAFETY: the records go on until the last, at which `read_records` stops.
    let read = |index| unsafe { *(raw.begin as *const Record).add(index) };
    let refuse = |why| {
        Error::refused(format!(
            "cannot update the strided section {}: {why}",
            raw.name.or_unnamed()
        ))
    };
    let records = read_records(raw.size as usize, read).ok_or_else(|| {
        refuse(match family {
            Some(_) => "before clang 22 a member's is not described; go through a pointer to it",
            None => "the compiler's description of it is not understood",
        })
    })?;
    if records.iter().any(|record| record.count == 0) {
        return Ok(None);
    }
    let first = match family {
        Some(family) => family.first_element(element_bytes(&records)).ok_or_else(|| {
            refuse("the compiler does not locate it among the other members; give it a 'target update' of its own")
        })?,
        None => first_element(raw.base, &records, || is_from_clang_23(ident)),
    };
    let section =
        section_from(first, &records).ok_or_else(|| refuse("it runs past the end of memory"))?;
    Ok(Some(StridedItem {
        section,
        flags: raw.flags(),
        name: raw.name,
    }))
}

/// `size` should be the number of records. If the innermost count is not a constant, compilers up
/// to clang 22 pass that dimension's bytes instead, so the last record has to be recognised.
fn read_records(size: usize, read: impl Fn(usize) -> Record) -> Option<SmallVec<[Record; 8]>> {
    let mut records = SmallVec::<[Record; 8]>::new();
    for index in 0..MAX_RECORDS {
        let record = read(index);
        let is_last = records.last().is_some_and(|innermost| {
            let is_element = record.offset == 0 && record.count == 1;
            let is_bytes = record.offset == 0 && record.stride == 1;
            size == index + 1 && (is_element || is_bytes)
                || is_element && innermost.count.checked_mul(record.stride) == Some(size)
        });
        records.push(record);
        if is_last {
            // With a size of zero this may be whatever lies on the stack.
            let steps_by_elements = |it: &Record| {
                (1..1 << 40).contains(&it.stride) && it.stride.is_multiple_of(record.stride)
            };
            return (size > 0 || records.iter().all(steps_by_elements)).then_some(records);
        }
    }
    None
}

fn element_bytes(records: &[Record]) -> usize {
    let element = records[records.len() - 1];
    element.count * element.stride
}

fn first_element(
    base: usize,
    records: &[Record],
    is_from_clang_23: impl FnOnce() -> bool,
) -> usize {
    let [outer @ .., innermost, element] = records else {
        unreachable!("the last record is never the first");
    };
    let element_bytes = element_bytes(records);
    // With one-byte elements the last records are alike, but the outer offsets are not.
    let is_ambiguous = element_bytes == 1 && outer.iter().any(|record| record.offset != 0);
    let encoding = if element.count > 1 || is_ambiguous && is_from_clang_23() {
        Encoding::Bytes
    } else {
        Encoding::Indices
    };

    // An index counts in the array's own stride. The records give that only for the innermost
    // dimension; an outer one is taken to have no step of its own.
    let offset = |record: &Record, unit: usize| {
        record
            .offset
            .wrapping_mul(if encoding == Encoding::Bytes { 1 } else { unit })
    };
    (outer.iter()).fold(
        base.wrapping_add(offset(innermost, element_bytes)),
        |first, record| first.wrapping_add(offset(record, record.stride)),
    )
}

fn section_from(first: usize, records: &[Record]) -> Option<Strided> {
    let dimensions = records
        .iter()
        .rev()
        .skip(1)
        .map(|&Record { count, stride, .. }| Dimension {
            count,
            destination_stride: stride,
            source_stride: stride,
        });
    Strided::new(first, first, element_bytes(records), dimensions)
}

/// Data constructs carry no version, but their location lies in the module that does.
fn is_from_clang_23(ident: Option<&Ident>) -> bool {
    let file = |address| file_holding(address).map(|file| file.dli_fbase);
    let caller = ident.and_then(|ident| file(&raw const *ident as usize));
    runtime().is_from_clang_23(|module| file(module) == caller)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The offsets of the section's runs, and their length.
    fn runs(size: usize, records: &[[usize; 3]], is_new: bool) -> (Vec<usize>, usize) {
        let read = |index: usize| {
            let [offset, count, stride] = records[index];
            Record {
                offset,
                count,
                stride,
            }
        };
        let records = read_records(size, read).unwrap();
        let section = section_from(first_element(0, &records, || is_new), &records).unwrap();
        let mut offsets = Vec::new();
        section.for_each_run(|offset, _| offsets.push(offset));
        (offsets, section.run_bytes)
    }

    #[test]
    fn both_encodings_give_the_same_section() {
        let expected = (vec![28, 36, 52, 60], 4);
        assert_eq!(
            runs(3, &[[1, 2, 24], [1, 2, 8], [0, 1, 4]], false),
            expected
        );
        assert_eq!(
            runs(3, &[[24, 2, 24], [4, 2, 8], [0, 4, 1]], false),
            expected
        );
    }

    #[test]
    fn a_byte_count_in_place_of_the_record_count_is_recognised() {
        let records = [[0, 1, 96], [0, 1, 24], [1, 3, 8], [0, 1, 4]];
        assert_eq!(runs(12, &records, false), (vec![4, 12, 20], 4));
    }

    #[test]
    fn leftovers_on_the_stack_do_not_pass_for_an_empty_section() {
        let is_read = |records: [[usize; 3]; 3]| {
            let record = |[offset, count, stride]: [usize; 3]| Record {
                offset,
                count,
                stride,
            };
            read_records(0, |index| record(records[index])).is_some()
        };
        assert!(is_read([[1, 2, 24], [1, 0, 8], [0, 1, 4]]));
        assert!(!is_read([[1, 2, 24], [7, 0, 0], [0, 1, 4]]));
        assert!(!is_read([[1, 2, 0x7ffd_1234_5678], [1, 0, 8], [0, 1, 4]]));
        assert!(!is_read([[1, 2, 24], [1, 0, 8], [0, 1, 0x7ffd_1234_5678]]));
    }

    #[test]
    fn the_compiler_decides_for_single_bytes() {
        let expected = (vec![7, 9, 13, 15], 1);
        assert_eq!(runs(3, &[[1, 2, 6], [1, 2, 2], [0, 1, 1]], false), expected);
        assert_eq!(runs(3, &[[6, 2, 6], [1, 2, 2], [0, 1, 1]], true), expected);
    }
}

//! Decides whether a kernel stays inside its image.
//!
//! Such a kernel cannot reach libomp, so it cannot tell which thread runs it and needs no initial
//! thread of its own. The test does not decode instructions: it treats every byte as a possible
//! opcode. That finds every real branch, and a false one merely costs the shortcut.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Addresses are relative to the image's load address.
pub struct CallGraph {
    code: Vec<Range<usize>>,
    /// From each function's start to its end. Empty for a stripped image.
    functions: BTreeMap<usize, usize>,
}

enum Branch {
    Indirect,
    /// An 8-bit displacement. Ordinary operands look like these very often.
    Short(usize),
    Near(usize),
}

impl CallGraph {
    pub fn new(code: Vec<Range<usize>>, functions: impl Iterator<Item = Range<usize>>) -> Self {
        let is_code = |function: &Range<usize>| {
            let holds =
                |code: &Range<usize>| code.start <= function.start && function.end <= code.end;
            code.iter().any(holds)
        };
        let functions = functions
            .filter(is_code)
            .map(|f| (f.start, f.end))
            .collect();
        Self { code, functions }
    }

    /// `bytes_of` gives the machine code in a range that lies in an executable section.
    pub fn stays_inside<'a>(
        &self,
        kernel: usize,
        bytes_of: impl Fn(Range<usize>) -> &'a [u8],
    ) -> bool {
        let mut seen = BTreeSet::from([kernel]);
        let mut unvisited = vec![kernel];
        while let Some(start) = unvisited.pop() {
            let Some(&end) = self.functions.get(&start).filter(|&&end| end > start) else {
                return false;
            };
            let bytes = bytes_of(start..end);
            for offset in 0..bytes.len() {
                let callee = match branch_at(start + offset, &bytes[offset..]) {
                    Some(Branch::Indirect) => return false,
                    // The assembler makes a short branch out of a function only to a neighbour.
                    Some(Branch::Short(to)) if self.functions.contains_key(&to) => to,
                    Some(Branch::Near(to)) if self.code.iter().any(|c| c.contains(&to)) => to,
                    _ => continue,
                };
                if !(start..end).contains(&callee) && seen.insert(callee) {
                    unvisited.push(callee);
                }
            }
        }
        true
    }
}

/// The branch that `bytes` would be if an instruction started at `address`.
fn branch_at(address: usize, bytes: &[u8]) -> Option<Branch> {
    let to = |length: usize, by: i32| (address + length).wrapping_add_signed(by as isize);
    Some(match *bytes {
        [0xff, modrm, ..] if matches!(modrm >> 3 & 7, 2 | 4) => Branch::Indirect,
        [0xe8 | 0xe9, a, b, c, d, ..] => Branch::Near(to(5, i32::from_le_bytes([a, b, c, d]))),
        [0x0f, 0x80..=0x8f, a, b, c, d, ..] => {
            Branch::Near(to(6, i32::from_le_bytes([a, b, c, d])))
        }
        [0xeb | 0x70..=0x7f, by, ..] => Branch::Short(to(2, (by as i8).into())),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RET: u8 = 0xc3;

    /// Three 16-byte slots: the kernel, a helper, and a PLT stub, which has no symbol.
    fn stays_inside(kernel: &[u8], helper: &[u8]) -> bool {
        let mut text = [RET; 48];
        text[..kernel.len()].copy_from_slice(kernel);
        text[16..16 + helper.len()].copy_from_slice(helper);
        let graph = CallGraph::new(vec![0..32, 32..48], [0..16, 16..32].into_iter());
        graph.stays_inside(0, |range| &text[range])
    }

    #[test]
    fn loops_and_local_calls_stay_inside() {
        assert!(stays_inside(&[0x48, 0xff, 0x06, 0x75, 0xfb], &[0xff, 0xd0]));
        assert!(stays_inside(&[0xe8, 11, 0, 0, 0], &[RET]));
    }

    #[test]
    fn any_way_out_is_found() {
        assert!(!stays_inside(&[0xff, 0xd0], &[]), "indirect call");
        assert!(
            !stays_inside(&[0xe8, 27, 0, 0, 0], &[]),
            "call of an import"
        );
        assert!(!stays_inside(&[0x0f, 0x84, 26, 0, 0, 0], &[]), "tail call");
        assert!(
            !stays_inside(&[0xeb, 14], &[0xe9, 11, 0, 0, 0]),
            "through a helper"
        );
    }
}

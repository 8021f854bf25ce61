//! The kernels' stacks as nvlink has sized them.

use object::{Object, ObjectSection, ObjectSymbol, SymbolIndex};

use crate::image::Cubin;

/// An attribute of `.nv.info` with two words: `EIATTR_MIN_STACK_SIZE`, a symbol and its bytes.
const STACK_SIZE: [u8; 4] = [4, 0x12, 8, 0];
const HAS_LENGTH: u8 = 4;
const UNBOUNDED: u32 = u32::MAX;

/// Kernels' names and bytes. nvlink can bound some kernels that call through pointers.
pub fn bounded(cubin: &Cubin) -> Option<Vec<(String, u64)>> {
    let mut rest = cubin.section_by_name(".nv.info")?.data().ok()?;
    let mut stacks = Vec::new();
    while let Some((&head, tail)) = rest.split_first_chunk::<4>() {
        let length = (head[0] == HAS_LENGTH).then(|| u16::from_le_bytes([head[2], head[3]]));
        let value;
        (value, rest) = tail.split_at_checked(length.unwrap_or(0).into())?;
        if let (STACK_SIZE, &[symbol, bytes]) = (head, value.as_chunks().0)
            && u32::from_le_bytes(bytes) != UNBOUNDED
        {
            let symbol = SymbolIndex(u32::from_le_bytes(symbol) as usize);
            let name = cubin.symbol_by_index(symbol).ok()?.name().ok()?;
            stacks.push((name.to_owned(), u32::from_le_bytes(bytes).into()));
        }
    }
    Some(stacks)
}

//! A cubin without code never carries PTX, so its variables are written out as PTX here.

use crate::image::Cubin;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

/// Gives `None` if the cubin is damaged.
pub fn as_ptx(cubin: &Cubin, architecture: u32) -> Option<String> {
    let mut ptx = format!(".version 7.0\n.target sm_{architecture}\n.address_size 64\n");
    for symbol in cubin.symbols().filter(|symbol| symbol.size() > 0) {
        let Some(section) = symbol
            .section_index()
            .and_then(|index| cubin.section_by_index(index).ok())
        else {
            continue;
        };
        let space = match section.name().ok()? {
            name if name.starts_with(".nv.global") => "global",
            name if name.starts_with(".nv.constant") => "const",
            _ => continue,
        };
        let stored = section
            .data()
            .ok()?
            .iter()
            .skip(symbol.address() as usize)
            .take(symbol.size() as usize);
        let mut bytes: Vec<_> = stored.map(u8::to_string).collect();
        for (offset, relocation) in section.relocations() {
            let start = offset.wrapping_sub(symbol.address()) as usize;
            if let (RelocationTarget::Symbol(target), Some(pointer)) = (
                relocation.target(),
                bytes.get_mut(start..start.saturating_add(8)),
            ) {
                let target = cubin.symbol_by_index(target).ok()?.name().ok()?;
                let stored = pointer.iter().rev().try_fold(0, |value: i64, byte| {
                    Some(value << 8 | byte.parse::<i64>().ok()?)
                })?;
                let addend = if relocation.has_implicit_addend() {
                    stored
                } else {
                    relocation.addend()
                };
                for (index, byte) in pointer.iter_mut().enumerate() {
                    *byte = format!("{:#x}(generic({target})+{addend})", 0xff_u64 << (8 * index));
                }
            }
        }
        ptx += &format!(
            ".{space} .b8 {}[{}] = {{{}}};\n",
            symbol.name().ok()?,
            symbol.size(),
            bytes.join(",")
        );
    }
    Some(ptx)
}

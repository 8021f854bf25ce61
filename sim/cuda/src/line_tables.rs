//! Recovers source lines for the PTX in a cubin, from which ptxas strips the `.loc` directives.
//!
//! One line table maps machine code to PTX lines, and another maps it to source lines. Joining
//! them by address gives the source line of each PTX instruction that became machine code.

use crate::image::Cubin;
use object::{Object, ObjectSection, RelocationTarget};
use omptarget_sim_ptx::SourceLines;
use std::collections::BTreeMap;
use std::path::Path;

/// A row of a line table. The upper half of `address` tells the function.
struct Row {
    address: u64,
    file: u32,
    line: u32,
}

pub fn read(cubin: &Cubin) -> Option<SourceLines> {
    let mut result = SourceLines::default();
    let sources = rows(cubin, ".debug_line", &mut result)?;
    let sources: BTreeMap<_, _> = sources
        .into_iter()
        .map(|row| (row.address, (row.file, row.line)))
        .collect();
    for row in rows(cubin, ".nv_debug_line_sass", &mut SourceLines::default())? {
        if let Some((address, &source)) = sources.range(..=row.address).next_back()
            && address >> 32 == row.address >> 32
        {
            result.lines.entry(row.line).or_insert(source);
        }
    }
    Some(result)
}

/// Also adds the table's files to `lines`.
fn rows(cubin: &Cubin, section: &str, lines: &mut SourceLines) -> Option<Vec<Row>> {
    let section = cubin.section_by_name(section)?;
    let mut bytes = section.data().ok()?.to_vec();
    // Every function starts at address 0 of its own section, so give each a range of its own.
    for (offset, relocation) in section.relocations() {
        if let RelocationTarget::Symbol(symbol) = relocation.target() {
            let address = ((symbol.0 as u64) << 32).wrapping_add_signed(relocation.addend());
            bytes
                .get_mut(offset as usize..)?
                .get_mut(..8)?
                .copy_from_slice(&address.to_le_bytes());
        }
    }
    let table = gimli::DebugLine::new(&bytes, gimli::LittleEndian);
    let program = table
        .program(gimli::DebugLineOffset(0), 8, None, None)
        .ok()?;
    let text = |value| match value {
        Some(gimli::AttributeValue::String::<gimli::EndianSlice<_>>(text)) => {
            text.to_string_lossy()
        }
        _ => "".into(),
    };
    for file in program.header().file_names() {
        let (directory, name) = (
            text(file.directory(program.header())),
            text(Some(file.path_name())),
        );
        let path = Path::new(&*directory).join(&*name);
        lines.paths.push(path.to_string_lossy().into());
        lines.files.push(name.into_owned());
    }
    let (mut machine, mut rows) = (program.rows(), Vec::new());
    while let Some((_, row)) = machine.next_row().ok()? {
        if let (Some(line), false) = (row.line(), row.end_sequence()) {
            rows.push(Row {
                address: row.address(),
                file: (row.file_index() as u32).wrapping_sub(1),
                line: line.get() as u32,
            });
        }
    }
    Some(rows)
}

//! The MessagePack note of a code object. It is read here, not by `omptarget-image`, so that a
//! mistake in the plugin's reading shows.

use object::LittleEndian;
use object::read::elf::ProgramHeader;
use rmpv::Value;

use super::Elf;

const NT_AMDGPU_METADATA: u32 = 32;

pub struct KernelMetadata {
    pub name: String,
    pub symbol: String,
    pub largest_workgroup: u64,
    pub arguments: Vec<Argument>,
}

pub struct Argument {
    pub kind: String,
    pub offset: usize,
    pub size: usize,
}

/// The target and the kernels.
pub fn read(elf: &Elf<'_>) -> Option<(String, Vec<KernelMetadata>)> {
    let segments = elf.elf_program_headers().iter();
    let notes = segments.filter_map(|segment| segment.notes(LittleEndian, elf.data()).ok()?);
    let note = notes
        .flat_map(|notes| notes.map_while(Result::ok))
        .find(|note| note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA)?;
    let document = rmpv::decode::read_value(&mut note.desc()).ok()?;
    Some((
        text(&document["amdhsa.target"])?,
        list(&document["amdhsa.kernels"], kernel)?,
    ))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn list<T>(value: &Value, item: fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    value.as_array().into_iter().flatten().map(item).collect()
}

fn kernel(value: &Value) -> Option<KernelMetadata> {
    Some(KernelMetadata {
        name: text(&value[".name"])?,
        symbol: text(&value[".symbol"])?,
        largest_workgroup: value[".max_flat_workgroup_size"].as_u64()?,
        arguments: list(&value[".args"], argument)?,
    })
}

fn argument(value: &Value) -> Option<Argument> {
    Some(Argument {
        kind: text(&value[".value_kind"])?,
        offset: value[".offset"].as_u64()? as usize,
        size: value[".size"].as_u64()? as usize,
    })
}

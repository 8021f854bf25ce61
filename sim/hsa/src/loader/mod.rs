//! Loads and relocates code objects.

mod metadata;
mod source;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use omptarget_sim_gcn::Positions;

use object::elf::{EM_AMDGPU, ET_DYN, PF_X, PT_LOAD};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{
    LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
};
use omptarget_sim_core::memory::{Kind, Memory};
use omptarget_sim_gcn::{Descriptor, Processor, Program};

pub use metadata::KernelMetadata;

use crate::profile::Profile;
use crate::runtime::Handle;
use crate::status::{Error, Result, Status};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The ELF ABI version of code object v6, and the first ROCm that loads it.
const V6: (u8, (u8, u8)) = (4, (6, 2));

#[derive(Default)]
pub struct Executable {
    pub images: Vec<Arc<Image>>,
    pub readers: Vec<Handle>,
    pub frozen: bool,
}

/// A code object in a GPU's memory.
pub struct Image {
    pub gpu: usize,
    pub base: u64,
    /// `None` on a processor whose code the simulator cannot execute.
    pub program: Option<Arc<Program>>,
    pub symbols: Vec<Symbol>,
    /// By the address of the descriptor.
    pub kernels: HashMap<u64, Kernel>,
    /// A symbol that a relocation needs and nothing defines.
    pub undefined: Option<String>,
    file: Vec<u8>,
    /// Read when a kernel is first checked.
    positions: OnceLock<Positions>,
}

pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
}

pub struct Kernel {
    pub descriptor: Descriptor,
    pub metadata: KernelMetadata,
}

fn invalid(reason: impl ToString) -> Error {
    Status::InvalidCodeObject.because(reason.to_string())
}

impl Image {
    pub fn load(file: &[u8], gpu: usize, profile: &Profile, memory: &mut Memory) -> Result<Self> {
        let elf = Elf::parse(file).map_err(invalid)?;
        let header = elf.elf_header();
        if (header.e_machine(LittleEndian), header.e_type(LittleEndian)) != (EM_AMDGPU, ET_DYN) {
            return Err(invalid("the image is not a linked AMDGPU code object"));
        }
        if header.e_ident.abi_version >= V6.0 && profile.rocm < V6.1 {
            return Err(invalid("code object v6 needs ROCm 6.2"));
        }
        let (target, kernels) =
            metadata::read(&elf).ok_or_else(|| invalid("the metadata is missing or damaged"))?;
        if !profile.suits(gpu, &target) {
            let reason = format!(
                "the image is for {target}, and the GPU is {}",
                profile.isa_name(gpu)
            );
            return Err(Status::IncompatibleArguments.because(reason));
        }

        let segments = elf
            .elf_program_headers()
            .iter()
            .filter(|segment| segment.p_type(LittleEndian) == PT_LOAD);
        let size = segments
            .map(|segment| {
                segment
                    .p_vaddr(LittleEndian)
                    .saturating_add(segment.p_memsz(LittleEndian))
            })
            .max();
        let size = size.ok_or_else(|| invalid("the image has no segments"))?;
        let allocation = memory
            .allocate(gpu, Kind::Global, size)
            .ok_or(Status::OutOfResources)?;
        allocation.name = "the image's code and variables".to_owned();
        let base = allocation.base();
        // SAFETY: the allocation has `size` bytes, and nothing else knows of it yet.
        let loaded =
            unsafe { std::slice::from_raw_parts_mut(allocation.host(base), size as usize) };
        let processor = Processor::named(&profile.gpus[gpu]);
        Self::place(&elf, kernels, (gpu, processor), base, loaded)
            .inspect_err(|_| memory.free(base))
    }

    fn place(
        elf: &Elf<'_>,
        kernels: Vec<KernelMetadata>,
        (gpu, processor): (usize, Option<Processor>),
        base: u64,
        loaded: &mut [u8],
    ) -> Result<Self> {
        let (start, code) =
            copy_segments(elf, base, loaded).ok_or_else(|| invalid("a segment is damaged"))?;
        let undefined = relocate(elf, base, loaded)?;
        let variables = elf
            .dynamic_symbols()
            .filter(|symbol| symbol.is_definition() && symbol.kind() == object::SymbolKind::Data);
        let symbols: Vec<_> = variables
            .map(|symbol| Symbol {
                name: String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()).into_owned(),
                address: base.wrapping_add(symbol.address()),
                size: symbol.size(),
            })
            .collect();
        let kernel = |metadata: KernelMetadata| {
            let address = symbols
                .iter()
                .find(|symbol| symbol.name == metadata.symbol)?
                .address;
            let bytes = loaded
                .get(address.wrapping_sub(base) as usize..)?
                .first_chunk()?;
            Some((
                address,
                Kernel {
                    descriptor: Descriptor::new(address, bytes),
                    metadata,
                },
            ))
        };
        let kernels = kernels.into_iter().map(kernel).collect::<Option<_>>();
        let kernels = kernels.ok_or_else(|| invalid("a kernel has no descriptor"))?;
        Ok(Self {
            gpu,
            base,
            program: processor.map(|processor| Arc::new(Program::new(processor, start, code))),
            symbols,
            kernels,
            undefined,
            file: elf.data().to_vec(),
            positions: OnceLock::new(),
        })
    }
}

/// Fills `loaded`, and returns the executable segment's address and code.
fn copy_segments<'a>(elf: &Elf<'a>, base: u64, loaded: &mut [u8]) -> Option<(u64, &'a [u8])> {
    loaded.fill(0);
    let mut program = (base, &[][..]);
    for segment in elf.elf_program_headers() {
        if segment.p_type(LittleEndian) != PT_LOAD {
            continue;
        }
        let (offset, bytes) = (
            segment.p_vaddr(LittleEndian),
            segment.data(LittleEndian, elf.data()).ok()?,
        );
        loaded
            .get_mut(offset as usize..)?
            .get_mut(..bytes.len())?
            .copy_from_slice(bytes);
        if segment.p_flags(LittleEndian) & PF_X != 0 {
            program = (base + offset, bytes);
        }
    }
    Some(program)
}

/// Applies the dynamic relocations, and names a symbol that is undefined, if any is.
fn relocate(elf: &Elf<'_>, base: u64, loaded: &mut [u8]) -> Result<Option<String>> {
    const ABS32_LO: u32 = 1;
    const ABS32_HI: u32 = 2;
    const ABS64: u32 = 3;
    const ABS32: u32 = 6;
    const RELATIVE64: u32 = 13;

    let mut undefined = None;
    for (offset, relocation) in elf.dynamic_relocations().into_iter().flatten() {
        let mut value = base.wrapping_add_signed(relocation.addend());
        if let (RelocationTarget::Symbol(index), Some(table)) =
            (relocation.target(), elf.dynamic_symbol_table())
        {
            let symbol = table.symbol_by_index(index).map_err(invalid)?;
            if symbol.is_undefined() {
                undefined = Some(symbol.name().map_err(invalid)?.to_owned());
            }
            value = value.wrapping_add(symbol.address());
        }
        let value = value.to_le_bytes();
        let bytes = match relocation.flags() {
            RelocationFlags::Elf {
                r_type: ABS64 | RELATIVE64,
            } => &value[..],
            RelocationFlags::Elf {
                r_type: ABS32 | ABS32_LO,
            } => &value[..4],
            RelocationFlags::Elf { r_type: ABS32_HI } => &value[4..],
            other => return Err(invalid(format!("unknown relocation {other:?}"))),
        };
        let place = loaded
            .get_mut(offset as usize..)
            .and_then(|rest| rest.get_mut(..bytes.len()));
        place
            .ok_or_else(|| invalid("a relocation lies outside the image"))?
            .copy_from_slice(bytes);
    }
    Ok(undefined)
}

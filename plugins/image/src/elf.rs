//! What host objects, cubins and AMDGPU code objects have in common.

use crate::error::{ImageError, Result, slice, text};
use crate::target::{Code, Processor, Target};
use crate::{ExecutionMode, Kernel, Variable};
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

pub const MAGIC: &[u8] = &elf::ELFMAG;

type Header = FileHeader64<Le>;
type Section = SectionHeader64<Le>;

/// A 64-bit little-endian ELF file whose sections and segments all lie inside its bytes.
#[derive(Clone)]
pub struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
}

pub struct Symbol<'a> {
    pub index: usize,
    pub name: &'a str,
    pub entry: &'a Sym64<Le>,
}

impl Symbol<'_> {
    pub fn address(&self) -> u64 {
        self.entry.st_value(Le)
    }

    pub fn size(&self) -> u64 {
        self.entry.st_size(Le)
    }
}

fn damaged(cause: object::Error) -> ImageError {
    ImageError::damaged("ELF file", cause)
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let start = slice(bytes, 0, size_of::<Header>() as u64, "the ELF header")?;
        if start[4..6] != [elf::ELFCLASS64, elf::ELFDATA2LSB] {
            return Err(ImageError::Unsupported("32-bit or big-endian ELF".into()));
        }
        let header = Header::parse(bytes).map_err(damaged)?;

        let size = u64::from(header.e_phnum(Le)) * size_of::<ProgramHeader64<Le>>() as u64;
        slice(bytes, header.e_phoff(Le), size, "the table of segments")?;
        let size = u64::from(header.e_shnum(Le)) * size_of::<Section>() as u64;
        slice(bytes, header.e_shoff(Le), size, "the table of sections")?;

        let segments = header.program_headers(Le, bytes).map_err(damaged)?;
        for (index, segment) in segments.iter().enumerate() {
            let (offset, size) = segment.file_range(Le);
            slice(bytes, offset, size, format_args!("segment {index}"))?;
        }
        let sections = header.sections(Le, bytes).map_err(damaged)?;
        for (index, section) in sections.iter().enumerate() {
            if let Some((offset, size)) = file_range(header, section) {
                slice(bytes, offset, size, format_args!("section {index}"))?;
            }
        }
        Ok(Self {
            bytes,
            header,
            sections,
        })
    }

    pub fn machine(&self) -> u16 {
        self.header.e_machine(Le)
    }

    pub fn flags(&self) -> u32 {
        self.header.e_flags(Le)
    }

    pub fn identity(&self) -> &elf::Ident {
        &self.header.e_ident
    }

    /// Each section's name, size in memory and contents.
    pub fn sections(&self) -> impl Iterator<Item = (&'a [u8], u64, &'a [u8])> {
        self.sections.iter().map(|section| {
            let name = self.sections.section_name(Le, section).unwrap_or_default();
            (
                name,
                section.sh_size(Le),
                section.data(Le, self.bytes).unwrap_or_default(),
            )
        })
    }

    /// The contents of the named section, which are empty if it does not exist.
    pub fn section(&self, name: &str) -> &'a [u8] {
        let found = self
            .sections()
            .find(|(candidate, ..)| *candidate == name.as_bytes());
        found.map_or(&[], |(.., contents)| contents)
    }

    /// Where the named section is loaded, relative to the image, if it has contents.
    pub fn addresses(&self, name: &str) -> Option<std::ops::Range<u64>> {
        let (_, section) = self.sections.section_by_name(Le, name.as_bytes())?;
        let start = section.sh_addr(Le);
        Some(start..start.checked_add(section.file_range(Le)?.1)?)
    }

    pub fn note(&self, owner: &str, kind: u32) -> Result<Option<&'a [u8]>> {
        for section in self.sections.iter() {
            for note in section
                .notes(Le, self.bytes)
                .map_err(damaged)?
                .into_iter()
                .flatten()
            {
                let note = note.map_err(damaged)?;
                if note.name() == owner.as_bytes() && note.n_type(Le) == kind {
                    return Ok(Some(note.desc()));
                }
            }
        }
        Ok(None)
    }

    /// The defined symbols of one `STT_*` type that a loader can see.
    pub fn symbols(&self, kind: u8) -> Result<Vec<Symbol<'a>>> {
        // Cubins and relocatable objects have no dynamic symbols.
        let mut table = self
            .sections
            .symbols(Le, self.bytes, elf::SHT_DYNSYM)
            .map_err(damaged)?;
        if table.is_empty() {
            table = self
                .sections
                .symbols(Le, self.bytes, elf::SHT_SYMTAB)
                .map_err(damaged)?;
        }
        table
            .iter()
            .enumerate()
            .filter(|(_, entry)| self.symbol_type(entry) == kind && !entry.is_undefined(Le))
            .map(|(index, entry)| {
                let name = text(
                    table.symbol_name(Le, entry).map_err(damaged)?,
                    "symbol name",
                )?;
                Ok(Symbol { index, name, entry })
            })
            .collect()
    }

    /// The index of a symbol that the loader has to supply.
    pub fn undefined_symbol(&self, name: &str) -> Result<Option<usize>> {
        let table = (self.sections.symbols(Le, self.bytes, elf::SHT_SYMTAB)).map_err(damaged)?;
        Ok(table.iter().position(|entry| {
            entry.is_undefined(Le) && table.symbol_name(Le, entry) == Ok(name.as_bytes())
        }))
    }

    fn symbol_type(&self, entry: &Sym64<Le>) -> u8 {
        // What relocatable cubins call their variables.
        const CUDA_OBJECT: u8 = 13;
        match (self.machine(), entry.st_type()) {
            (crate::cubin::MACHINE, CUDA_OBJECT) => elf::STT_OBJECT,
            (_, other) => other,
        }
    }

    /// The bytes from a symbol to the end of its section.
    pub fn contents_from(&self, symbol: &Symbol<'_>) -> Option<&'a [u8]> {
        let index = object::SectionIndex(symbol.entry.st_shndx(Le).into());
        let section = self.sections.section(index).ok()?;
        let offset = symbol.address().checked_sub(section.sh_addr(Le))?;
        section
            .data(Le, self.bytes)
            .ok()?
            .get(usize::try_from(offset).ok()?..)
    }

    pub fn variables(&self) -> Result<Vec<Variable<'a>>> {
        let symbols = self.symbols(elf::STT_OBJECT)?.into_iter();
        Ok(symbols
            .map(|symbol| Variable {
                name: symbol.name,
                size: symbol.size(),
            })
            .collect())
    }

    /// The mode of each kernel that has an environment, by kernel name.
    pub fn execution_modes(&self) -> Result<Vec<(&'a str, ExecutionMode)>> {
        let mode = |symbol: &Symbol<'a>| {
            let kernel = symbol
                .name
                .strip_suffix(ExecutionMode::ENVIRONMENT_SUFFIX)?;
            Some((
                kernel,
                ExecutionMode::of_environment(self.contents_from(symbol)?)?,
            ))
        };
        Ok(self
            .symbols(elf::STT_OBJECT)?
            .iter()
            .filter_map(mode)
            .collect())
    }

    /// The newest compiler named: older ones built only the libraries that were linked in.
    pub fn compiler_major(&self) -> Option<u32> {
        let major = |comment: &str| {
            let (_, version) = ["clang version ", "flang version "]
                .iter()
                .find_map(|compiler| comment.split_once(compiler))?;
            version.split('.').next()?.parse().ok()
        };
        String::from_utf8_lossy(self.section(".comment"))
            .split('\0')
            .filter_map(major)
            .max()
    }

    pub fn host_target(&self) -> Result<Target> {
        let name = match self.machine() {
            elf::EM_X86_64 => "x86_64",
            elf::EM_AARCH64 => "aarch64",
            other => return Err(ImageError::Unsupported(format!("ELF machine {other}"))),
        };
        Ok(Target {
            processor: Processor::Host(name),
            code: Code::Machine,
        })
    }

    pub fn host_kernels(&self) -> Result<Vec<Kernel<'a>>> {
        let functions = self.symbols(elf::STT_FUNC)?.into_iter();
        Ok(functions
            .filter(|symbol| {
                symbol.name.starts_with("__omp_offloading_") && !symbol.entry.is_local()
            })
            .map(|symbol| Kernel {
                name: symbol.name,
                ..Kernel::default()
            })
            .collect())
    }
}

/// Where a section lies in the file, if it takes any room there.
fn file_range(header: &Header, section: &Section) -> Option<(u64, u64)> {
    // Relocatable cubins give uninitialised global, local and shared memory types of their own.
    const CUDA_UNINITIALISED: [u32; 3] = [0x7000_0007, 0x7000_0009, 0x7000_000a];
    let uninitialised = header.e_machine(Le) == crate::cubin::MACHINE
        && CUDA_UNINITIALISED.contains(&section.sh_type(Le));
    section.file_range(Le).filter(|_| !uninitialised)
}

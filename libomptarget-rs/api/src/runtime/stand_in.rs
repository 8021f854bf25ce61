//! Writes a shared library that has no code: its symbols are absolute addresses in this process.

use object::write::elf::{FileHeader, ProgramHeader, Sym, Verdef, Writer};
use object::{Endianness, elf};
use omptarget_ffi_linked::linked::Export;

/// As on Grace. The loader may refuse a segment that is aligned to less than a page.
const LARGEST_PAGE: u64 = 64 << 10;

/// What binaries that were linked against upstream ask for. As in `libomptarget.so`, the version
/// exists but no symbol has it.
const SYMBOL_VERSION: &str = "VERS1.0";

pub fn library(soname: &str, exports: &[Export]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    let [soname, version] =
        [soname, SYMBOL_VERSION].map(|name| writer.add_dynamic_string(name.as_bytes()));
    let mut add_symbol = |export: &Export| {
        writer.reserve_dynamic_symbol_index();
        Sym {
            name: Some(writer.add_dynamic_string(export.name.as_bytes())),
            section: None,
            st_info: elf::STB_GLOBAL << 4 | elf::STT_FUNC,
            st_other: elf::STV_DEFAULT,
            st_shndx: elf::SHN_ABS,
            st_value: export.address as u64,
            st_size: 0,
        }
    };
    let symbols: Vec<_> = exports.iter().map(&mut add_symbol).collect();
    // Every symbol lookup in the process passes through the table, so its chains are kept short.
    let chains = writer.dynamic_symbol_count();
    let buckets = 2 * chains + 1;

    writer.reserve_file_header();
    writer.reserve_program_headers(3);
    let dynamic = [
        (elf::DT_SYMTAB, writer.reserve_dynsym()),
        (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>()),
        (elf::DT_HASH, writer.reserve_hash(buckets, chains)),
        (elf::DT_VERSYM, writer.reserve_gnu_versym()),
        (elf::DT_VERDEF, writer.reserve_gnu_verdef(2, 2)),
        (elf::DT_VERDEFNUM, 2),
        (elf::DT_STRTAB, writer.reserve_dynstr()),
        (elf::DT_STRSZ, writer.dynstr_len()),
        (elf::DT_NULL, 0),
    ];
    let dynamic_start = writer.reserve_dynamic(1 + dynamic.len());
    let end = writer.reserved_len();

    let header = FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_DYN,
        e_machine: if cfg!(target_arch = "aarch64") {
            elf::EM_AARCH64
        } else {
            elf::EM_X86_64
        },
        e_entry: 0,
        e_flags: 0,
    };
    writer
        .write_file_header(&header)
        .expect("a vector has the room");
    writer.write_align_program_headers();
    // Without the last, the loader would make every stack executable.
    for (p_type, range, p_align) in [
        (elf::PT_LOAD, 0..end, LARGEST_PAGE),
        (elf::PT_DYNAMIC, dynamic_start..end, 8),
        (elf::PT_GNU_STACK, 0..0, 16),
    ] {
        let (start, bytes) = (range.start as u64, range.len() as u64);
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags: elf::PF_R | elf::PF_W,
            p_offset: start,
            p_vaddr: start,
            p_paddr: start,
            p_filesz: bytes,
            p_memsz: bytes,
            p_align,
        });
    }
    writer.write_null_dynamic_symbol();
    symbols
        .iter()
        .for_each(|symbol| writer.write_dynamic_symbol(symbol));
    writer.write_hash(buckets, chains, |index| {
        Some(elf::hash(
            exports
                .get((index as usize).checked_sub(1)?)?
                .name
                .as_bytes(),
        ))
    });
    writer.write_null_gnu_versym();
    symbols
        .iter()
        .for_each(|_| writer.write_gnu_versym(elf::VER_NDX_GLOBAL));
    writer.write_align_gnu_verdef();
    // The first stands for the file itself.
    for (index, flags, name) in [(1, elf::VER_FLG_BASE, soname), (2, 0, version)] {
        writer.write_gnu_verdef(&Verdef {
            version: elf::VER_DEF_CURRENT,
            flags,
            index,
            aux_count: 1,
            name,
        });
    }
    writer.write_dynstr();
    writer.write_align_dynamic();
    writer.write_dynamic_string(elf::DT_SONAME, soname);
    dynamic
        .into_iter()
        .for_each(|(tag, value)| writer.write_dynamic(tag, value as u64));
    file
}

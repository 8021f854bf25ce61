//! Finds the PTX in what `cuModuleLoadData` is given.

use crate::device::Architecture;
use crate::error::{Code, Error, Result};
use crate::{line_tables, stacks, variables};
use object::elf::{EM_CUDA, FileHeader64};
use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection, SectionKind};
use omptarget_sim_core::memory::host_has;
use omptarget_sim_ptx::SourceLines;
use std::ffi::CStr;

pub type Cubin<'a> = ElfFile64<'a, LE>;

pub struct Image {
    pub ptx: String,
    pub lines: SourceLines,
    /// The architecture of the machine code, if the image is a cubin.
    pub cubin: Option<u32>,
    pub bounded_stacks: Vec<(String, u64)>,
}

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

fn damaged(error: impl std::fmt::Display) -> Error {
    Code::InvalidImage.because(format!("the cubin is damaged: {error}"))
}

impl Image {
    /// # Safety
    /// `start` must point to a whole cubin, or to text that ends in NUL.
    pub unsafe fn read(start: *const u8) -> Result<Self> {
        // SAFETY: the caller's promise covers it. A cubin has a NUL early in its header.
        let text = unsafe { CStr::from_ptr(start.cast()) };
        if text.to_bytes().starts_with(&FATBIN_MAGIC) {
            return Err(Code::NotSupported
                .because("fat binaries are not simulated; pass the PTX or the cubin"));
        }
        if !text.to_bytes().starts_with(b"\x7fELF") {
            return Ok(Self {
                ptx: text.to_string_lossy().into_owned(),
                lines: SourceLines::default(),
                cubin: None,
                bounded_stacks: Vec::new(),
            });
        }
        // SAFETY: a cubin starts with this header, and its tables come last.
        let bytes = unsafe {
            let header = start.cast::<FileHeader64<LE>>().read_unaligned();
            let end = |offset: u64, count: u16, size: u16| {
                offset.saturating_add(u64::from(count) * u64::from(size))
            };
            let sections = end(
                header.e_shoff.get(LE),
                header.e_shnum.get(LE),
                header.e_shentsize.get(LE),
            );
            let length = sections.max(end(
                header.e_phoff.get(LE),
                header.e_phnum.get(LE),
                header.e_phentsize.get(LE),
            ));
            if !host_has(start as u64, length) {
                return Err(damaged("its tables lie outside memory"));
            }
            std::slice::from_raw_parts(start, length as usize)
        };
        Self::from_cubin(&Cubin::parse(bytes).map_err(damaged)?)
    }

    fn from_cubin(cubin: &Cubin) -> Result<Self> {
        let header = cubin.elf_header();
        if header.e_machine.get(LE) != EM_CUDA {
            return Err(Code::InvalidImage.because("the ELF file is not for an NVIDIA GPU"));
        }
        let shift = if header.e_ident.abi_version >= 8 {
            8
        } else {
            0
        };
        let architecture = header.e_flags.get(LE) >> shift & 0xff;
        if cubin
            .sections()
            .all(|section| section.kind() != SectionKind::Text)
        {
            return Ok(Self {
                ptx: variables::as_ptx(cubin, architecture)
                    .ok_or_else(|| damaged("its symbols cannot be read"))?,
                lines: SourceLines::default(),
                cubin: Some(architecture),
                bounded_stacks: Vec::new(),
            });
        }
        let texts: Vec<_> = cubin
            .sections()
            .filter(|section| {
                section
                    .name()
                    .is_ok_and(|name| name.starts_with(".nv_debug_ptx_txt"))
            })
            .collect();
        let [text] = &texts[..] else {
            return Err(Code::NotSupported.because(match texts.len() {
                0 => "the cubin carries no PTX, and the simulator cannot run machine code; build with `omptarget cc`, or add -gline-tables-only -foffload-lto",
                _ => "the cubin was linked from several PTX files; build with `omptarget cc`, or add -foffload-lto",
            }));
        };
        Ok(Self {
            ptx: String::from_utf8_lossy(text.data().map_err(damaged)?).replace('\0', "\n"),
            lines: line_tables::read(cubin).unwrap_or_default(),
            cubin: Some(architecture),
            bounded_stacks: stacks::bounded(cubin).unwrap_or_default(),
        })
    }

    /// A cubin runs on later minor versions only. PTX runs on anything later.
    pub fn check_target(&self, target: &str, device: Architecture) -> Result {
        let wanted = Architecture::parse(target)
            .ok_or_else(|| Code::InvalidPtx.because(format!("{target} is not an architecture")))?;
        let number = self.cubin.unwrap_or(wanted.number);
        let suits = match self.cubin {
            _ if wanted.specific => number == device.number,
            Some(_) => number / 10 == device.number / 10 && number <= device.number,
            None => number <= device.number,
        };
        let code = if self.cubin.is_some() {
            Code::NoBinaryForGpu
        } else {
            Code::InvalidPtx
        };
        if suits {
            Ok(())
        } else {
            Err(code.because(format!(
                "the image is for {target}, and the device is sm_{}",
                device.number
            )))
        }
    }
}

//! Where in the program an access is.

use std::ffi::{CStr, c_int, c_void};
use std::fs;

use gimli::{Dwarf, EndianSlice, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use omptarget_findings::hooks::Site;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Place {
    #[default]
    Unknown,
    Site(Site),
    /// An instruction of the host's processor.
    Code(usize),
}

impl Place {
    pub fn or(self, other: Self) -> Self {
        match self {
            Self::Unknown | Self::Site(Site(0)) => other,
            known => known,
        }
    }
}

pub type Line = (String, u32);

#[derive(Default)]
pub struct Places {
    /// A site is its line's position here, from 1.
    lines: Vec<Line>,
    sites: FxHashMap<Line, Site>,
}

impl Places {
    pub fn site(&mut self, file: &str, line: u32) -> Site {
        if file.is_empty() || line == 0 {
            return Site(0);
        }
        *self
            .sites
            .entry((file.into(), line))
            .or_insert_with_key(|key| {
                self.lines.push(key.clone());
                Site(self.lines.len() as u32)
            })
    }

    /// It is slow for code, whose file's debug information it reads.
    pub fn line(&self, place: Place) -> Option<Line> {
        match place {
            Place::Unknown => None,
            Place::Site(Site(number)) => self.lines.get((number as usize).checked_sub(1)?).cloned(),
            Place::Code(address) => line_of_code(address),
        }
    }
}

/// The path of the loaded file that holds `address`, and what the loader has added to its addresses.
pub fn file_holding(address: usize) -> Option<(String, usize)> {
    type Search = (usize, Option<(String, usize)>);
    unsafe extern "C" fn visit(
        file: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a loaded file, and passes on the pointer from below.
        unsafe {
            let (file, (address, found)) = (&*file, &mut *search.cast::<Search>());
            let offset = (*address as u64).wrapping_sub(file.dlpi_addr);
            let mut segments =
                std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()).iter();
            if segments.any(|part| {
                part.p_type == libc::PT_LOAD && offset.wrapping_sub(part.p_vaddr) < part.p_memsz
            }) {
                let path = CStr::from_ptr(file.dlpi_name).to_string_lossy();
                let path = if path.is_empty() {
                    "/proc/self/exe"
                } else {
                    &path
                };
                *found = Some((path.into(), file.dlpi_addr as usize));
            }
            found.is_some().into()
        }
    }
    let mut search: Search = (address, None);
    // SAFETY: `visit` takes that pointer. Unlike `dladdr`, this is safe while a constructor runs.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// The innermost line that is not in a system header.
fn line_of_code(address: usize) -> Option<Line> {
    let (path, shift) = file_holding(address)?;
    let bytes = fs::read(path).ok()?;
    let elf = ElfFile64::<Endianness>::parse(&*bytes).ok()?;
    let section = |id: gimli::SectionId| {
        let data = elf
            .section_by_name(id.name())
            .and_then(|section| section.data().ok());
        Ok::<_, gimli::Error>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
    };
    let lines = Dwarf::load(section)
        .and_then(addr2line::Context::from_dwarf)
        .ok()?;
    let mut frames = lines
        .find_frames((address - shift) as u64)
        .skip_all_loads()
        .ok()?;
    std::iter::from_fn(|| frames.next().ok()?)
        .filter_map(|frame| {
            frame
                .location
                .and_then(|at| Some((at.file?.to_owned(), at.line?)))
        })
        .find(|(file, line)| !file.starts_with("/usr/") && *line > 0)
}

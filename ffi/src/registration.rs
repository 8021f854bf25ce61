//! Each executable and library registers its images from a constructor.

use std::ffi::{CStr, c_char};

use omptarget_core::internal::{
    Module, SpinLock, Symbol, SymbolKind, is_exiting, notice_exit, unregister,
};
use omptarget_plugin_api::settings::warn;

use crate::abi::array;
use crate::files::{is_in_program, unloaded_files};
use crate::listeners::{check, ompt, ranges};
use crate::process::{finish_backlogs, finish_pending_work, runtime};

const LINK: u32 = 0x1;
/// Constructors and destructors, which compilers before clang 18 listed here.
const OBSOLETE: u32 = 0x2 | 0x4;
const INDIRECT: u32 = 0x8;
const REQUIRES: u32 = 0x10;
const VIRTUAL_TABLE: u32 = 0x20;
const UNIFIED_SHARED_MEMORY: u64 = 0x8;
const OPENMP_KIND: u16 = 1;

/// `__tgt_bin_desc`.
#[repr(C)]
struct Descriptor {
    image_count: i32,
    images: *const DeviceImage,
    entries: Bounds,
}

#[repr(C)]
struct DeviceImage {
    bytes: Bounds,
    _entries: Bounds,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Bounds {
    start: *const u8,
    end: *const u8,
}

impl Bounds {
    fn length(self) -> usize {
        (self.end as usize).saturating_sub(self.start as usize)
    }

    /// Tables of entries are not always aligned.
    unsafe fn records<T>(self) -> impl Iterator<Item = T> {
        // SAFETY: the caller vouches that the bounds hold records of this type.
        (0..self.length() / size_of::<T>())
            .map(move |index| unsafe { self.start.cast::<T>().add(index).read_unaligned() })
    }
}

/// From clang 20.
#[repr(C)]
struct Entry {
    zero: u64,
    version: u16,
    kind: u16,
    flags: u32,
    address: usize,
    name: *const c_char,
    bytes: usize,
    data: u64,
    _auxiliary: usize,
}

/// Up to clang 19.
#[repr(C)]
struct OldEntry {
    address: usize,
    name: *const c_char,
    bytes: usize,
    flags: u32,
    data: u32,
}

impl From<OldEntry> for Entry {
    fn from(old: OldEntry) -> Self {
        let OldEntry {
            address,
            name,
            bytes,
            flags,
            data,
        } = old;
        Self {
            zero: 0,
            version: 1,
            kind: OPENMP_KIND,
            flags,
            address,
            name,
            bytes,
            data: data.into(),
            _auxiliary: 0,
        }
    }
}

/// An old `requires` entry starts with zero too, so the version and the length are checked.
unsafe fn read_entries(table: Bounds) -> Vec<Entry> {
    // SAFETY: the table holds one layout or the other, and any bytes are valid as either.
    unsafe {
        let is_new = table.length().is_multiple_of(size_of::<Entry>())
            && table
                .records::<Entry>()
                .all(|entry| entry.zero == 0 && entry.version == 1);
        if is_new {
            table
                .records::<Entry>()
                .filter(|entry| entry.kind == OPENMP_KIND)
                .collect()
        } else {
            table.records::<OldEntry>().map(Entry::from).collect()
        }
    }
}

unsafe fn symbol_of(entry: &Entry) -> Option<Symbol> {
    if entry.flags & (REQUIRES | OBSOLETE) != 0 || entry.address == 0 || entry.name.is_null() {
        return None;
    }
    // SAFETY: an entry's name is a C string.
    let name: Box<str> = unsafe { CStr::from_ptr(entry.name) }
        .to_string_lossy()
        .into();
    let kind = match entry.flags {
        flags if flags & VIRTUAL_TABLE != 0 => SymbolKind::VirtualTable,
        flags if flags & INDIRECT != 0 => SymbolKind::IndirectFunction,
        _ if entry.bytes == 0 => SymbolKind::Kernel,
        flags if flags & LINK != 0 || name.ends_with("_decl_tgt_ref_ptr") => SymbolKind::Reference,
        _ => SymbolKind::Variable,
    };
    Some(Symbol {
        kind,
        host: entry.address,
        bytes: entry.bytes,
        name,
    })
}

#[export]
unsafe extern "C" fn __tgt_register_lib(descriptor: Option<&Descriptor>) {
    let Some(descriptor) = descriptor else {
        return;
    };
    // SAFETY: the descriptor is a compiler's.
    unsafe { register(descriptor) };
    ompt::module_registered();
    crate::host_variables::pass_on();
    crate::rank::choose_default_device();
    ranges::attach();
}

unsafe fn register(descriptor: &Descriptor) {
    let runtime = runtime();
    // SAFETY: the descriptor and all that it points to stay until it is unregistered.
    let module = unsafe {
        let entries = read_entries(descriptor.entries);
        let images = array(descriptor.images, descriptor.image_count).iter();
        let symbols: Vec<_> = entries
            .iter()
            .filter_map(|entry| symbol_of(entry))
            .collect();
        let requires_shared_memory = (entries.iter())
            .any(|entry| entry.flags & REQUIRES != 0 && entry.data & UNIFIED_SHARED_MEMORY != 0);
        check::note_module(
            &raw const *descriptor as usize,
            &symbols,
            requires_shared_memory,
        );
        Module::new(
            &raw const *descriptor as usize,
            images
                .map(|image| array(image.bytes.start, image.bytes.length()))
                .collect(),
            symbols,
            requires_shared_memory,
        )
    };
    runtime.register(module);
}

/// The latest module to be unregistered, and how many files had been unloaded by then.
static LATEST_GONE: SpinLock<Option<(usize, u64)>> = SpinLock::new(None);

#[export]
extern "C" fn __tgt_unregister_lib(descriptor: *const Descriptor) {
    if is_in_program(descriptor as usize) {
        notice_exit();
    }
    // At exit the module stays in memory, and its destructors and other threads still use it.
    if is_exiting() {
        finish_pending_work();
    } else {
        finish_backlogs();
        if let Err(error) = unregister(runtime(), descriptor as usize) {
            warn(format_args!("a device destructor failed: {error}"));
        }
        let gone = Some((descriptor as usize, unloaded_files()));
        *LATEST_GONE.lock() = gone;
        // SAFETY: the handler stays loaded, as this library is never unloaded.
        unsafe { libc::atexit(register_again) };
    }
    ompt::module_unregistered();
}

/// Exit is only noticed in time for a library that has been used. For any other, this handler runs
/// next, and finds that no file has been unloaded since.
extern "C" fn register_again() {
    let gone = LATEST_GONE.lock().take();
    if let Some((descriptor, _)) = gone.filter(|&(_, unloaded)| unloaded == unloaded_files()) {
        // SAFETY: its file is still loaded.
        unsafe { register(&*(descriptor as *const Descriptor)) };
    }
    notice_exit();
    finish_pending_work();
    ompt::finalize_if_unused();
}

/// The runtime starts when it is used and is never torn down, so there is nothing to count.
#[export]
extern "C" fn __tgt_rtl_init() {}

#[export]
extern "C" fn __tgt_rtl_deinit() {}

/// Compilers before clang 19 call this instead of emitting an entry.
#[export]
extern "C" fn __tgt_register_requires(flags: u64) {
    if flags & UNIFIED_SHARED_MEMORY != 0 {
        warn(format_args!(
            "ignoring 'requires unified_shared_memory' from a compiler older than clang 19"
        ));
    }
}

//! NVTX 3 has no library. A profiler names its own in a variable, and that fills in our tables.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, mem, ptr};

use libloading::os::unix::Library;
use omptarget_plugin_api::settings::warn;

use super::Profiler;

const VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// The size of each module's table, from `nvtxTypes.h`. The first module, and the first function of
/// each, stand for none.
const MODULE_SIZES: [usize; 7] = [0, 16, 9, 15, 7, 16, 7];
const LARGEST_MODULE: usize = 16;
const CORE_MODULE: usize = 1;
const RANGE_START: usize = 5;
const RANGE_END: usize = 7;

static FUNCTIONS: [[AtomicUsize; LARGEST_MODULE]; MODULE_SIZES.len()] =
    [const { [const { AtomicUsize::new(0) }; LARGEST_MODULE] }; MODULE_SIZES.len()];

type Table = *const Option<&'static AtomicUsize>;

#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: extern "C" fn(c_uint, Option<&mut Table>, Option<&mut c_uint>) -> c_int,
}

#[repr(C)]
struct Versions {
    size: usize,
    ours: u32,
    reserved: u32,
    set_theirs: extern "C" fn(u32),
}

extern "C" fn module_table(
    module: c_uint,
    table: Option<&mut Table>,
    size: Option<&mut c_uint>,
) -> c_int {
    let module = module as usize;
    let Some(&count @ 1..) = MODULE_SIZES.get(module) else {
        return 0;
    };
    if let Some(size) = size {
        *size = count as c_uint;
    }
    if let Some(table) = table {
        let places = FUNCTIONS[module][1..count].iter().map(Some);
        let places: Vec<_> = [None].into_iter().chain(places).chain([None]).collect();
        *table = places.leak().as_ptr();
    }
    1
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn ignore(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks {
        size: size_of::<Callbacks>(),
        module_table,
    };
    static VERSIONS: Versions = Versions {
        size: size_of::<Versions>(),
        ours: 3,
        reserved: 0,
        set_theirs: ignore,
    };
    match id {
        1 => ptr::from_ref(&CALLBACKS).cast(),
        3 => ptr::from_ref(&VERSIONS).cast(),
        _ => ptr::null(),
    }
}

pub fn find() -> Option<Profiler> {
    type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    let path = env::var_os(VARIABLE).filter(|path| !path.is_empty())?;
    // SAFETY: the user's profiler is trusted, follows NVTX's contract, and is never unloaded.
    let accepted = unsafe {
        Library::new(&path).and_then(|library| {
            let library = mem::ManuallyDrop::new(library);
            Ok(library.get::<Initialize>(b"InitializeInjectionNvtx2")?(export_table) != 0)
        })
    };
    if !accepted
        .inspect_err(|cause| warn(format_args!("{VARIABLE} names no profiler: {cause}")))
        .ok()?
    {
        return None;
    }
    let [start, end] =
        [RANGE_START, RANGE_END].map(|id| FUNCTIONS[CORE_MODULE][id].load(Ordering::Acquire));
    // SAFETY: each place is empty, or holds a function of the type that NVTX gives it.
    unsafe {
        Some(Profiler {
            start: mem::transmute::<usize, Option<_>>(start)?,
            end: mem::transmute::<usize, Option<_>>(end)?,
        })
    }
}

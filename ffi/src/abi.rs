//! The structures that compilers emit.

use std::ffi::{c_char, c_int, c_void};
use std::slice;

use omptarget_core::internal::Location;

pub const SUCCESS: c_int = 0;
pub const FAILURE: c_int = -1;

/// `ident_t`.
#[repr(C)]
pub struct Ident {
    reserved: [i32; 4],
    source: *const c_char,
}

// SAFETY: it is never written, and nor is its string.
unsafe impl Sync for Ident {}

impl Ident {
    /// For our own calls into libomp.
    pub const UNKNOWN: &'static Self = &Self {
        reserved: [0, 2, 0, 22],
        source: c";unknown;unknown;0;0;;".as_ptr(),
    };

    #[inline]
    pub fn location(ident: Option<&Self>) -> Location {
        // SAFETY: an `Ident` comes from a compiler, which makes its string a constant.
        unsafe { Location::from_raw(ident.unwrap_or(Self::UNKNOWN).source) }
    }
}

pub type Mapper = unsafe extern "C" fn(*mut c_void, usize, usize, i64, u64, *const c_char);

/// A construct's list items, as parallel arrays. Nothing may be read if there are none.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MapArrays {
    pub bases: *mut usize,
    pub begins: *const usize,
    pub sizes: *const i64,
    pub types: *const u64,
    /// Null without `-g`.
    pub names: *const *const c_char,
    /// Null if no item has one.
    pub mappers: *const Option<Mapper>,
}

/// The start of `KernelArgs`, which is all that version 1 has.
#[repr(C)]
pub struct KernelArgs {
    pub version: u32,
    pub count: u32,
    pub arrays: MapArrays,
    pub trip_count: u64,
}

/// `KernelArgs` from version 2.
#[repr(C)]
pub struct FullKernelArgs {
    pub start: KernelArgs,
    pub flags: u64,
    pub teams: [i32; 3],
    pub threads: [i32; 3],
    pub dynamic_shared_bytes: u32,
}

/// `kmp_depend_info`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dependence {
    pub address: usize,
    length: usize,
    flags: u8,
}

/// An array that C passes as a pointer and a count, either of which may be zero.
///
/// # Safety
/// If both are non-zero, they describe an array that lives for `'a`.
pub unsafe fn array<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's promise.
        Ok(count) if !first.is_null() => unsafe { slice::from_raw_parts(first, count) },
        _ => &[],
    }
}

//! The functions that a program built with `--check` calls. They are part of the released interface,
//! and most have the form of the compiler's outlined address checks.

use std::arch::naked_asm;
use std::ffi::c_int;

use super::access;

unsafe extern "C" fn copy(
    to: *mut u8,
    from: *const u8,
    bytes: usize,
    returns_to: usize,
) -> *mut u8 {
    access::<false>(from as usize, bytes, 0, returns_to);
    access::<true>(to as usize, bytes, 0, returns_to);
    // SAFETY: the program's own promise.
    unsafe { from.copy_to(to, bytes) };
    to
}

unsafe extern "C" fn fill(to: *mut u8, value: c_int, bytes: usize, returns_to: usize) -> *mut u8 {
    access::<true>(to as usize, bytes, 0, returns_to);
    // SAFETY: the program's own promise.
    unsafe { to.write_bytes(value as u8, bytes) };
    to
}

unsafe extern "C" fn compare(
    one: *const u8,
    other: *const u8,
    bytes: usize,
    returns_to: usize,
) -> c_int {
    access::<false>(one as usize, bytes, 0, returns_to);
    access::<false>(other as usize, bytes, 0, returns_to);
    // SAFETY: the program's own promise.
    unsafe { libc::memcmp(one.cast(), other.cast(), bytes) }
}

unsafe extern "C" fn write(file: c_int, from: *const u8, bytes: usize, returns_to: usize) -> isize {
    access::<false>(from as usize, bytes, 0, returns_to);
    // SAFETY: the program's own promise.
    unsafe { libc::write(file, from.cast(), bytes) }
}

unsafe extern "C" fn write_items(
    from: *const u8,
    size: usize,
    count: usize,
    file: *mut libc::FILE,
    returns_to: usize,
) -> usize {
    access::<false>(from as usize, size.saturating_mul(count), 0, returns_to);
    // SAFETY: the program's own promise.
    unsafe { libc::fwrite(from.cast(), size, count, file) }
}

/// Flang's form of `CFI_cdesc_t`.
#[repr(C)]
struct Descriptor {
    base: usize,
    element_bytes: usize,
    version: c_int,
    rank: u8,
    /// The lower bound, the extent, and the stride in bytes.
    dimensions: [[isize; 3]; 0],
}

/// Fortran's runtime library is about to read or write the whole array.
unsafe extern "C" fn access_array<const IS_WRITE: bool>(
    descriptor: *const Descriptor,
    _: usize,
    _: usize,
    returns_to: usize,
) {
    fn visit<const IS_WRITE: bool>(
        start: usize,
        bytes: usize,
        dimensions: &[[isize; 3]],
        returns_to: usize,
    ) {
        match *dimensions {
            [] => access::<IS_WRITE>(start, bytes, 0, returns_to),
            [[_, extent, stride], ref outer @ ..] if stride == bytes as isize => {
                visit::<IS_WRITE>(start, bytes * extent.max(0) as usize, outer, returns_to)
            }
            [ref inner @ .., [_, extent, stride]] => (0..extent).for_each(|index| {
                visit::<IS_WRITE>(
                    start.wrapping_add_signed(index * stride),
                    bytes,
                    inner,
                    returns_to,
                )
            }),
        }
    }
    // SAFETY: the program passes a descriptor, which is followed by its dimensions.
    let (head, dimensions) = unsafe {
        let first = (&raw const (*descriptor).dimensions).cast();
        (
            &*descriptor,
            std::slice::from_raw_parts(first, (*descriptor).rank.into()),
        )
    };
    if head.base != 0 && crate::CHECKER.get().is_some() {
        visit::<IS_WRITE>(head.base, head.element_bytes, dimensions, returns_to);
    }
}

/// `fwrite` has four arguments of its own.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn __wrap_fwrite() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("mov r8, [rsp]", "jmp {}", sym write_items);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mov x4, x30", "b {}", sym write_items);
}

/// Each jumps on with its return address as the fourth argument, and perhaps a size as the second.
macro_rules! entries {
    ($($name:ident => $target:path $(, $bytes:literal)?;)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            naked_asm!($(concat!("mov esi, ", $bytes),)? "mov rcx, [rsp]", "jmp {}", sym $target);
            #[cfg(target_arch = "aarch64")]
            naked_asm!($(concat!("mov x1, ", $bytes),)? "mov x3, x30", "b {}", sym $target);
        }
    )*};
}

entries! {
    __omptarget_check_load1_noabort => access::<false>, 1;
    __omptarget_check_load2_noabort => access::<false>, 2;
    __omptarget_check_load4_noabort => access::<false>, 4;
    __omptarget_check_load8_noabort => access::<false>, 8;
    __omptarget_check_load16_noabort => access::<false>, 16;
    __omptarget_check_loadN_noabort => access::<false>;
    __omptarget_check_store1_noabort => access::<true>, 1;
    __omptarget_check_store2_noabort => access::<true>, 2;
    __omptarget_check_store4_noabort => access::<true>, 4;
    __omptarget_check_store8_noabort => access::<true>, 8;
    __omptarget_check_store16_noabort => access::<true>, 16;
    __omptarget_check_storeN_noabort => access::<true>;
    __omptarget_check_memcpy => copy;
    __omptarget_check_memmove => copy;
    __omptarget_check_memset => fill;
    __omptarget_check_load_array => access_array::<false>;
    __omptarget_check_store_array => access_array::<true>;
    __wrap_memcmp => compare;
    __wrap_bcmp => compare;
    __wrap_write => write;
}

/// The compiler calls it before a call that does not return.
#[unsafe(no_mangle)]
extern "C" fn __asan_handle_no_return() {}

//! Calls a kernel whose number of parameters is known only at run time.

use std::arch::naked_asm;
use std::cell::Cell;
use std::mem;

use omptarget_plugin_api::CallingConvention;

/// So many integers can be passed with no assembly. aarch64 has two more registers for them.
const FEW: usize = 6;

thread_local! {
    /// Kept between launches, so that they allocate nothing.
    static SLOT_ADDRESSES: Cell<Vec<usize>> = const { Cell::new(Vec::new()) };
}

/// # Safety
/// `entry` is a function that takes these arguments in this convention.
#[inline]
pub unsafe fn call(entry: usize, convention: CallingConvention, arguments: &[u64]) {
    // SAFETY: the caller's promise. A function ignores argument registers that it has no use for.
    unsafe {
        match convention {
            CallingConvention::SlotAddresses => call_with_addresses(entry, arguments),
            CallingConvention::Integers if arguments.len() > FEW => {
                call_with_stack(entry, arguments.as_ptr(), arguments.len());
            }
            CallingConvention::Integers => {
                let kernel: extern "C" fn(u64, u64, u64, u64, u64, u64) = mem::transmute(entry);
                let at = |index: usize| arguments.get(index).copied().unwrap_or(0);
                kernel(at(0), at(1), at(2), at(3), at(4), at(5));
            }
        }
    }
}

unsafe fn call_with_addresses(entry: usize, arguments: &[u64]) {
    // Thread-local storage is already gone when an exit handler runs a region.
    let mut addresses = SLOT_ADDRESSES.try_with(Cell::take).unwrap_or_default();
    addresses.clear();
    addresses.extend(arguments.iter().map(|slot| &raw const *slot as usize));
    // SAFETY: the caller's promise.
    let kernel: extern "C" fn(*const usize) = unsafe { mem::transmute(entry) };
    kernel(addresses.as_ptr());
    let _ = SLOT_ADDRESSES.try_with(|kept| kept.set(addresses));
}

/// Calls `entry` with `count` integer arguments, which are more than [`FEW`].
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn call_with_stack(entry: usize, arguments: *const u64, count: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov r11, rdi",
        "mov r10, rsi",
        // The stack must be 16-byte aligned at the call.
        "test dl, 1",
        "jz 2f",
        "push rax",
        "2:",
        "push qword ptr [r10 + 8 * rdx - 8]",
        "dec rdx",
        "cmp rdx, 6",
        "ja 2b",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn call_with_stack(entry: usize, arguments: *const u64, count: usize) {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "mov x16, x0",
        // All go on the stack, in a space that is 16-byte aligned. The first eight come off again.
        "add x9, x2, 1",
        "and x9, x9, -2",
        "sub sp, sp, x9, lsl 3",
        "2:",
        "subs x2, x2, 1",
        "ldr x9, [x1, x2, lsl 3]",
        "str x9, [sp, x2, lsl 3]",
        "b.ne 2b",
        "ldp x0, x1, [sp], 16",
        "ldp x2, x3, [sp], 16",
        "ldp x4, x5, [sp], 16",
        "ldp x6, x7, [sp], 16",
        "blr x16",
        "mov sp, x29",
        "ldp x29, x30, [sp], 16",
        ".cfi_def_cfa sp, 0",
        "ret",
        ".cfi_endproc",
    )
}

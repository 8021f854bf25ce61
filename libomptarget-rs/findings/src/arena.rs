//! Memory for the host device, in which the checker can watch kernels.

#[repr(C)]
pub struct Arena {
    /// Aligned to 64 bytes. Zero if it has none to give.
    pub allocate: extern "C" fn(bytes: usize) -> usize,
    /// False, with nothing done, if the memory is not the arena's.
    pub free: extern "C" fn(address: usize) -> bool,
}

impl Arena {
    /// `None` unless the program runs under `omptarget check`. It asks the dynamic loader.
    pub fn find() -> Option<&'static Self> {
        // SAFETY: the checker defines it so.
        unsafe { crate::find_table(c"omptarget_internal_arena") }
    }
}

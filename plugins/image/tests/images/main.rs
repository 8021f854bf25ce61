//! Images built by the real compilers, checked against what the compilers' own tools say of them.

mod amdgpu;
mod containers;
mod damage;
mod nvidia;
mod tools;

use omptarget_image::Kernel;

/// The offset and size of each argument of `mixed` in `kernel.c`.
const MIXED_ARGUMENTS: [(u32, u32); 4] = [(0, 8), (8, 1), (16, 8), (24, 4)];

fn layout(kernel: &Kernel<'_>) -> Vec<(u32, u32)> {
    kernel
        .arguments
        .iter()
        .flatten()
        .map(|argument| (argument.offset, argument.size))
        .collect()
}

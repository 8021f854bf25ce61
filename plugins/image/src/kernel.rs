//! What an image says about its kernels and variables.

use std::fmt;

/// An entry point. A field is `None` where the format does not record it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel<'a> {
    pub name: &'a str,
    /// `None` on the host, and for kernels that do not use the device runtime.
    pub mode: Option<ExecutionMode>,
    /// The arguments that a caller passes, in order, without AMDGPU's hidden ones.
    pub arguments: Option<Vec<Argument>>,
    /// The size of the argument block, with AMDGPU's hidden arguments.
    pub argument_bytes: Option<u32>,
    /// Registers per thread: on AMDGPU, vector registers.
    pub registers: Option<u32>,
    /// AMDGPU's scalar registers per wavefront.
    pub scalar_registers: Option<u32>,
    /// Static shared memory per team. From sm_90 this includes the 1 KiB that the driver reserves.
    pub shared_bytes: Option<u32>,
    /// Stack per thread, as far as the compiler could tell.
    pub stack_bytes: Option<u32>,
    /// Recursion or indirect calls may need more stack than `stack_bytes`.
    pub dynamic_stack: bool,
    /// False if it certainly prints nothing, short of failing.
    pub may_print: bool,
    /// The most threads per team that the code was compiled for.
    pub max_threads: Option<u32>,
    /// Threads per warp or wavefront.
    pub warp_size: Option<u32>,
}

/// One argument's place in the argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    pub offset: u32,
    pub size: u32,
    pub kind: ArgumentKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    Pointer,
    Value,
    /// The image does not tell pointers from values.
    Unknown,
}

/// Which threads of a team run the user's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExecutionMode {
    /// One main thread, which wakes workers for parallel regions.
    Generic,
    /// Every thread.
    Spmd,
    /// Every thread, in a generic kernel that the optimiser rewrote.
    GenericSpmd,
    /// Every thread, for one iteration each.
    NoLoop,
}

impl ExecutionMode {
    /// `<kernel>` plus this names the variable that describes a kernel to the runtimes.
    pub(crate) const ENVIRONMENT_SUFFIX: &str = "_kernel_environment";

    pub(crate) fn of_environment(environment: &[u8]) -> Option<Self> {
        match environment.get(2)? {
            1 => Some(Self::Generic),
            2 => Some(Self::Spmd),
            3 => Some(Self::GenericSpmd),
            6 => Some(Self::NoLoop),
            _ => None,
        }
    }
}

impl fmt::Display for ExecutionMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Generic => "generic",
            Self::Spmd => "SPMD",
            Self::GenericSpmd => "generic-SPMD",
            Self::NoLoop => "no-loop",
        })
    }
}

/// A variable in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable<'a> {
    pub name: &'a str,
    pub size: u64,
}

/// Gives each of `kernels`, which are sorted by name, the mode listed for it.
pub(crate) fn assign_modes(kernels: &mut [Kernel<'_>], modes: Vec<(&str, ExecutionMode)>) {
    for (name, mode) in modes {
        if let Ok(index) = kernels.binary_search_by_key(&name, |kernel| kernel.name) {
            kernels[index].mode = Some(mode);
        }
    }
}

//! What a simulated device says of itself. It is a small GPU with an H100's per-team limits.

use omptarget_sim_core::Settings;

pub const MULTIPROCESSORS: u32 = 4;
pub const MAX_THREADS_PER_TEAM: u32 = 1024;
pub const MAX_TEAM: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const THREADS_PER_MULTIPROCESSOR: u32 = 2048;
pub const TEAMS_PER_MULTIPROCESSOR: u32 = 32;
pub const SHARED_PER_TEAM: u64 = 48 << 10;
pub const SHARED_PER_TEAM_ON_REQUEST: u64 = 227 << 10;
pub const SHARED_PER_MULTIPROCESSOR: u64 = 228 << 10;
pub const SHARED_RESERVED_PER_TEAM: u64 = 1 << 10;
pub const MAX_STACK: u64 = 512 << 10;
pub const MAX_PITCH: u64 = i32::MAX as u64;
/// PTX has no register allocation. This many never limits occupancy.
pub const REGISTERS_PER_THREAD: u32 = 32;

/// An architecture such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture {
    /// Ten times the major version plus the minor.
    pub number: u32,
    /// Code for it runs on this very architecture only.
    pub specific: bool,
}

impl Architecture {
    pub fn parse(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("sm_")?;
        Some(Self {
            number: digits
                .strip_suffix(['a', 'f'])
                .unwrap_or(digits)
                .parse()
                .ok()?,
            specific: digits.ends_with('a'),
        })
    }
}

/// How many teams of a kernel fit on a multiprocessor.
pub fn occupancy(threads: u32, shared: u64) -> u32 {
    let by_threads = THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(32);
    let by_shared = SHARED_PER_MULTIPROCESSOR / shared.saturating_add(SHARED_RESERVED_PER_TEAM);
    by_threads
        .min(by_shared as u32)
        .min(TEAMS_PER_MULTIPROCESSOR)
}

/// A `CUdevice_attribute`.
pub fn attribute(
    attribute: u32,
    ordinal: usize,
    architecture: Architecture,
    settings: &Settings,
) -> Option<u32> {
    Some(match attribute {
        1 => MAX_THREADS_PER_TEAM,
        2..=4 => MAX_TEAM[attribute as usize - 2],
        5..=7 => MAX_GRID[attribute as usize - 5],
        8 => SHARED_PER_TEAM as u32,
        9 => 64 << 10, // constant memory
        10 => 32,      // warp size
        11 => MAX_PITCH as u32,
        12 | 82 => 64 << 10,  // registers per team, and per multiprocessor
        13 | 36 => 1_000_000, // core and memory clocks, in kHz
        14 => 512,            // texture alignment
        // Overlapped copies, mapped host memory, concurrent kernels, unified addressing, managed
        // memory, concurrent managed access, and host registration, also read-only.
        15 | 19 | 31 | 41 | 83 | 89 | 99 | 113 => 1,
        16 => MULTIPROCESSORS,
        33 => ordinal as u32 + 1, // PCI bus
        37 => 64,                 // memory bus width
        38 => 1 << 20,            // L2 size
        39 => THREADS_PER_MULTIPROCESSOR,
        40 => 2, // copy engines
        75 => architecture.number / 10,
        76 => architecture.number % 10,
        81 => SHARED_PER_MULTIPROCESSOR as u32,
        88 => settings.unified_memory.into(), // pageable memory access
        100 => settings.apu.into(),           // through the host's page tables
        97 => SHARED_PER_TEAM_ON_REQUEST as u32,
        106 => TEAMS_PER_MULTIPROCESSOR,
        111 => SHARED_RESERVED_PER_TEAM as u32,
        // The rest are features that it lacks.
        17..=147 => 0,
        _ => return None,
    })
}

//! The environment variables that the core reads. `docs/manual/variables.md` describes them.

use omptarget_plugin_api::Controls;
use omptarget_plugin_api::settings::{number, parse_switch, read, size, switch, warn};

use crate::memory::Limits;

/// The most unused memory that a device keeps by default, if an eighth of it is more.
const DEFAULT_CACHE_BYTES: u64 = 1 << 30;

/// Whether mapped host memory is page-locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locking {
    Off,
    WherePossible,
    Mandatory,
}

impl Locking {
    fn parse(text: &str) -> Option<Self> {
        match parse_switch(text) {
            Some(true) => Some(Self::WherePossible),
            Some(false) => Some(Self::Off),
            None => (text.eq_ignore_ascii_case("mandatory")).then_some(Self::Mandatory),
        }
    }
}

/// How large copies of pageable memory travel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LargeCopies {
    Fastest,
    Driver,
    Staged,
}

impl LargeCopies {
    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Some(Self::Fastest),
            "driver" => Some(Self::Driver),
            "staged" => Some(Self::Staged),
            _ => None,
        }
    }
}

pub struct Settings {
    pub runs_ahead: bool,
    pub large_copies: LargeCopies,
    largest_pooled: Option<usize>,
    cache_bytes: Option<usize>,
    pub always_attaches: bool,
    pub locking: Locking,
    pub shared_bytes: u32,
    pub device_debug: u32,
    teams: Option<u32>,
    pub team_limit: Option<u32>,
    thread_limit: Option<u32>,
    pub min_threads_for_short_loops: u32,
    pub reuses_blocks: bool,
    /// The device whose symbols are listed as they are loaded.
    pub lists_symbols_of: Option<i32>,
}

impl Settings {
    pub fn from_environment() -> Self {
        let count = |name| {
            number(name, 0..=i32::MAX as u64)
                .map(|n| n as u32)
                .filter(|&n| n > 0)
        };
        let shared_bytes = size("LIBOMPTARGET_SHARED_MEMORY_SIZE").unwrap_or(0);
        if switch("LIBOMPTARGET_RECORD") == Some(true) {
            warn(format_args!(
                "ignoring LIBOMPTARGET_RECORD: record and replay is not supported"
            ));
        }
        Self {
            runs_ahead: switch("OMPTARGET_RUN_AHEAD").unwrap_or(false),
            large_copies: read(
                "OMPTARGET_LARGE_COPIES",
                "auto, driver or staged",
                LargeCopies::parse,
            )
            .unwrap_or(LargeCopies::Fastest),
            largest_pooled: size("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD"),
            cache_bytes: size("OMPTARGET_CACHE_SIZE"),
            always_attaches: switch("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS").unwrap_or(false),
            locking: read(
                "LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS",
                "on, off or mandatory",
                Locking::parse,
            )
            .unwrap_or(Locking::Off),
            shared_bytes: shared_bytes.try_into().unwrap_or(u32::MAX),
            device_debug: number("LIBOMPTARGET_DEVICE_RTL_DEBUG", 0..=u32::MAX.into()).unwrap_or(0)
                as u32,
            teams: count("OMP_NUM_TEAMS"),
            team_limit: count("OMP_TEAM_LIMIT"),
            thread_limit: count("OMP_TEAMS_THREAD_LIMIT"),
            min_threads_for_short_loops: count("LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT")
                .unwrap_or(32),
            reuses_blocks: switch("LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT").unwrap_or(true),
            lists_symbols_of: read(
                "OMPTARGET_DUMP_OFFLOAD_ENTRIES",
                "a device number",
                |text| text.parse().ok(),
            ),
        }
    }

    /// For a GPU. The variables with no suffix are the host's, but upstream applies two of them.
    pub fn controls_of(&self, device: i32) -> Controls {
        let own = Controls::of_device(device);
        Controls {
            teams: own.teams.or(self.teams),
            teams_thread_limit: own.teams_thread_limit.or(self.thread_limit),
            ..own
        }
    }

    pub fn pool_limits(&self, device_bytes: u64) -> Limits {
        Limits {
            largest_pooled: self.largest_pooled.unwrap_or(usize::MAX),
            cap: self
                .cache_bytes
                .unwrap_or((device_bytes / 8).min(DEFAULT_CACHE_BYTES) as usize),
        }
    }
}

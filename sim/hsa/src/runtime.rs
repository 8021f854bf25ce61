//! The runtime's state.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::ops::Range;
use std::time::Instant;

use omptarget_sim_core::memory::{HSA_ADDRESSES, Memory};
use omptarget_sim_core::{Calls, Rng, Settings};
use serde_json::json;

use crate::agent::Pool;
use crate::loader::Executable;
use crate::profile::Profile;
use crate::queue::Queue;
use crate::signal::Signals;
use crate::work::{EventHandler, Work};

pub type Handle = u64;

/// System timestamps are in nanoseconds.
pub const TICKS_PER_SECOND: u64 = 1_000_000_000;

pub struct Runtime {
    pub settings: Settings,
    pub profile: Profile,
    pub calls: Calls,
    pub figures: Figures,
    pub rng: Rng,
    /// Calls of `hsa_init` less those of `hsa_shut_down`.
    pub users: u32,
    pub memory: Memory,
    pub objects: Objects,
    started: Instant,
    last_handle: Handle,
}

/// What dies with the last `hsa_shut_down`.
#[derive(Default)]
pub struct Objects {
    /// The pool that each allocation came from.
    pub pools: HashMap<u64, Pool>,
    /// By host address.
    pub locks: BTreeMap<u64, Locks>,
    pub signals: Signals,
    pub queues: BTreeMap<Handle, Queue>,
    /// Where each reader's image is in the application's memory.
    pub readers: HashMap<Handle, Range<u64>>,
    pub executables: BTreeMap<Handle, Executable>,
    pub event_handlers: Vec<EventHandler>,
    pub work: Work,
}

/// The locks that start at one host address, and the addresses that they gave.
#[derive(Default)]
pub struct Locks {
    pub count: usize,
    pub addresses: Vec<u64>,
}

#[derive(Default)]
pub struct Figures {
    pub packets: u64,
    pub copies: u64,
    /// Those for which the caller chose the engine.
    pub copies_by_engine: BTreeMap<u32, u64>,
    /// Waits that ended with their condition met, so that a loop around one counts once.
    pub waits: u64,
    pub kernels: BTreeMap<String, KernelFigures>,
}

#[derive(Default)]
pub struct KernelFigures {
    pub launches: u64,
    pub instructions: u64,
}

impl Runtime {
    pub fn new() -> Result<Self, String> {
        let settings = Settings::from_environment()?;
        Ok(Self {
            profile: Profile::from_environment(&settings)?,
            calls: Calls::new(&settings),
            figures: Figures::default(),
            rng: Rng::new(settings.seed),
            users: 0,
            memory: Memory::new(HSA_ADDRESSES, settings.memory),
            objects: Objects::default(),
            started: Instant::now(),
            last_handle: 0x4500_0000,
            settings,
        })
    }

    /// Handles are never reused, so a stale one is recognised.
    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        self.last_handle
    }

    pub fn now(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    pub fn warn(&self, message: impl Display) {
        omptarget_sim_core::warn(self.settings.strict, message);
    }

    pub fn reset(&mut self) {
        self.objects = Objects::default();
        self.memory = Memory::new(HSA_ADDRESSES, self.settings.memory);
    }

    pub fn write_statistics(&self) {
        let Figures {
            packets,
            copies,
            copies_by_engine,
            waits,
            kernels,
        } = &self.figures;
        let by_name = kernels.iter().map(|(name, kernel)| {
            (
                name.clone(),
                json!({ "launches": kernel.launches, "instructions": kernel.instructions }),
            )
        });
        let figures = json!({
            "packets": packets,
            "copies": copies,
            "copies_by_engine": copies_by_engine,
            "waits": waits,
            "instructions": kernels.values().map(|kernel| kernel.instructions).sum::<u64>(),
            "kernels": by_name.collect::<serde_json::Map<_, _>>(),
            "warnings": omptarget_sim_core::warning_count(),
        });
        self.calls.write_statistics("hsa", figures);
    }
}

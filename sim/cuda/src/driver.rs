//! The driver's state. Handles are numbers that are never reused, so a stale one is recognised.

use crate::device::Architecture;
use crate::error::{Code, Result};
use crate::queue::{Event, Queues};
use omptarget_sim_core::memory::{CUDA_ADDRESSES, Kind, Memory};
use omptarget_sim_core::{Calls, Rng, Settings, report_error, settings};
use omptarget_sim_ptx::{Heap, Module};
use serde_json::json;
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::sync::Arc;

pub type Handle = u64;

const MOST_DEVICES: usize = 64;
const NEWEST_VERSION: u32 = 13000;
const CONTEXT_DEPTH: usize = 16;

thread_local! {
    /// The thread's stack of contexts, ended by zeros. An array outlives the thread's destructors.
    pub static CONTEXTS: Cell<[Handle; CONTEXT_DEPTH]> = const { Cell::new([0; CONTEXT_DEPTH]) };
}

/// A device with its primary context, the only kind there is here.
pub struct Device {
    pub architecture: Architecture,
    pub context: Handle,
    /// The legacy default stream.
    pub default_stream: Handle,
    pub state: ContextState,
}

/// What the last release of a context resets.
pub struct ContextState {
    pub retains: u32,
    pub flags: u32,
    pub stack_limit: u64,
    pub printf_limit: u64,
    pub heap: Heap,
    pub heap_in_use: bool,
    pub printf_in_use: bool,
    /// A bit for each device whose memory kernels here may touch.
    pub peers: u64,
}

impl Default for ContextState {
    fn default() -> Self {
        Self {
            retains: 0,
            flags: 0,
            stack_limit: 1 << 10,
            printf_limit: 1 << 20,
            heap: Heap {
                limit: 8 << 20,
                used: 0,
            },
            heap_in_use: false,
            printf_in_use: false,
            peers: 0,
        }
    }
}

pub struct LoadedModule {
    pub device: usize,
    pub module: Arc<Module>,
}

pub struct Function {
    pub module: Handle,
    pub kernel: usize,
    pub max_dynamic_shared: u64,
}

#[derive(Default)]
pub struct KernelFigures {
    pub launches: u64,
    pub instructions: u64,
}

pub struct Driver {
    pub settings: Settings,
    pub version: u32,
    pub calls: Calls,
    pub initialized: bool,
    pub shut_down: bool,
    /// The error that a failed kernel or copy leaves for every later call.
    pub fault: Option<Code>,
    pub rng: Rng,
    pub devices: Vec<Device>,
    pub memory: Memory,
    /// From the host address of a registered range to its device address.
    pub registered: BTreeMap<u64, u64>,
    pub queues: Queues,
    pub events: HashMap<Handle, Event>,
    pub modules: HashMap<Handle, LoadedModule>,
    pub functions: HashMap<Handle, Function>,
    pub kernel_figures: BTreeMap<String, KernelFigures>,
    last_handle: Handle,
}

impl Driver {
    pub fn new() -> std::result::Result<Self, String> {
        let mut settings = Settings::from_environment()?;
        settings.unified_memory |= settings.apu;
        let version = settings::read(
            "OMPTARGET_SIM_CUDA_VERSION",
            "a version from 11.0 to 13.0",
            |text| {
                let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
                let version = 1000 * u32::from(major.parse::<u8>().ok()?)
                    + 10 * u32::from(minor.parse::<u8>().ok()?);
                (11000..=NEWEST_VERSION)
                    .contains(&version)
                    .then_some(version)
            },
        )?;
        let mut driver = Self {
            version: version.unwrap_or(NEWEST_VERSION),
            calls: Calls::new(&settings),
            initialized: false,
            shut_down: false,
            fault: None,
            rng: Rng::new(settings.seed),
            devices: Vec::new(),
            memory: Memory::new(CUDA_ADDRESSES, settings.memory),
            registered: BTreeMap::new(),
            queues: Queues::default(),
            events: HashMap::new(),
            modules: HashMap::new(),
            functions: HashMap::new(),
            kernel_figures: BTreeMap::new(),
            last_handle: 0x5100_0000,
            settings: settings.clone(),
        };
        for name in settings
            .architectures
            .iter()
            .filter(|name| name.starts_with("sm"))
        {
            let architecture = Architecture::parse(name)
                .filter(|architecture| (70..200).contains(&architecture.number));
            let architecture = architecture.ok_or_else(|| {
                format!("OMPTARGET_SIM names {name}, but only sm_70 and later can be simulated")
            })?;
            if driver.devices.len() == MOST_DEVICES {
                return Err(format!(
                    "OMPTARGET_SIM names more than {MOST_DEVICES} devices"
                ));
            }
            let (context, default_stream) = (driver.new_handle(), driver.new_handle());
            driver
                .queues
                .create(default_stream, driver.devices.len(), true);
            driver.devices.push(Device {
                architecture,
                context,
                default_stream,
                state: ContextState::default(),
            });
        }
        Ok(driver)
    }

    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        self.last_handle
    }

    pub fn ordinal(&self, device: i32) -> Result<usize> {
        let ordinal = usize::try_from(device)
            .ok()
            .filter(|&ordinal| ordinal < self.devices.len());
        ordinal.ok_or_else(|| Code::InvalidDevice.because(format!("there is no device {device}")))
    }

    /// The device of a context that is retained.
    pub fn context_device(&self, context: Handle) -> Result<usize> {
        match self
            .devices
            .iter()
            .position(|device| device.context == context)
        {
            Some(ordinal) if self.devices[ordinal].state.retains > 0 => Ok(ordinal),
            Some(ordinal) => Err(Code::InvalidContext
                .because(format!("the context of device {ordinal} has been released"))),
            None if context == 0 => {
                Err(Code::InvalidContext.because("this thread has no current context"))
            }
            None => Err(Code::InvalidContext.because(format!("{context:#x} is not a context"))),
        }
    }

    /// The device of the calling thread's context.
    pub fn current(&self) -> Result<usize> {
        self.context_device(CONTEXTS.get()[0])
    }

    /// Refuses an object of another context than the current one.
    pub fn require_current(&self, owner: usize, what: &str) -> Result {
        match self.current()? {
            current if current == owner => Ok(()),
            current => Err(Code::InvalidHandle.because(format!(
                "the {what} belongs to device {owner}, but device {current} is current"
            ))),
        }
    }

    pub fn warn(&self, message: impl Display) {
        omptarget_sim_core::warn(self.settings.strict, message);
    }

    /// Reports a failed kernel or copy, and drops all the work that is queued.
    pub fn fail(&mut self, code: Code, report: impl Display) {
        report_error(report);
        self.fault = Some(code);
        self.queues.abandon();
        // The caller is likely to abort, which runs no exit handler.
        self.write_statistics();
    }

    /// Frees all that a context holds, and names what its owner should have freed.
    pub fn reset(&mut self, device: usize) {
        let owned = self
            .memory
            .allocations()
            .filter(|allocation| allocation.device() == device);
        let owned: Vec<_> = owned
            .map(|allocation| (allocation.base(), allocation.kind()))
            .collect();
        let allocations = owned
            .iter()
            .filter(|(_, kind)| !matches!(kind, Kind::Global | Kind::Heap))
            .count();
        let streams = self
            .queues
            .destroy_all(device, self.devices[device].default_stream);
        let events = self
            .events
            .extract_if(|_, event| event.device == device)
            .count();
        let modules = self
            .modules
            .extract_if(|_, module| module.device == device)
            .count();
        if allocations + streams + events + modules > 0 {
            self.warn(format_args!(
                "the context of device {device} ends with {allocations} allocations, {streams} streams, {events} events and {modules} modules"
            ));
        }
        owned.iter().for_each(|&(base, _)| self.memory.free(base));
        self.registered
            .retain(|_, address| self.memory.find(*address).is_some());
        self.functions
            .retain(|_, function| self.modules.contains_key(&function.module));
        self.devices[device].state = ContextState::default();
    }

    pub fn write_statistics(&self) {
        let kernels = self.kernel_figures.iter();
        let kernels = kernels.map(|(name, kernel)| {
            (
                name.clone(),
                json!({ "launches": kernel.launches, "instructions": kernel.instructions }),
            )
        });
        let figures = json!({
            "instructions": self.kernel_figures.values().map(|kernel| kernel.instructions).sum::<u64>(),
            "kernels": kernels.collect::<serde_json::Map<_, _>>(),
            "warnings": omptarget_sim_core::warning_count(),
        });
        self.calls.write_statistics("cuda", figures);
    }
}

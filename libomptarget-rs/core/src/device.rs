//! A numbered device, and the state that it gets at its first use.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use omptarget_image::Family;
use omptarget_plugin_api::client::{self, Plugin};
use omptarget_plugin_api::{Controls, Features, MemoryKind};

use crate::backlog::Backlog;
use crate::error::{Error, Result};
use crate::identity::Identity;
use crate::lane::Lanes;
use crate::loaded::LoadedModule;
use crate::mapping::{Mapping, Policy, Table};
use crate::memory::{Block, Pool};
use crate::runtime::Runtime;
use crate::settings::Locking;
use crate::streams::{Link, Stream};
use crate::sync::{SpinLock, Turnstile};

/// Wider than any element, so that a kernel that is one element off lands in it.
const RED_ZONE: usize = 256;

pub struct Device {
    identity: Identity,
    pub(crate) runtime: &'static Runtime,
    plugin: Plugin,
    /// Opening the device and loading modules.
    pub(crate) set_up: Turnstile,
    open: OnceLock<Box<Open>>,
}

pub(crate) struct Open {
    pub handle: client::Device,
    pub controls: Controls,
    pub table: SpinLock<Table>,
    pub pool: Pool,
    pub link: Arc<Link>,
    pub lanes: Lanes,
    /// Only where constructs may run ahead.
    pub backlog: Option<SpinLock<Backlog>>,
    /// It was once sent the address of memory that another library has from the driver.
    pub has_foreign_address: AtomicBool,
    pub modules: SpinLock<Vec<Arc<LoadedModule>>>,
    /// The runtime's generation that `modules` is up to date with.
    pub loaded_generation: AtomicU64,
    /// What `omp_target_alloc` and its relatives have handed out, by address.
    pub allocations: SpinLock<BTreeMap<usize, Allocation>>,
    /// The device addresses of the mappings whose host memory we have page-locked.
    pub locked: SpinLock<BTreeSet<usize>>,
}

pub(crate) struct Allocation {
    pub kind: MemoryKind,
    pub block: Block,
    pub bytes: usize,
}

impl Device {
    pub(crate) fn new(
        runtime: &'static Runtime,
        family: Family,
        plugin: Plugin,
        index: usize,
        number: i32,
    ) -> Self {
        let info = &plugin.devices()[index];
        Self {
            identity: Identity {
                number,
                family,
                index,
                info,
            },
            runtime,
            plugin,
            set_up: Turnstile::default(),
            open: OnceLock::new(),
        }
    }

    pub(crate) fn is(&self, family: Family, index: usize) -> bool {
        (self.family, self.index) == (family, index)
    }

    /// Opens it, for work that needs no more than the plugin.
    pub fn handle(&self) -> Result<client::Device> {
        Ok(self.open().map_err(|error| error.on(self))?.handle)
    }

    #[inline]
    pub(crate) fn if_open(&self) -> Option<&Open> {
        self.open.get().map(|open| &**open)
    }

    pub(crate) fn open(&self) -> Result<&Open> {
        self.if_open().map_or_else(|| self.open_now(), Ok)
    }

    #[cold]
    fn open_now(&self) -> Result<&Open> {
        let _turn = self.set_up.enter();
        if let Some(open) = self.if_open() {
            return Ok(open);
        }
        let (handle, settings) = (
            self.plugin.open_device(self.index, self.number)?,
            &self.runtime.settings,
        );
        let link = Arc::new(Link::new(handle, self.identity, settings.large_copies));
        let backlog = match settings.runs_ahead && self.could_run_ahead() {
            true => {
                let stream = Stream::new(handle, handle.create_stream()?, link.clone());
                Some(SpinLock::new(Backlog::new(
                    stream,
                    handle.create_event(false)?,
                )))
            }
            false => None,
        };
        let open = Box::new(Open {
            link,
            backlog,
            has_foreign_address: AtomicBool::new(false),
            handle,
            // Kernels on a synchronous device make their own teams, so its plugin sees to these.
            controls: match self.has(Features::SYNCHRONOUS) {
                true => Controls::default(),
                false => settings.controls_of(self.number),
            },
            table: SpinLock::default(),
            pool: Pool::new(handle, settings.pool_limits(self.info.memory_bytes)),
            lanes: Lanes::default(),
            modules: SpinLock::default(),
            loaded_generation: AtomicU64::new(0),
            allocations: SpinLock::default(),
            locked: SpinLock::default(),
        });
        // With the registry locked, so that `Runtime::freeze` sees every open device.
        let _registry = self.runtime.modules.lock();
        Ok(self.open.get_or_init(|| open))
    }

    /// Locked host memory would have to stay so after the program has freed it.
    pub(crate) fn could_run_ahead(&self) -> bool {
        !self.has(Features::SYNCHRONOUS) && self.runtime.settings.locking == Locking::Off
    }

    fn requires_shared_memory(&self) -> bool {
        let modules = self.runtime.modules.lock();
        modules.iter().any(|module| module.requires_shared_memory)
    }

    /// Whether this program's kernels can use ordinary host addresses.
    pub fn reaches_host_memory(&self) -> bool {
        self.has(Features::REACHES_HOST_MEMORY)
            || self.has(Features::OFFERS_HOST_MEMORY) && self.requires_shared_memory()
    }

    pub(crate) fn policy(&self) -> Policy {
        Policy {
            shares_memory: self.has(Features::PREFERS_ZERO_COPY)
                || self.requires_shared_memory() && self.reaches_host_memory(),
            reaches_host_memory: self.reaches_host_memory(),
            red_zone: if self.has(Features::CHECKS_LABELS) {
                RED_ZONE
            } else {
                0
            },
            always_attaches: self.runtime.settings.always_attaches,
        }
    }

    /// Says where a failure happened, and which regions were in flight. The backlog is not locked.
    #[cold]
    pub(crate) fn blame(&self, error: Error) -> Error {
        let backlog = self.if_open().and_then(|open| open.backlog.as_ref());
        let regions = || backlog.map_or(Vec::new(), |backlog| backlog.lock().describe_regions());
        error.on(self).behind(regions)
    }

    /// Whether this thread is inside a construct here, as it may be when a signal handler exits.
    pub fn is_in_use_by_this_thread(&self) -> bool {
        let mut slots = self.if_open().into_iter().flat_map(|open| open.lanes.all());
        slots.any(|slot| slot.is_this_threads() && slot.lane.try_lock().is_none())
    }

    pub fn mappings(&self) -> Vec<Mapping> {
        self.if_open()
            .map_or(Vec::new(), |open| open.table.lock().mappings())
    }

    pub(crate) fn freeze(&'static self) -> impl Sized + 'static {
        self.if_open().map(|open| {
            (
                open.modules.lock(),
                open.backlog.as_ref().map(SpinLock::lock),
                open.allocations.lock(),
                open.locked.lock(),
                open.table.lock(),
                open.pool.freeze(),
            )
        })
    }
}

impl Deref for Device {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.identity
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity.fmt(f)
    }
}

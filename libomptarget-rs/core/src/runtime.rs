//! The registered modules and the numbered devices.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use omptarget_image::Family;
use omptarget_plugin_api::{self as plugin, Features, client::Plugin};

use crate::device::Device;
use crate::error::Result;
use crate::identity::MAX_DEVICES;
use crate::module::Module;
use crate::settings::Settings;
use crate::source;
use crate::sync::{SpinLock, Turnstile};

type OpenPlugin = dyn Fn(Family) -> plugin::Result<Plugin> + Send + Sync;

pub struct Runtime {
    pub(crate) settings: Settings,
    pub(crate) modules: SpinLock<Vec<Arc<Module>>>,
    /// Rises whenever `modules` changes. Whatever is derived from them remembers its value.
    generation: AtomicU64,

    pub(crate) open_plugin: Box<OpenPlugin>,
    /// By family.
    pub(crate) plugins: [OnceLock<plugin::Result<Plugin>>; 3],
    pub(crate) discovery: Turnstile,
    pub(crate) discovered_generation: AtomicU64,
    /// Only ever appended to, with `modules` locked.
    pub(crate) devices: [OnceLock<&'static Device>; MAX_DEVICES],
    pub(crate) device_count: AtomicUsize,
}

impl Runtime {
    /// Starts nothing: plugins are opened when an image needs them.
    pub fn new(
        open_plugin: impl Fn(Family) -> plugin::Result<Plugin> + Send + Sync + 'static,
    ) -> &'static Self {
        Self::with_settings(Settings::from_environment(), Box::new(open_plugin))
    }

    pub(crate) fn with_settings(settings: Settings, open_plugin: Box<OpenPlugin>) -> &'static Self {
        Box::leak(Box::new(Self {
            settings,
            modules: SpinLock::default(),
            generation: AtomicU64::new(1),
            open_plugin,
            plugins: Default::default(),
            discovery: Turnstile::default(),
            discovered_generation: AtomicU64::new(1),
            devices: [const { OnceLock::new() }; MAX_DEVICES],
            device_count: AtomicUsize::new(0),
        }))
    }

    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// Makes every lane look at the modules and the listeners again.
    pub fn invalidate_caches(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }

    pub fn register(&self, module: Module) {
        let mut modules = self.modules.lock();
        modules.push(Arc::new(module));
        self.invalidate_caches();
    }

    /// Whether a module for which `is_wanted(id)` holds was compiled by clang 23 or later.
    pub fn is_from_clang_23(&self, is_wanted: impl Fn(usize) -> bool) -> bool {
        let ids: Vec<_> = self.modules.lock().iter().map(|module| module.id).collect();
        // The caller may ask the dynamic loader, so no lock is held meanwhile.
        let wanted = ids.into_iter().find(|&id| is_wanted(id));
        self.modules
            .lock()
            .iter()
            .any(|module| Some(module.id) == wanted && module.is_from_clang_23())
    }

    /// How many devices the registered modules can use. It never falls.
    #[inline]
    pub fn device_count(&'static self) -> usize {
        if self.discovered_generation.load(Ordering::Acquire) != self.generation() {
            self.discover();
        }
        self.device_count.load(Ordering::Acquire)
    }

    /// A device below [`device_count`](Self::device_count).
    #[inline]
    pub fn device(&self, number: usize) -> Option<&'static Device> {
        self.devices.get(number)?.get().copied()
    }

    /// The devices found so far.
    pub fn numbered_devices(&self) -> impl Iterator<Item = &'static Device> {
        self.devices
            .iter()
            .map_while(|device| device.get().copied())
    }

    /// Runs the destructors of GPU images, while their driver is still there.
    pub fn run_destructors(&self) -> Result<()> {
        self.numbered_devices()
            .try_for_each(Device::run_destructors)
    }

    /// Keeps other threads out of all shared state until the result is dropped, so that a
    /// forked child inherits none of it half changed.
    pub fn freeze(&'static self) -> impl Sized + 'static {
        let modules = self.modules.lock();
        (
            self.numbered_devices()
                .map(Device::freeze)
                .collect::<Vec<_>>(),
            source::freeze_names(),
            modules,
        )
    }

    /// The open GPU whose memory `address` is, as far as the runtime has allocated it.
    pub(crate) fn gpu_holding(&self, address: usize) -> Option<&'static Device> {
        self.numbered_devices().find(|device| {
            !device.has(Features::SYNCHRONOUS)
                && !device.has(Features::PREFERS_ZERO_COPY)
                && device
                    .if_open()
                    .is_some_and(|open| open.pool.heap.lock().holds(address))
        })
    }
}

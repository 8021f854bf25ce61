//! Loads each registered module on a device, before that device's next construct.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_image::{Format, Image, Target};
use omptarget_plugin_api::client::Stream;
use omptarget_plugin_api::{
    self as plugin, Controls, DeviceAddress, Direction, Features, Global, MemoryKind, Transfer,
};

use crate::device::{Device, Open};
use crate::error::{Cause, Error, Result};
use crate::loaded::{LoadedImage, LoadedModule, read_words};
use crate::mapping::{self, Mapping};
use crate::module::{Module, Symbol, SymbolKind};
use crate::source::Name;
use crate::{events, exit, instrumented};

impl Device {
    #[cold]
    pub(crate) fn load_new_modules(&self, open: &Open) -> Result<()> {
        // An image's constructor may call a routine, which has to do without that image.
        let Some(_turn) = self.set_up.enter() else {
            return Ok(());
        };
        loop {
            let registry = self.runtime.modules.lock();
            let Some(module) = registry
                .iter()
                .find(|module| !is_loaded(open, module))
                .cloned()
            else {
                open.loaded_generation
                    .store(self.runtime.generation(), Ordering::Release);
                return Ok(());
            };
            // Copied, since the library may be unloaded while the driver is still reading.
            let image = (module.best_image(self.info().architecture.as_str()))
                .map(|(target, bytes)| (target.clone(), bytes.to_vec()))
                .ok_or_else(|| module.describe_images());
            let host_values = HostValues::read(&module);
            drop(registry);
            exit::watch();

            let mut globals = Vec::new();
            let image = match image {
                Ok((target, bytes)) => {
                    Ok(self.load(open, &module, &target, &bytes, &host_values, &mut globals)?)
                }
                Err(description) => Err(description),
            };
            self.publish(open, module, image, &globals)?;
        }
    }

    /// Makes the module's kernels and variables known, unless it has gone or someone was quicker.
    fn publish(
        &self,
        open: &Open,
        module: Arc<Module>,
        image: Result<LoadedImage, String>,
        globals: &[Mapping],
    ) -> Result<()> {
        let symbols = module.symbols.iter().enumerate();
        let kernels = symbols.filter(|(_, symbol)| symbol.kind == SymbolKind::Kernel);
        let loaded = LoadedModule {
            kernels: kernels
                .map(|(place, symbol)| (symbol.host, place))
                .collect(),
            module,
            image,
            globals: globals
                .iter()
                .map(|global| (global.host, global.device))
                .collect(),
            is_destroyed: AtomicBool::new(false),
        };
        let registry = self.runtime.modules.lock();
        let is_registered = registry
            .iter()
            .any(|module| Arc::ptr_eq(module, &loaded.module));
        if !is_registered || is_loaded(open, &loaded.module) {
            drop(registry);
            return loaded.run_destructors();
        }
        let mut table = open.table.lock();
        globals
            .iter()
            .for_each(|global| mapping::add_global(&mut table, global));
        drop(table);
        open.modules.lock().push(Arc::new(loaded));
        Ok(())
    }

    fn load(
        &self,
        open: &Open,
        module: &Module,
        target: &Target,
        bytes: &[u8],
        host_values: &HostValues,
        globals: &mut Vec<Mapping>,
    ) -> Result<LoadedImage> {
        if module.requires_shared_memory && self.has(Features::OFFERS_HOST_MEMORY) {
            (open.handle).label(
                plugin::Label::HostMemory,
                plugin::DeviceAddress(0),
                usize::MAX,
                "",
            );
        } else if module.requires_shared_memory && !self.has(Features::REACHES_HOST_MEMORY) {
            return Err(Error::refused(
                "the program requires unified_shared_memory, but this device cannot reach ordinary host memory (an AMD GPU needs HSA_XNACK=1, and an NVIDIA GPU HMM or ATS)",
            ));
        }
        let mut load = || {
            let parse = |bytes| {
                Image::parse(bytes).map_err(|cause| plugin::Error::other(cause.to_string()))
            };
            let compiled;
            let mut image = parse(bytes)?;
            if image.format() == Format::Bitcode {
                compiled = omptarget_jit::compile(bytes, self.info().architecture.as_str())?;
                image = parse(&compiled)?;
            }
            // SAFETY: the program linked this image, so it is trusted.
            let handle = unsafe { open.handle.load(image.bytes()) }?;
            let kernels = (self.could_run_ahead().then(|| image.kernels()).transpose())
                .map_err(|cause| plugin::Error::other(cause.to_string()))?;
            let printing = kernels
                .into_iter()
                .flatten()
                .filter(|kernel| kernel.may_print);
            let image = LoadedImage {
                printing_kernels: printing.map(|kernel| kernel.name.into()).collect(),
                handle,
                device: open.handle,
                indirect_calls: None,
                counters: instrumented::find_counters(&image),
            };
            let mut setup = Setup {
                image,
                stream: open.handle.create_stream()?,
                indirect_calls: Vec::new(),
            };
            for symbol in module
                .symbols
                .iter()
                .filter(|symbol| symbol.kind != SymbolKind::Kernel)
            {
                globals.extend(setup.bind(symbol, host_values)?);
            }
            if !self.has(Features::SYNCHRONOUS) {
                setup.write_environment(self, open)?;
            }
            // SAFETY: as above.
            unsafe { setup.image.handle.run_constructors() }?;
            Ok(setup.image)
        };
        let image = load().map_err(|error| Cause::Load(target.to_string(), error))?;
        events::listeners().for_each(|listener| listener.loaded(self, module.id, bytes));
        if self.runtime.settings.lists_symbols_of == Some(self.number()) {
            for Symbol {
                kind, host, name, ..
            } in &module.symbols
            {
                eprintln!("omptarget {self}: {kind:?} {name}, host address {host:#x}");
            }
        }
        Ok(image)
    }

    /// Loads an image that belongs to no registered module, and runs its constructors.
    ///
    /// # Safety
    /// The image is trusted code, and suits the device.
    #[cold]
    pub unsafe fn load_image(&self, bytes: &[u8]) -> Result<LoadedImage> {
        let image = Image::parse(bytes).map_err(|error| Error::refused(error.to_string()))?;
        let module = Module::new(0, Vec::new(), Vec::new(), false);
        let values = HostValues::read(&module);
        self.open()
            .and_then(|open| {
                self.load(
                    open,
                    &module,
                    image.target(),
                    bytes,
                    &values,
                    &mut Vec::new(),
                )
            })
            .map_err(|error| error.on(self))
    }

    pub(crate) fn run_destructors(&self) -> Result<()> {
        let modules = self
            .if_open()
            .map_or(Vec::new(), |open| open.modules.lock().clone());
        let result = modules
            .iter()
            .rev()
            .try_for_each(|module| module.run_destructors());
        result.map_err(|error| error.on(self))
    }
}

fn is_loaded(open: &Open, module: &Arc<Module>) -> bool {
    open.modules
        .lock()
        .iter()
        .any(|loaded| Arc::ptr_eq(&loaded.module, module))
}

/// The words of the module's own memory that loading needs, by their address.
struct HostValues(HashMap<usize, u64>);

impl HostValues {
    /// The registry is locked, so the module is in memory.
    fn read(module: &Module) -> Self {
        let is_wanted = |symbol: &&Symbol| {
            symbol.kind == SymbolKind::Reference && module.requires_shared_memory
        };
        // SAFETY: a reference is a pointer variable of the module's.
        let read = |symbol: &Symbol| (symbol.host, unsafe { (symbol.host as *const u64).read() });
        Self(module.symbols.iter().filter(is_wanted).map(read).collect())
    }
}

/// An image between loading and its constructors.
struct Setup {
    image: LoadedImage,
    stream: Stream,
    /// Host and device addresses of functions and of vtable slots.
    indirect_calls: Vec<[u64; 2]>,
}

impl Setup {
    /// Finds the symbol on the device, and returns the mapping that it stands for.
    fn bind(
        &mut self,
        symbol: &Symbol,
        host_values: &HostValues,
    ) -> plugin::Result<Option<Mapping>> {
        let Symbol {
            kind, host, name, ..
        } = symbol;
        let missing =
            || plugin::Error::other(format!("it lacks the declare target symbol '{name}'"));
        let global = self.image.handle.global(name)?.ok_or_else(missing)?;
        let (device, bytes) = match kind {
            SymbolKind::IndirectFunction | SymbolKind::VirtualTable => {
                let [address] = read_words(&self.stream, global)?;
                let slots = if *kind == SymbolKind::VirtualTable {
                    symbol.bytes / 8
                } else {
                    1
                };
                self.indirect_calls.extend(
                    (0..slots as u64).map(|slot| [*host as u64 + 8 * slot, address + 8 * slot]),
                );
                // One byte is enough to translate a function pointer, and overlaps no neighbour.
                (
                    DeviceAddress(address as usize),
                    usize::from(*kind == SymbolKind::IndirectFunction),
                )
            }
            _ if global.bytes < symbol.bytes => {
                let (on_host, on_device) = (symbol.bytes, global.bytes);
                return Err(plugin::Error::other(format!(
                    "'{name}' has {on_host} bytes on the host, but {on_device} in the image"
                )));
            }
            _ => (global.address, symbol.bytes),
        };
        if let Some(value) = host_values.0.get(host) {
            write(&self.stream, global, &[*value])?;
        }
        let name = Name::of_symbol(name);
        Ok((bytes > 0).then_some(Mapping {
            host: *host,
            device,
            bytes,
            name,
            dynamic_count: None,
            hold_count: 0,
        }))
    }

    /// Tells the device runtime about the device and about us.
    fn write_environment(&mut self, device: &Device, open: &Open) -> plugin::Result<()> {
        if let Some(limits) = self.image.handle.global("__omptarget_rs_team_limits")? {
            let Controls {
                teams,
                teams_thread_limit,
                ..
            } = open.controls;
            write(
                &self.stream,
                limits,
                &[teams, teams_thread_limit].map(|limit| limit.unwrap_or(0)),
            )?;
        }
        if let Some(promise) = self.image.handle.global("__omptarget_rs_record_per_team")? {
            write(&self.stream, promise, &[1u32])?;
        }
        let Some(environment) = self.image.handle.global("__omp_rtl_device_environment")? else {
            return Ok(());
        };
        let (info, settings) = (device.info(), &device.runtime.settings);
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let words = [
            pair(
                settings.device_debug,
                device.runtime.numbered_devices().count() as u32,
            ),
            pair(device.number() as u32, settings.shared_bytes),
            info.clock_hz,
            self.upload_indirect_calls()?.0 as u64,
            self.indirect_calls.len() as u64,
            u64::from(info.compute_units * (info.threads_per_compute_unit / info.warp_size)),
        ];
        write(&self.stream, environment, &words)
    }

    fn upload_indirect_calls(&mut self) -> plugin::Result<DeviceAddress> {
        if self.indirect_calls.is_empty() {
            return Ok(DeviceAddress(0));
        }
        self.indirect_calls.sort_unstable();
        let bytes = size_of_val(self.indirect_calls.as_slice());
        let address = self.image.device.allocate(MemoryKind::Device, bytes)?;
        let table = *self.image.indirect_calls.insert(Global { address, bytes });
        write(&self.stream, table, &self.indirect_calls)?;
        Ok(address)
    }
}

/// Writes as much of `values` as fits.
fn write<T: Copy>(stream: &Stream, to: Global, values: &[T]) -> plugin::Result<()> {
    let transfer = Transfer {
        direction: Direction::ToDevice,
        destination: to.address.0,
        source: values.as_ptr() as usize,
        bytes: size_of_val(values).min(to.bytes),
    };
    // SAFETY: both sides are valid, and `values` outlives the wait.
    unsafe { stream.copy(&transfer) }?;
    stream.wait()
}

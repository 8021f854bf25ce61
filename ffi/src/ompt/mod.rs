//! OMPT, the interface for tools (OpenMP 5.2, chapter 19): the connection, and devices' lives.
//!
//! libomp finds and starts the tool. If there is none, nothing here runs again.

mod abi;
mod callbacks;
mod tracing;

use std::ffi::{CString, c_int};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use omptarget_core::internal::{Device, Event, Family, Listener, Needs, Origin, subscribe};

use crate::libomp::libomp;
use crate::process::runtime;
use abi::{Callbacks, Connection, Data, Lookup};
use tracing::Tracer;

/// `ompt_addr_none`.
const NO_ADDRESS: usize = !0;

static TOOL: OnceLock<Tool> = OnceLock::new();
static REGISTERED_MODULES: AtomicUsize = AtomicUsize::new(0);

struct Tool {
    callbacks: Callbacks,
    /// By device number, once the tool has been told of the device.
    tracers: [OnceLock<Tracer>; 256],
    /// The device and id of each module that the tool has seen loaded.
    modules: Mutex<Vec<(c_int, u64)>>,
    is_finished: AtomicBool,
}

/// Connects to libomp, and tells a tool of the devices that the new module brings.
pub fn module_registered() {
    static IS_CONNECTED: AtomicBool = AtomicBool::new(false);
    REGISTERED_MODULES.fetch_add(1, Ordering::Relaxed);
    // No lock is held, since libomp and the tool call back into us.
    if let Some(connect) = libomp().and_then(|libomp| libomp.connect_tool)
        && !IS_CONNECTED.swap(true, Ordering::Relaxed)
    {
        let connection = Box::new(Connection {
            initialize,
            finalize,
            data: 0,
        });
        // SAFETY: libomp keeps the pointer, which stays valid.
        unsafe { connect(Box::into_raw(connection).cast()) };
    }
    if let Some(tool) = TOOL.get() {
        for device in (0..).map_while(crate::devices::by_number) {
            tool.tracer(device);
        }
    }
}

/// At exit, the last module's going is the last moment at which the tool is certainly alive.
pub fn module_unregistered(is_exiting: bool) {
    if REGISTERED_MODULES.fetch_sub(1, Ordering::Relaxed) == 1 && is_exiting {
        finalize(ptr::null_mut());
    }
}

unsafe extern "C" fn initialize(lookup: Lookup, _host_device: c_int, _: Data) -> c_int {
    let tool = TOOL.get_or_init(|| Tool {
        // SAFETY: libomp passes its own function.
        callbacks: unsafe { Callbacks::find(lookup) },
        tracers: [const { OnceLock::new() }; _],
        modules: Mutex::default(),
        is_finished: AtomicBool::new(false),
    });
    let Callbacks {
        data_op,
        data_op_emi,
        ..
    } = tool.callbacks;
    let brackets_copies = data_op.is_some() || data_op_emi.is_some();
    subscribe(
        tool,
        if brackets_copies {
            Needs::QUEUING | Needs::SEPARATE_COPIES
        } else {
            Needs::QUEUING
        },
    );
    runtime().invalidate_caches();
    1
}

extern "C" fn finalize(_: Data) {
    let Some(tool) = TOOL
        .get()
        .filter(|tool| !tool.is_finished.swap(true, Ordering::Relaxed))
    else {
        return;
    };
    tool.unload(|_| true);
    for tracer in tool.tracers.iter().filter_map(OnceLock::get) {
        // The tool goes first, as it may want to flush and stop the trace itself.
        if let Some(callback) = tool.callbacks.device_finalize {
            callback(tracer.device.number());
        }
        tracer.stop();
    }
}

impl Tool {
    /// Tells the tool of the device, the first time.
    fn tracer(&'static self, device: &'static Device) -> &'static Tracer {
        let mut is_new = false;
        let tracer = self.tracers[device.number() as usize].get_or_init(|| {
            is_new = true;
            Tracer::new(device)
        });
        if let Some(callback) = self.callbacks.device_initialize.filter(|_| is_new) {
            let kind = match device.family() {
                // Upstream's name for its host devices.
                Family::Host => "generic-64bit",
                _ => device.info().architecture.as_str(),
            };
            // Tools keep the string.
            let kind = CString::new(kind).unwrap_or_default().into_raw();
            callback(device.number(), kind, tracer, tracing::lookup, ptr::null());
        }
        tracer
    }

    fn modules(&self) -> MutexGuard<'_, Vec<(c_int, u64)>> {
        self.modules.lock().expect("no holder panics")
    }

    fn unload(&self, is_going: impl Fn((c_int, u64)) -> bool) {
        let gone: Vec<_> = self
            .modules()
            .extract_if(.., |module| is_going(*module))
            .collect();
        if let Some(callback) = self.callbacks.device_unload {
            gone.into_iter()
                .for_each(|(device, id)| callback(device, id));
        }
    }
}

impl Listener for Tool {
    fn hear(&self, origin: Origin<'_>, event: &Event<'_>) {
        if let Some(tool) = TOOL
            .get()
            .filter(|_| !self.is_finished.load(Ordering::Relaxed))
        {
            callbacks::deliver(&self.callbacks, tool.tracer(origin.device), origin, event);
        }
    }

    fn loaded(&self, device: &Device, module: usize, image: &[u8]) {
        if self.is_finished.load(Ordering::Relaxed) {
            return;
        }
        let (number, id) = (device.number(), module as u64);
        self.modules().push((number, id));
        if let Some(callback) = self.callbacks.device_load {
            callback(
                number,
                ptr::null(),
                -1,
                NO_ADDRESS,
                image.len(),
                image.as_ptr(),
                NO_ADDRESS,
                id,
            );
        }
    }

    fn unloaded(&self, device: &Device, module: usize) {
        self.unload(|known| known == (device.number(), module as u64));
    }
}

//! OMPT, the interface for tools (OpenMP 5.2, chapter 19): the connection, and devices' lives.
//!
//! libomp finds and starts the tool. If there is none, nothing here runs again. It also answers the
//! tool's registrations, with `ompt_set_never` for `target_map` and `device_unload`, so we must not
//! call those.

mod abi;
mod callbacks;
mod tracing;

use std::ffi::{CString, c_int};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use omptarget_core::internal::{
    Event, Family, Identity, Listener, Needs, Origin, is_exiting, subscribe,
};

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
        static mut CONNECTION: Connection = Connection {
            initialize,
            finalize,
            data: 0,
        };
        // SAFETY: from here on only libomp uses it.
        unsafe { connect((&raw mut CONNECTION).cast()) };
    }
    if let Some(tool) = TOOL.get() {
        for device in (0..).map_while(crate::devices::by_number) {
            tool.tracer(device);
        }
    }
}

pub fn module_unregistered() {
    REGISTERED_MODULES.fetch_sub(1, Ordering::Relaxed);
    if is_exiting() {
        finalize_if_unused();
    }
}

/// At exit, the last module's going is the last moment at which the tool is certainly alive.
pub fn finalize_if_unused() {
    if REGISTERED_MODULES.load(Ordering::Relaxed) == 0 {
        finalize(ptr::null_mut());
    }
}

unsafe extern "C" fn initialize(lookup: Lookup, _host_device: c_int, _: Data) -> c_int {
    let tool = TOOL.get_or_init(|| Tool {
        // SAFETY: libomp passes its own function.
        callbacks: unsafe { Callbacks::find(lookup) },
        tracers: [const { OnceLock::new() }; _],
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
    fn tracer(&'static self, device: &'static Identity) -> &'static Tracer {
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
}

impl Listener for Tool {
    fn hear(&self, origin: Origin<'_>, event: &Event<'_>) {
        if let Some(tool) = TOOL
            .get()
            .filter(|_| !self.is_finished.load(Ordering::Relaxed))
        {
            callbacks::deliver(&self.callbacks, tool.tracer(origin.device()), origin, event);
        }
    }

    fn loaded(&self, device: &Identity, module: usize, image: &[u8]) {
        if self.is_finished.load(Ordering::Relaxed) {
            return;
        }
        let (number, id) = (device.number(), module as u64);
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
}

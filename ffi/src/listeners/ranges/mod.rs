//! Names each construct on the timeline of NVIDIA's or AMD's profiler, when one is attached.

mod nvtx;
mod roctx;

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_core::internal::{
    ConstructKind, Event, Listener, Needs, Origin, SpinLock, subscribe,
};

/// Ranges that start and end by number, since `nowait` work may end on another thread.
struct Profiler {
    start: unsafe extern "C" fn(*const c_char) -> u64,
    end: unsafe extern "C" fn(u64),
}

struct Ranges {
    profilers: Vec<Profiler>,
    /// By the address of the construct's notes, a number for each profiler.
    open: SpinLock<BTreeMap<usize, Vec<u64>>>,
}

/// Looks, once, for a profiler. Without one this costs four reads of the environment.
pub fn attach() {
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    if HAS_LOOKED.swap(true, Ordering::Relaxed) {
        return;
    }
    let profilers: Vec<_> = nvtx::find().into_iter().chain(roctx::find()).collect();
    if !profilers.is_empty() {
        let open = SpinLock::new(BTreeMap::new());
        let ranges = Box::leak(Box::new(Ranges { profilers, open }));
        subscribe(ranges, Needs::EVENTS);
    }
}

fn name(origin: Origin<'_>, kind: ConstructKind) -> String {
    let location = origin.location();
    match (location.function(), location.position()) {
        (Some(function), Some(at)) => format!("{kind} in {function} ({}:{})", at.file, at.line),
        _ if kind == ConstructKind::Target => format!("{kind} {}", origin.kernel().1),
        _ => kind.to_string(),
    }
}

impl Listener for Ranges {
    fn hear(&self, origin: Origin<'_>, event: &Event<'_>) {
        let construct = std::ptr::from_ref(origin.notes()).addr();
        match event {
            Event::Began(kind) => {
                let name = CString::new(name(origin, *kind)).unwrap_or_default();
                // SAFETY: both vendors' functions copy the string.
                let start = |profiler: &Profiler| unsafe { (profiler.start)(name.as_ptr()) };
                let numbers = self.profilers.iter().map(start).collect();
                self.open.lock().insert(construct, numbers);
            }
            Event::Ended(_) => {
                let numbers = self.open.lock().remove(&construct).unwrap_or_default();
                for (profiler, number) in self.profilers.iter().zip(numbers) {
                    // SAFETY: this profiler gave us the number.
                    unsafe { (profiler.end)(number) };
                }
            }
            _ => {}
        }
    }
}

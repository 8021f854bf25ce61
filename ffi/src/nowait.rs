//! libomp's protocol for target tasks.
//!
//! A `nowait` construct is called from a task. If we leave a handle in that task, libomp keeps it
//! alive and asks us again and again, from any thread, until we clear the handle.

use std::cell::Cell;
use std::ffi::c_void;
use std::num::NonZeroU64;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_core::internal::{Deferred, Device, Timing};
use omptarget_plugin_api::Features;

use crate::abi::Ident;
use crate::helper_threads;
use crate::libomp::libomp;
use crate::process::runtime;
use crate::report::fail;

/// libomp looks for our query function once, when it starts, and aborts on a handle without it.
static LIBOMP_CAN_QUERY: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    /// While constructors run, a library's symbols are global only if it came with the program.
    extern "C" fn note_whether_loaded_at_start() {
        // SAFETY: a null name opens the program itself, and the symbol is only compared.
        let is_global = unsafe {
            let program = libc::dlopen(std::ptr::null(), libc::RTLD_LAZY);
            let query = libc::dlsym(program, c"__tgt_target_nowait_query".as_ptr());
            // The program's own `dlerror` is not to see our failure.
            libc::dlerror();
            !query.is_null()
        };
        LIBOMP_CAN_QUERY.store(is_global, Ordering::Relaxed);
    }
    note_whether_loaded_at_start
};

/// The current task's place for a handle, if the construct may be deferred.
#[derive(Clone, Copy)]
pub struct TaskSlot(Option<NonNull<u64>>);

impl TaskSlot {
    #[inline]
    pub fn new(is_nowait: bool, device: &Device) -> Self {
        Self(if is_nowait {
            Self::of_current_task(device)
        } else {
            None
        })
    }

    fn of_current_task(device: &Device) -> Option<NonNull<u64>> {
        helper_threads::note_use();
        crate::listeners::check::note_nowait();
        if device.has(Features::SYNCHRONOUS) || !LIBOMP_CAN_QUERY.load(Ordering::Relaxed) {
            return None;
        }
        let libomp = libomp()?;
        let thread = (libomp.thread_number)(Ident::UNKNOWN);
        let slot = NonNull::new((libomp.async_handle)(thread))
            .filter(|_| (libomp.has_task_team)(thread))?;
        // SAFETY: the slot belongs to the task that this thread is running.
        (unsafe { slot.read() } == 0).then_some(slot)
    }

    #[inline]
    pub fn timing(self) -> Timing {
        if self.0.is_some() {
            Timing::Deferrable
        } else {
            Timing::Blocking
        }
    }

    #[inline]
    pub fn keep(self, deferred: Option<Deferred>) {
        if let (Some(slot), Some(deferred)) = (self.0, deferred) {
            // SAFETY: the slot belongs to the task that this thread is running.
            unsafe { slot.write(deferred.0.get()) };
        }
    }
}

#[export]
extern "C" fn __tgt_target_nowait_query(slot: Option<&mut Option<NonZeroU64>>) {
    let Some(slot) = slot else {
        return;
    };
    match slot.map_or(Ok(true), |handle| Deferred(handle).poll(runtime())) {
        Ok(true) => *slot = None,
        Ok(false) => yield_now_and_then(),
        Err(error) => fail(error),
    }
}

/// libomp asks again at once, and its helper threads may outnumber the cores. But on a busy machine
/// each yield gives away a whole time slice, which is far longer than a short kernel takes.
fn yield_now_and_then() {
    const POLLS_PER_YIELD: u32 = 32;
    thread_local! {
        static POLLS: Cell<u32> = const { Cell::new(0) };
    }
    POLLS.set((POLLS.get() + 1) % POLLS_PER_YIELD);
    if POLLS.get() == 0 {
        std::thread::yield_now();
    }
}

/// libomp 23 calls this from its wait loops, for the interop objects of `dispatch` constructs.
/// Ours are synchronised when they are released, so none is ever outstanding.
#[export]
extern "C" fn __tgt_target_sync(
    _ident: Option<&Ident>,
    _thread: i32,
    _task: *mut c_void,
    _event: *mut c_void,
) {
}

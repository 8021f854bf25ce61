//! Threads that libomp regards as initial threads.
//!
//! A target region starts outside any team (OpenMP 5.2, 13.8). libomp ties the team to the thread,
//! so a region met inside a host parallel region or a deferred task has to run on another one.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::{mem, process, ptr};

use omptarget_plugin_api::{Error, Result, Thread};

/// What a main thread usually has.
const MIN_STACK_BYTES: usize = 8 << 20;

type Job = &'static (dyn Fn() + Sync);

/// Idle workers. There is no lock, which a `fork` could leave held.
static IDLE: [AtomicPtr<Worker>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];

#[derive(Clone, Copy, Default)]
enum Order {
    #[default]
    Wait,
    Run(Job),
    Quit,
}

/// A channel would need the loader's lock, as [`Thread`] explains.
#[derive(Default)]
struct Mailbox {
    order: Mutex<Order>,
    changed: Condvar,
}

impl Mailbox {
    fn put(&self, order: Order) {
        *self.order.lock().expect("no holder panics") = order;
        self.changed.notify_all();
    }

    fn wait_while(&self, condition: fn(&mut Order) -> bool) -> Order {
        let order = self.order.lock().expect("no holder panics");
        *(self.changed.wait_while(order, condition)).expect("no holder panics")
    }

    fn serve(&self) {
        while let Order::Run(job) = self.wait_while(|order| matches!(order, Order::Wait)) {
            job();
            self.put(Order::Wait);
        }
    }
}

struct Worker {
    process: u32,
    mailbox: Arc<Mailbox>,
    _thread: Thread<()>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.mailbox.put(Order::Quit);
    }
}

/// Runs `job` on an initial thread and waits for it.
pub fn run(stack_bytes: usize, job: &(dyn Fn() + Sync)) -> Result<()> {
    let worker = take_idle().map_or_else(|| spawn(stack_bytes), Ok)?;
    // SAFETY: the worker is done with the job before the wait ends.
    let job = unsafe { mem::transmute::<&(dyn Fn() + Sync), Job>(job) };
    worker.mailbox.put(Order::Run(job));
    (worker.mailbox).wait_while(|order| matches!(order, Order::Run(_)));
    keep_idle(worker);
    Ok(())
}

fn spawn(stack_bytes: usize) -> Result<Box<Worker>> {
    let mailbox = Arc::<Mailbox>::default();
    let served = mailbox.clone();
    let thread = Thread::spawn(stack_bytes.max(MIN_STACK_BYTES), move || served.serve())
        .map_err(|cause| Error::other(format!("cannot start a thread for the region: {cause}")))?;
    Ok(Box::new(Worker {
        process: process::id(),
        mailbox,
        _thread: thread,
    }))
}

fn take_idle() -> Option<Box<Worker>> {
    let process = process::id();
    IDLE.iter()
        .filter(|slot| !slot.load(Ordering::Relaxed).is_null())
        .map(|slot| slot.swap(ptr::null_mut(), Ordering::Acquire))
        // SAFETY: slots hold leaked boxes, and the swap made this one ours. A forked child lacks
        // its parent's threads, so it leaves their workers leaked.
        .find(|&worker| unsafe { worker.as_ref() }.is_some_and(|w| w.process == process))
        // SAFETY: as above.
        .map(|worker| unsafe { Box::from_raw(worker) })
}

fn keep_idle(worker: Box<Worker>) {
    let worker = Box::into_raw(worker);
    let store = |slot: &AtomicPtr<Worker>| {
        slot.compare_exchange(
            ptr::null_mut(),
            worker,
            Ordering::Release,
            Ordering::Relaxed,
        )
        .is_ok()
    };
    if !IDLE.iter().any(store) {
        // SAFETY: no slot took it, so it is still ours. Dropping it ends its thread.
        drop(unsafe { Box::from_raw(worker) });
    }
}

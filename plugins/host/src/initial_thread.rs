//! Threads that libomp regards as initial threads.
//!
//! A target region starts outside any team (OpenMP 5.2, 13.8). libomp ties the team to the thread,
//! so a region met inside a host team or a deferred task has to run on another one.

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, Once};
use std::time::{Duration, Instant};
use std::{hint, mem, ptr};

use omptarget_plugin_api::{Error, Result, Thread};

use crate::libomp::Libomp;

/// What a main thread usually has.
const MIN_STACK_BYTES: usize = 8 << 20;
/// About as long as both threads take to sleep and be woken.
const SPINNING: Duration = Duration::from_micros(20);

type Job = &'static (dyn Fn() + Sync);

/// Idle workers. There is no lock, which a `fork` could leave held.
static IDLE: [AtomicPtr<Worker>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];

/// A channel would need the loader's lock, as [`Thread`] explains.
#[derive(Default)]
struct Mailbox {
    /// `None` tells the worker to quit.
    job: Mutex<Option<Job>>,
    is_workers_turn: AtomicBool,
    /// Where the caller and the worker last ran.
    processors: [AtomicI32; 2],
    sleepers: AtomicU32,
    changed: Condvar,
}

impl Mailbox {
    fn pass_turn(&self, to_worker: bool) {
        self.is_workers_turn.store(to_worker, Ordering::SeqCst);
        if self.sleepers.load(Ordering::SeqCst) > 0 {
            drop(self.job.lock());
            self.changed.notify_all();
        }
    }

    fn await_turn(&self, is_worker: bool) {
        let is_others = || self.is_workers_turn.load(Ordering::SeqCst) != is_worker;
        // SAFETY: it has no requirements.
        let (start, here) = (Instant::now(), unsafe { libc::sched_getcpu() });
        self.processors[usize::from(is_worker)].store(here, Ordering::Relaxed);
        // On one processor, spinning would only keep the other thread from running.
        let is_apart = || self.processors[usize::from(!is_worker)].load(Ordering::Relaxed) != here;
        while is_others() && is_apart() && start.elapsed() < SPINNING {
            hint::spin_loop();
        }
        if is_others() {
            self.sleepers.fetch_add(1, Ordering::SeqCst);
            drop(
                self.changed
                    .wait_while(self.job.lock().expect("no holder panics"), |_| is_others()),
            );
            self.sleepers.fetch_sub(1, Ordering::SeqCst);
        }
    }

    fn post(&self, job: Option<Job>) {
        *self.job.lock().expect("no holder panics") = job;
        self.pass_turn(true);
    }

    fn serve(&self) {
        loop {
            self.await_turn(true);
            let Some(job) = *self.job.lock().expect("no holder panics") else {
                return;
            };
            job();
            self.pass_turn(false);
        }
    }
}

struct Worker {
    /// libomp has no way to lift one again.
    thread_limit: Option<u32>,
    mailbox: Arc<Mailbox>,
    _thread: Thread<()>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.mailbox.post(None);
    }
}

/// Runs `job` on an initial thread that has this limit, and waits for it.
pub fn run(
    libomp: &'static Libomp,
    thread_limit: Option<u32>,
    job: &(dyn Fn() + Sync),
) -> Result<()> {
    let worker = take_idle(thread_limit).map_or_else(|| spawn(libomp, thread_limit), Ok)?;
    // SAFETY: the worker is done with the job before the wait ends.
    let job = unsafe { mem::transmute::<&(dyn Fn() + Sync), Job>(job) };
    worker.mailbox.post(Some(job));
    worker.mailbox.await_turn(false);
    keep_idle(worker);
    Ok(())
}

#[cold]
fn spawn(libomp: &'static Libomp, thread_limit: Option<u32>) -> Result<Box<Worker>> {
    /// A forked child lacks its parent's threads, so it leaves their workers leaked.
    extern "C" fn forget_workers() {
        IDLE.iter()
            .for_each(|slot| slot.store(ptr::null_mut(), Ordering::Relaxed));
    }
    static WATCHES_FORK: Once = Once::new();
    // SAFETY: the handler stays loaded, as plugins are never unloaded.
    WATCHES_FORK.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(forget_workers));
    });

    let mailbox = Arc::<Mailbox>::default();
    let served = mailbox.clone();
    let serve = move || {
        if let Some(limit) = thread_limit {
            // SAFETY: neither reads its location.
            unsafe {
                (libomp.set_thread_limit)(
                    ptr::null(),
                    (libomp.global_thread)(ptr::null()),
                    limit as i32,
                )
            };
        }
        served.serve();
    };
    let thread = Thread::spawn((libomp.stack_bytes)().max(MIN_STACK_BYTES), serve)
        .map_err(|cause| Error::other(format!("cannot start a thread for the region: {cause}")))?;
    Ok(Box::new(Worker {
        thread_limit,
        mailbox,
        _thread: thread,
    }))
}

fn take_idle(thread_limit: Option<u32>) -> Option<Box<Worker>> {
    let mut unsuitable = Vec::new();
    let found = (IDLE.iter())
        .filter(|slot| !slot.load(Ordering::Relaxed).is_null())
        .map(|slot| slot.swap(ptr::null_mut(), Ordering::Acquire))
        .filter(|worker| !worker.is_null())
        // SAFETY: slots hold leaked boxes, and the swap made this one ours.
        .map(|worker| unsafe { Box::from_raw(worker) })
        .find_map(|worker| {
            if worker.thread_limit == thread_limit {
                return Some(worker);
            }
            unsuitable.push(worker);
            None
        });
    unsuitable.into_iter().for_each(keep_idle);
    found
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

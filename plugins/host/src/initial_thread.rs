//! Threads that libomp regards as initial threads.
//!
//! A target region starts outside any team (OpenMP 5.2, 13.8). libomp ties the team to the thread,
//! so a region met inside a host parallel region or a deferred task has to run on another one.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{mem, process, ptr, thread};

use omptarget_plugin_api::{Error, Result};

/// What a main thread usually has.
const MIN_STACK_BYTES: usize = 8 << 20;

type Job = &'static (dyn Fn() + Sync);

/// Idle workers. There is no lock, which a `fork` could leave held.
static IDLE: [AtomicPtr<Worker>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];

struct Worker {
    process: u32,
    jobs: SyncSender<Job>,
    finished: Receiver<()>,
}

/// Runs `job` on an initial thread and waits for it.
pub fn run(stack_bytes: usize, job: &(dyn Fn() + Sync)) -> Result<()> {
    let worker = take_idle().map_or_else(|| spawn(stack_bytes), Ok)?;
    // SAFETY: the worker is done with the job before `recv` returns.
    let job = unsafe { mem::transmute::<&(dyn Fn() + Sync), Job>(job) };
    worker.jobs.send(job).expect("the worker lives");
    worker.finished.recv().expect("the worker lives");
    keep_idle(worker);
    Ok(())
}

fn spawn(stack_bytes: usize) -> Result<Box<Worker>> {
    let (jobs, queue) = sync_channel::<Job>(1);
    let (report, finished) = sync_channel(1);
    thread::Builder::new()
        .name("omptarget-host".into())
        .stack_size(stack_bytes.max(MIN_STACK_BYTES))
        .spawn(move || {
            for job in queue {
                job();
                report.send(()).expect("the caller waits");
            }
        })
        .map_err(|cause| Error::other(format!("cannot start a thread for the region: {cause}")))?;
    Ok(Box::new(Worker {
        process: process::id(),
        jobs,
        finished,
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

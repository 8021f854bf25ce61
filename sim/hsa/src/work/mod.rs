//! Work that has been submitted and has not finished: packets, copies and signal handlers.

mod checking;
mod copy;
mod dispatch;
mod failure;
mod fences;
mod global;
mod packet;
mod schedule;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;

pub use copy::{Copy, Side};
pub use failure::{EventFunction, EventHandler};
pub use schedule::{Goal, advance, submitted};

use crate::runtime::Handle;
use crate::signal::Condition;
use dispatch::Dispatch;
use fences::{Caches, Scopes};

pub type Handler = unsafe extern "C" fn(value: i64, data: *mut c_void) -> bool;

#[derive(Default)]
pub struct Work {
    /// In the order of submission.
    jobs: BTreeMap<u64, Job>,
    submissions: u64,
    caches: Caches,
    /// Handlers run one at a time.
    in_handler: bool,
    /// A kernel or a queue has failed. Nothing runs after that.
    failed: bool,
}

pub struct Job {
    pub task: Task,
    /// What must still be seen before it starts.
    pub awaits: Vec<Condition>,
    pub completion: Option<Handle>,
    place: Option<Place>,
    started: Option<u64>,
}

pub enum Task {
    Dispatch(Box<Dispatch>),
    /// With `any`, one dependency is enough.
    Barrier {
        any: bool,
    },
    Copy(Copy),
    Handler(Handler, usize),
}

/// Where a packet stands in its queue.
#[derive(Clone, Copy)]
struct Place {
    queue: Handle,
    gpu: usize,
    number: u64,
    /// The barrier bit.
    after_earlier: bool,
    scopes: Scopes,
}

impl Job {
    pub fn new(task: Task, awaits: Vec<Condition>, completion: Option<Handle>) -> Self {
        Self {
            task,
            awaits,
            completion,
            place: None,
            started: None,
        }
    }

    fn is_in(&self, queue: Handle) -> bool {
        self.place.is_some_and(|place| place.queue == queue)
    }

    fn is_handler(&self) -> bool {
        matches!(self.task, Task::Handler(..))
    }
}

impl Work {
    pub fn submit(&mut self, job: Job) {
        if !self.failed {
            self.submissions += 1;
            self.jobs.insert(self.submissions, job);
        }
    }

    pub fn is_pending(&self) -> bool {
        self.jobs.values().any(|job| !job.is_handler())
    }

    /// Whether unfinished work will complete the signal.
    pub fn completes(&self, signal: Handle) -> bool {
        self.jobs.values().any(|job| job.completion == Some(signal))
    }

    /// Whether a packet or a copy has yet to see the signal.
    pub fn awaits(&self, signal: Handle) -> bool {
        let jobs = self.jobs.values().filter(|job| !job.is_handler());
        jobs.flat_map(|job| &job.awaits)
            .any(|condition| condition.signal == signal)
    }

    /// Whether a copy or a kernel's arguments lie in the range.
    pub fn uses_memory(&self, range: &Range<u64>) -> bool {
        self.jobs.values().any(|job| match &job.task {
            Task::Copy(copy) => {
                range.contains(&copy.from.address) || range.contains(&copy.to.address)
            }
            Task::Dispatch(dispatch) => range.contains(&dispatch.launch.kernarg),
            _ => false,
        })
    }

    pub fn uses_image(&self, base: u64) -> bool {
        self.jobs
            .values()
            .any(|job| matches!(&job.task, Task::Dispatch(dispatch) if dispatch.image.base == base))
    }

    /// The number of the queue's first packet that has not started. Its slot is not free yet.
    pub fn first_waiting(&self, queue: Handle) -> Option<u64> {
        let job = self
            .jobs
            .values()
            .find(|job| job.is_in(queue) && job.started.is_none())?;
        job.place.map(|place| place.number)
    }

    /// Drops a queue's packets, and says how many there were.
    pub fn abandon(&mut self, queue: Handle) -> usize {
        self.jobs.extract_if(.., |_, job| job.is_in(queue)).count()
    }

    pub fn forget_handlers(&mut self, signal: Handle) {
        self.jobs
            .retain(|_, job| !job.is_handler() || job.awaits[0].signal != signal);
    }
}

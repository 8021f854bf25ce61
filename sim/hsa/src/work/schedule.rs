//! Chooses what runs, within the freedom that HSA leaves.
//!
//! Only signals, barrier packets and the barrier bit order work. The deferred schedule runs only
//! what a wait depends on, latest first, so that any missing dependency shows.

use std::collections::{BTreeSet, HashMap, HashSet};

use omptarget_sim_core::{Schedule, report_error};
use parking_lot::MutexGuard;

use super::{Handler, Job, Task};
use crate::entry::Locked;
use crate::runtime::{Handle, Runtime};

/// The most steps that a submission runs, since a kernel may be waiting for its submitter.
const EAGER_STEPS: usize = 32;

/// While a kernel runs on and on, it may be spinning for other work, which gets one step in these.
const COURTESY_PERIOD: u64 = 32;

/// What a thread is waiting for.
#[derive(Clone, Copy)]
pub enum Goal {
    Signal(Handle),
    RoomIn(Handle),
    Anything,
}

/// Runs what the schedule runs when work is submitted or a signal changes.
pub fn submitted(runtime: &mut Locked) {
    runtime.take_packets();
    let steps = match runtime.settings.schedule {
        Schedule::Deferred => 0,
        Schedule::Eager => EAGER_STEPS,
        Schedule::Mixed => runtime.rng.below(4),
    };
    for _ in 0..steps {
        if !advance(runtime, Goal::Anything, 0) {
            break;
        }
    }
}

/// Takes one step of the work that is ready, and says whether there was any. `steps` counts the
/// earlier ones towards the same goal.
pub fn advance(runtime: &mut Locked, goal: Goal, steps: u64) -> bool {
    runtime.take_packets();
    let Some(id) = runtime.choose(goal, (steps + 1).is_multiple_of(COURTESY_PERIOD)) else {
        return false;
    };
    let job = runtime
        .objects
        .work
        .jobs
        .remove(&id)
        .expect("chosen from the jobs");
    let unfinished = match job.task {
        Task::Handler(function, data) => call_handler(runtime, &job, function, data).then_some(job),
        _ => runtime.run(job, goal),
    };
    if let Some(job) = unfinished {
        runtime.objects.work.jobs.insert(id, job);
    }
    MutexGuard::bump(runtime);
    true
}

/// Returns whether the handler stays armed.
fn call_handler(runtime: &mut Locked, job: &Job, function: Handler, data: usize) -> bool {
    let value = runtime
        .objects
        .signals
        .value(job.awaits[0].signal)
        .unwrap_or_default();
    runtime.objects.work.in_handler = true;
    // SAFETY: the application registered the function with its data.
    let armed = MutexGuard::unlocked(runtime, || unsafe { function(value, data as _) });
    runtime.objects.work.in_handler = false;
    armed
}

impl Runtime {
    fn choose(&mut self, goal: Goal, any: bool) -> Option<u64> {
        let ready = self.ready();
        if ready.len() > 1 && !any && self.settings.schedule == Schedule::Deferred {
            let needed = self.needed(goal);
            let latest = ready.iter().rfind(|id| needed.contains(id));
            // A handler may complete any signal, so with nothing known to help, the oldest runs.
            return latest.or(ready.first()).copied();
        }
        ready.get(self.rng.below(ready.len())).copied()
    }

    pub(super) fn ready(&self) -> Vec<u64> {
        let (work, signals) = (&self.objects.work, &self.objects.signals);
        // For each queue with earlier packets, whether one of them holds back all that follow.
        let mut stalled = HashMap::new();
        let is_ready = |job: &Job| {
            let mut met = job.awaits.iter().map(|condition| condition.holds(signals));
            let met = match job.task {
                Task::Barrier { any: true } => met.any(|met| met),
                Task::Handler(..) if work.in_handler => false,
                _ => met.all(|met| met),
            };
            let Some(place) = job.place else { return met };
            let earlier = stalled.get(&place.queue).copied();
            let held = earlier.is_some_and(|stalled| stalled || place.after_earlier);
            stalled.insert(
                place.queue,
                held || matches!(job.task, Task::Barrier { .. }),
            );
            met && !held
        };
        let verdicts = work.jobs.values().map(is_ready);
        work.jobs
            .keys()
            .zip(verdicts)
            .filter_map(|(&id, ready)| ready.then_some(id))
            .collect()
    }

    /// The jobs without which the goal cannot be reached, as far as that is known.
    fn needed(&self, goal: Goal) -> BTreeSet<u64> {
        let jobs = &self.objects.work.jobs;
        let (mut needed, mut signals) = (BTreeSet::new(), HashSet::new());
        match goal {
            Goal::Signal(signal) => _ = signals.insert(signal),
            Goal::RoomIn(queue) => {
                needed.extend(
                    jobs.iter()
                        .find(|(_, job)| job.is_in(queue) && job.started.is_none())
                        .map(|entry| *entry.0),
                );
            }
            Goal::Anything => {}
        }
        // For each queue with a needed packet, whether that needs all earlier ones.
        let mut queues = HashMap::new();
        for (&id, job) in jobs.iter().rev() {
            let holds_back = job.place.is_some_and(|place| {
                let stalls = place.after_earlier && job.started.is_none()
                    || matches!(job.task, Task::Barrier { .. });
                queues.get(&place.queue).is_some_and(|&all| all || stalls)
            });
            if holds_back
                || needed.contains(&id)
                || job
                    .completion
                    .is_some_and(|signal| signals.contains(&signal))
            {
                needed.insert(id);
                signals.extend(job.awaits.iter().map(|condition| condition.signal));
                if let Some(place) = job.place {
                    *queues.entry(place.queue).or_default() |= place.after_earlier;
                }
            }
        }
        needed
    }

    /// Runs a job for a while, and gives it back unless it is over.
    fn run(&mut self, mut job: Job, goal: Goal) -> Option<Job> {
        if job.started.is_none() {
            job.started = Some(self.now());
            job.awaits.clear();
            match (job.place, &job.task) {
                (Some(place), Task::Dispatch(dispatch)) => {
                    self.acquire(place.gpu, place.scopes, Some(dispatch.name()))
                }
                (Some(place), _) => self.acquire(place.gpu, place.scopes, None),
                (None, _) => {}
            }
        }
        let mut succeeded = true;
        match (&mut job.task, job.place) {
            (Task::Dispatch(dispatch), Some(place)) => {
                match dispatch.run(self, !matches!(goal, Goal::Anything)) {
                    Ok(true) => {}
                    Ok(false) => return Some(job),
                    Err(fault) => {
                        self.fail_kernel(place, dispatch, *fault);
                        return None;
                    }
                }
            }
            (Task::Copy(copy), _) => match copy.perform(&self.memory) {
                Ok(owner) => self.note_copy(owner),
                Err(error) => {
                    report_error(format_args!(
                        "a copy failed: {}",
                        error.reason.unwrap_or_default()
                    ));
                    succeeded = false;
                }
            },
            _ => {}
        }
        self.complete(&job, succeeded);
        None
    }

    fn complete(&mut self, job: &Job, succeeded: bool) {
        let wrote = matches!(job.task, Task::Dispatch(_));
        let unreleased = job
            .place
            .filter(|place| self.release(place.gpu, place.scopes, wrote));
        let queue = job
            .place
            .and_then(|place| self.objects.queues.get(&place.queue));
        let times = job
            .started
            .filter(|_| queue.is_some_and(|queue| queue.keeps_times))
            .map(|start| [start, self.now()]);
        if let Some(signal) = job
            .completion
            .and_then(|signal| self.objects.signals.get(signal).ok())
        {
            signal.set(if succeeded {
                signal.value().wrapping_sub(1)
            } else {
                -1
            });
            (signal.times, signal.unreleased) = (times, unreleased.map(|place| place.gpu));
        }
    }
}

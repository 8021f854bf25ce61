//! Creating, changing and waiting for signals.

use std::ffi::c_void;
use std::time::Duration;

use omptarget_sim_core::Schedule;
use parking_lot::MutexGuard;

use super::{List, Out};
use crate::agent::Agent;
use crate::entry::{Locked, exports};
use crate::runtime::{Handle, Runtime};
use crate::signal::Condition;
use crate::status::{Result, Status};
use crate::work::{self, Goal, Handler, Job, Task};

/// A few loads are a glance, which runs nothing. More are a loop that waits.
const GLANCES: u32 = 4;

/// How long a wait sleeps when only another thread can end it.
const NAP: Duration = Duration::from_micros(100);

exports! {
    fn hsa_signal_create(runtime, value: i64, count: u32, consumers: List<Handle>, signal: Out<Handle>) {
        runtime.create_signal(value, count, &consumers, &signal)
    }

    fn hsa_amd_signal_create(runtime, value: i64, count: u32, consumers: List<Handle>, _attributes: u64, signal: Out<Handle>) {
        runtime.create_signal(value, count, &consumers, &signal)
    }

    fn hsa_signal_destroy(runtime, signal: Handle) {
        runtime.take_packets();
        let objects = &mut runtime.objects;
        Status::InvalidArgument.unless(objects.signals.get(signal)?.queue.is_none(), "a doorbell belongs to its queue")?;
        let in_use = objects.work.completes(signal) || objects.work.awaits(signal);
        Status::ResourceFree.unless(!in_use, "unfinished work refers to the signal")?;
        objects.work.forget_handlers(signal);
        objects.signals.destroy(signal);
        Ok(())
    }

    fn hsa_signal_load_scacquire | hsa_signal_load_relaxed(runtime, handle: Handle) -> i64 {
        let signal = runtime.objects.signals.get(handle)?;
        signal.polls = signal.polls.saturating_add(1);
        let (polls, value) = (signal.polls, signal.value());
        if polls > GLANCES && (value > 0 || runtime.objects.work.completes(handle)) {
            work::advance(runtime, Goal::Signal(handle), polls.into());
        }
        runtime.observe(handle)
    }

    fn hsa_signal_store_screlease | hsa_signal_store_relaxed(runtime, signal: Handle, value: i64) -> () {
        match runtime.objects.signals.get(signal)?.queue {
            Some(queue) => runtime.ring_doorbell(queue, value as u64)?,
            None => runtime.store(signal, value)?,
        }
        work::submitted(runtime);
        Ok(())
    }

    fn hsa_signal_add_screlease | hsa_signal_add_relaxed(runtime, signal: Handle, amount: i64) -> () {
        add(runtime, signal, amount)
    }

    fn hsa_signal_subtract_screlease | hsa_signal_subtract_relaxed(runtime, signal: Handle, amount: i64) -> () {
        add(runtime, signal, amount.wrapping_neg())
    }

    fn hsa_signal_wait_scacquire | hsa_signal_wait_relaxed(runtime, signal: Handle, comparison: u32, operand: i64, timeout: u64, _state: u32) -> i64 {
        wait(runtime, Condition::new(signal, comparison, operand)?, timeout)
    }

    fn hsa_amd_signal_async_handler(runtime, signal: Handle, comparison: u32, operand: i64, handler: Option<Handler>, data: *mut c_void) {
        runtime.objects.signals.get(signal)?;
        let handler = handler.ok_or_else(|| Status::InvalidArgument.because("the handler is null"))?;
        let awaits = vec![Condition::new(signal, comparison, operand)?];
        runtime.objects.work.submit(Job::new(Task::Handler(handler, data as usize), awaits, None));
        Ok(())
    }

    fn hsa_amd_profiling_get_dispatch_time(runtime, agent: Handle, signal: Handle, times: Out<[u64; 2]>) {
        Agent::find_gpu(&runtime.profile, agent)?;
        let recorded = runtime.objects.signals.get(signal)?.times;
        times.set(recorded.ok_or_else(|| Status::InvalidSignal.because("no packet of a profiled queue has completed the signal since it was set"))?)
    }
}

fn add(runtime: &mut Locked, signal: Handle, amount: i64) -> Result {
    let signal = runtime.objects.signals.get(signal)?;
    signal.set(signal.value().wrapping_add(amount));
    work::submitted(runtime);
    Ok(())
}

fn wait(runtime: &mut Locked, condition: Condition, timeout: u64) -> Result<i64> {
    let deadline = runtime.now().saturating_add(timeout);
    let spurious = runtime.settings.schedule == Schedule::Mixed && runtime.rng.below(4) == 0;
    let mut steps = 0;
    loop {
        let value = runtime.observe(condition.signal)?;
        if condition.accepts(value) {
            runtime.figures.waits += 1;
            return Ok(value);
        }
        if spurious || steps > 0 && runtime.now() >= deadline {
            return Ok(value);
        }
        if !work::advance(runtime, Goal::Signal(condition.signal), steps) {
            MutexGuard::unlocked(runtime, || std::thread::sleep(NAP));
        }
        steps += 1;
    }
}

impl Runtime {
    fn create_signal(
        &mut self,
        value: i64,
        count: u32,
        consumers: &List<Handle>,
        signal: &Out<Handle>,
    ) -> Result {
        signal.check()?;
        if count > 0 {
            consumers
                .read(count as usize)?
                .into_iter()
                .try_for_each(|agent| Agent::find(&self.profile, agent).map(drop))?;
        }
        signal.set(self.objects.signals.create(value, None))
    }

    /// The value, which the host may take to mean that results are there to read.
    fn observe(&mut self, signal: Handle) -> Result<i64> {
        let signal = self.objects.signals.get(signal)?;
        let value = signal.value();
        if let Some(gpu) = signal.unreleased.take() {
            self.check_released(gpu, "the host");
        }
        Ok(value)
    }

    fn store(&mut self, handle: Handle, value: i64) -> Result {
        let work = &self.objects.work;
        let was_done = self.objects.signals.value(handle) == Some(0);
        if work.completes(handle) || was_done && value != 0 && work.awaits(handle) {
            self.warn("a signal is reset while a queued packet or copy refers to it");
        }
        self.objects.signals.get(handle)?.set(value);
        Ok(())
    }
}

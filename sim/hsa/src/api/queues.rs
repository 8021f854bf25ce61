//! Creating queues and moving their indices.

use std::ffi::c_void;
use std::time::Duration;

use omptarget_sim_core::Schedule;
use parking_lot::MutexGuard;

use super::Out;
use crate::agent::Agent;
use crate::entry::exports;
use crate::queue::{ErrorCallback, FEWEST_PACKETS, MOST_PACKETS, Queue};
use crate::runtime::{Handle, Runtime};
use crate::status::{Result, Status};
use crate::work::{self, Goal};

const OVERTAKING_TIME: Duration = Duration::from_micros(20);

exports! {
    fn hsa_queue_create(runtime, agent: Handle, size: u32, kind: u32, on_error: Option<ErrorCallback>, data: *mut c_void, _private_size: u32, _group_size: u32, result: Out<Handle>) {
        result.check()?;
        let gpu = Agent::find(&runtime.profile, agent)?.gpu().ok_or(Status::InvalidQueueCreation)?;
        Status::InvalidArgument.unless(size.is_power_of_two() && size <= MOST_PACKETS, "the size is not a power of two within the agent's limit")?;
        Status::InvalidArgument.unless(kind <= 1, "the queue is for neither one producer nor many")?;
        let mut queue = Queue::new(gpu, size.max(FEWEST_PACKETS), kind, runtime.new_handle());
        let handle = queue.handle();
        queue.on_error = on_error.map(|function| (function, data as usize));
        *queue.doorbell() = runtime.objects.signals.create(0, Some(handle));
        runtime.objects.queues.insert(handle, queue);
        result.set(handle)
    }

    fn hsa_queue_destroy(runtime, queue: Handle) {
        let doorbell = *runtime.queue(queue)?.doorbell();
        runtime.objects.signals.destroy(doorbell);
        runtime.objects.queues.remove(&queue);
        match runtime.objects.work.abandon(queue) {
            0 => {}
            count => runtime.warn(format_args!("a queue is destroyed with {count} unfinished packets")),
        }
        Ok(())
    }

    fn hsa_queue_add_write_index_relaxed | hsa_queue_add_write_index_screlease | hsa_queue_add_write_index_scacq_screl(runtime, queue: Handle, count: u64) -> u64 {
        let index = &mut runtime.queue(queue)?.write_index;
        let number = std::mem::replace(index, index.wrapping_add(count));
        // Lets other producers overtake this one, as they may at any time.
        if runtime.settings.schedule == Schedule::Mixed && runtime.rng.below(8) == 0 {
            MutexGuard::unlocked(runtime, || std::thread::sleep(OVERTAKING_TIME));
        }
        Ok(number)
    }

    fn hsa_queue_load_write_index_relaxed | hsa_queue_load_write_index_scacquire(runtime, queue: Handle) -> u64 {
        Ok(runtime.queue(queue)?.write_index)
    }

    fn hsa_queue_load_read_index_scacquire | hsa_queue_load_read_index_relaxed(runtime, handle: Handle) -> u64 {
        runtime.take_packets();
        let read_index = runtime.read_index(handle)?;
        let queue = runtime.queue(handle)?;
        // Someone holds a number whose slot is not free, and so is spinning on this call.
        if queue.write_index.saturating_sub(read_index) > queue.size() {
            let steps = runtime.rng.bits() >> 1;
            work::advance(runtime, Goal::RoomIn(handle), steps);
        }
        runtime.read_index(handle)
    }

    fn hsa_amd_profiling_set_profiler_enabled(runtime, queue: Handle, enable: i32) {
        // The command processor reads the setting once, at the queue's first packet.
        let queue = runtime.queue(queue)?;
        if queue.announced == 0 && queue.taken == 0 {
            queue.keeps_times = enable != 0;
        }
        Ok(())
    }
}

impl Runtime {
    fn queue(&mut self, handle: Handle) -> Result<&mut Queue> {
        let missing = || Status::InvalidQueue.because(format!("{handle:#x} is not a queue"));
        self.objects.queues.get_mut(&handle).ok_or_else(missing)
    }

    fn read_index(&mut self, handle: Handle) -> Result<u64> {
        let taken = self.queue(handle)?.taken;
        Ok(self.objects.work.first_waiting(handle).unwrap_or(taken))
    }

    pub(super) fn ring_doorbell(&mut self, handle: Handle, number: u64) -> Result {
        let read_index = self.read_index(handle)?;
        let queue = self.queue(handle)?;
        let problem = if number >= queue.write_index {
            Some("which no packet has been given")
        } else if number.saturating_sub(read_index) >= queue.size() {
            Some("whose slot is not free yet")
        } else if number + 1 < queue.announced {
            // HSA allows this with many producers, but ROCr passes the number to the hardware as is.
            Some("which is below an earlier one")
        } else {
            None
        };
        queue.announced = queue.announced.max(number.saturating_add(1));
        if let Some(problem) = problem {
            self.warn(format_args!(
                "a doorbell is rung with the number {number}, {problem}"
            ));
        }
        Ok(())
    }
}

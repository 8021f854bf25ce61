//! AQL queues. Hardware has few, so streams share them.
//!
//! A barrier packet stalls its whole queue. That cannot deadlock, because packets only ever
//! depend on work that was submitted before them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{ptr, thread};

use omptarget_plugin_api::Result;
use parking_lot::Mutex;

use crate::agent::Agent;
use crate::driver::{Driver, output};
use crate::fault;
use crate::options::Options;
use crate::sys::*;

const PACKET_BYTES: usize = 64;

#[derive(Default)]
pub struct Queues(Mutex<Assignments>);

#[derive(Default)]
struct Assignments {
    /// Never destroyed. Each further reference is a stream's.
    queues: Vec<Arc<Queue>>,
    made: usize,
}

impl Queues {
    /// The queue for a new stream.
    pub fn assign(&self, gpu: Agent, options: &Options) -> Result<Arc<Queue>> {
        let Assignments { queues, made } = &mut *self.0.lock();
        let full = queues.len() >= options.queues;
        let existing = if options.prefer_idle_queues {
            let least_used = queues.iter().min_by_key(|queue| Arc::strong_count(queue));
            least_used.filter(|queue| full || Arc::strong_count(queue) == 1)
        } else {
            queues.get(*made % options.queues)
        };
        let queue = match existing {
            Some(queue) => Arc::clone(queue),
            None => {
                Arc::clone(queues.push_mut(Arc::new(Queue::create(gpu, options.queue_packets)?)))
            }
        };
        *made += 1;
        Ok(queue)
    }
}

pub struct Queue {
    driver: &'static Driver,
    pub raw: *mut hsa_queue_t,
    /// Held from taking a packet's number to ringing the doorbell with it. The hardware takes that
    /// for the end of the valid packets, so it must neither run ahead nor go back.
    publishing: Mutex<()>,
}

// SAFETY: the queue takes packets from many producers, and its description never changes.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

/// Every packet acquires and releases at system scope, since the next reader may be the host, a
/// copy engine or another GPU.
fn header(kind: hsa_packet_type_t, after_earlier_packets: bool) -> u32 {
    kind << HSA_PACKET_HEADER_TYPE
        | u32::from(after_earlier_packets) << HSA_PACKET_HEADER_BARRIER
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE
}

impl Queue {
    pub fn create(gpu: Agent, packets: u32) -> Result<Self> {
        let driver = gpu.driver;
        let (fewest, most) = (
            gpu.number(HSA_AGENT_INFO_QUEUE_MIN_SIZE)?,
            gpu.number(HSA_AGENT_INFO_QUEUE_MAX_SIZE)?,
        );
        let packets = packets
            .next_power_of_two()
            .min(most as u32)
            .max(fewest as u32);
        let data = ptr::from_ref(driver).cast_mut().cast();
        // SAFETY: the callback gets the data that it expects. All ones: segment sizes are unknown.
        let raw = output(|raw| unsafe {
            driver.hsa_queue_create(
                gpu.raw,
                packets,
                HSA_QUEUE_TYPE_MULTI,
                Some(fault::on_queue_error),
                data,
                u32::MAX,
                u32::MAX,
                raw,
            )
        })?;
        let queue = Self {
            driver,
            raw,
            publishing: Mutex::new(()),
        };
        // The hardware reads this setting only at the first packet, so it cannot wait for an event.
        // SAFETY: the queue is alive.
        unsafe { driver.hsa_amd_profiling_set_profiler_enabled(raw, 1) }?;
        Ok(queue)
    }

    /// How many packets have been given a number, by us or by the program.
    pub fn packets(&self) -> u64 {
        // SAFETY: the queue is alive.
        unsafe { self.driver.hsa_queue_load_write_index_scacquire(self.raw) }
    }

    /// Holds back later packets until `dependencies` are done. A zero handle stands for none.
    ///
    /// # Safety
    /// The signals are not reused until the packet has finished.
    pub unsafe fn barrier(
        &self,
        dependencies: [hsa_signal_t; 2],
        completion: hsa_signal_t,
        after_earlier_packets: bool,
    ) -> Result<u64> {
        let mut packet = hsa_barrier_and_packet_t {
            completion_signal: completion,
            ..Default::default()
        };
        packet.dep_signal[..2].copy_from_slice(&dependencies);
        let header = header(HSA_PACKET_TYPE_BARRIER_AND, after_earlier_packets);
        // SAFETY: the caller's promise.
        unsafe { self.publish(header, &packet) }
    }

    /// # Safety
    /// The packet is sound, and all that it names stays valid until it has finished.
    pub unsafe fn dispatch(
        &self,
        packet: &hsa_kernel_dispatch_packet_t,
        after_earlier_packets: bool,
    ) -> Result<u64> {
        let header = header(HSA_PACKET_TYPE_KERNEL_DISPATCH, after_earlier_packets);
        // SAFETY: the caller's promise.
        unsafe { self.publish(header | u32::from(packet.setup) << 16, packet) }
    }

    /// Returns the packet's number.
    ///
    /// # Safety
    /// As for [`dispatch`](Self::dispatch).
    unsafe fn publish<P>(&self, first_word: u32, packet: &P) -> Result<u64> {
        const { assert!(size_of::<P>() == PACKET_BYTES) };
        let (driver, _in_order) = (self.driver, self.publishing.lock());
        // SAFETY: the slot is ours from when the processor has passed it until we store its first
        // word, which makes it valid and so comes last.
        unsafe {
            let hsa_queue_t {
                base_address,
                doorbell_signal,
                size,
                ..
            } = *self.raw;
            let id = driver.hsa_queue_add_write_index_relaxed(self.raw, 1);
            while id - driver.hsa_queue_load_read_index_scacquire(self.raw) >= size.into() {
                // Leaving the slot unpublished stalls the queue, but after a fault so is all else.
                fault::check()?;
                thread::yield_now();
            }
            let slot = base_address
                .cast::<u8>()
                .add((id % u64::from(size)) as usize * PACKET_BYTES);
            slot.add(4).copy_from_nonoverlapping(
                ptr::from_ref(packet).cast::<u8>().add(4),
                PACKET_BYTES - 4,
            );
            AtomicU32::from_ptr(slot.cast()).store(first_word, Ordering::Release);
            driver.hsa_signal_store_screlease(doorbell_signal, id.cast_signed());
            Ok(id)
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // After a fault its packets may never finish.
        if fault::check().is_ok() {
            // SAFETY: its stream has waited for all of them.
            let _ = unsafe { self.driver.hsa_queue_destroy(self.raw) };
        }
    }
}

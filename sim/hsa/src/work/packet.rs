//! Takes packets from the queues and checks them.

use omptarget_sim_core::Schedule;

use super::{Dispatch, Job, Place, Scopes, Task};
use crate::queue::Packet;
use crate::runtime::{Handle, Runtime};
use crate::signal::Condition;
use crate::status::{Result, Status};

const DISPATCH: u32 = 2;
const BARRIER_AND: u32 = 3;
const BARRIER_OR: u32 = 5;
const SYSTEM_SCOPE: u32 = 2;

impl Runtime {
    /// The eager schedule takes a packet as soon as its header is valid, the others only once
    /// the doorbell has announced it.
    pub fn take_packets(&mut self) {
        let polling = self.settings.schedule == Schedule::Eager;
        while let Some((queue, gpu, (number, packet))) = self
            .objects
            .queues
            .iter_mut()
            .find_map(|(&handle, queue)| Some((handle, queue.gpu, queue.take(polling)?)))
        {
            self.figures.packets += 1;
            match self.job(queue, gpu, number, &packet) {
                Ok(job) => self.objects.work.submit(job),
                Err(error) => self.fail_queue(
                    queue,
                    error.code,
                    format_args!("packet {number}: {}", error.reason.unwrap_or_default()),
                ),
            }
        }
    }

    fn job(&mut self, queue: Handle, gpu: usize, number: u64, packet: &Packet) -> Result<Job> {
        let header = packet.u16(0);
        let (acquire, release) = (header >> 9 & 3, header >> 11 & 3);
        let well_formed =
            acquire.max(release) <= SYSTEM_SCOPE && header >> 13 == 0 && packet.u64(48) == 0;
        let scopes = Scopes {
            acquires: acquire == SYSTEM_SCOPE,
            releases: release == SYSTEM_SCOPE,
        };
        let place = Place {
            queue,
            gpu,
            number,
            after_earlier: header >> 8 & 1 != 0,
            scopes,
        };

        let (task, dependencies) = match header & 0xff {
            DISPATCH => (
                Task::Dispatch(Box::new(Dispatch::new(self, place, packet)?)),
                Vec::new(),
            ),
            kind @ (BARRIER_AND | BARRIER_OR) => {
                Status::InvalidPacketFormat.unless(
                    packet.u64(0) >> 16 == 0,
                    "a barrier's reserved fields are not zero",
                )?;
                let handles = (8..48).step_by(8).map(|offset| packet.u64(offset));
                (
                    Task::Barrier {
                        any: kind == BARRIER_OR,
                    },
                    handles.filter(|&handle| handle != 0).collect(),
                )
            }
            kind => {
                let reason = format!(
                    "type {kind} is neither a dispatch nor a barrier (zeroing a header publishes type 0)"
                );
                return Err(Status::InvalidPacketFormat.because(reason));
            }
        };
        Status::InvalidPacketFormat.unless(
            well_formed,
            "a scope is unknown, or a reserved field is not zero",
        )?;
        let completion = Some(packet.u64(56)).filter(|&handle| handle != 0);
        for &signal in dependencies.iter().chain(&completion) {
            self.objects.signals.get(signal)?;
        }
        let awaits = dependencies.into_iter().map(Condition::zero).collect();
        Ok(Job {
            place: Some(place),
            ..Job::new(task, awaits, completion)
        })
    }
}

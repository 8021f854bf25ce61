//! Streams and events, which HSA lacks.
//!
//! A stream is a list of operations, each with a completion signal and each ordered after the one
//! before it. Waiting for the last is thus waiting for all. An operation keeps what the GPU may
//! still use until it is retired, and the host's share of the work is done then too.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use omptarget_plugin_api::{Error, Rectangle, Result};
use parking_lot::{Mutex, MutexGuard};

use crate::buffer::Buffer;
use crate::driver::output;
use crate::gpu::Gpu;
use crate::queue::Queue;
use crate::regions::Share;
use crate::signal::Signal;
use crate::sys::*;
use crate::{copy, fault};

/// Beyond either limit, queueing first waits for the oldest operation.
const MOST_OPERATIONS: usize = 1024;
const MOST_BUFFERED_BYTES: usize = 16 << 20;

/// What an operation needs until it has finished.
#[derive(Default)]
pub struct Resources {
    /// Kernel arguments, or staged data.
    pub buffer: Option<Buffer>,
    pub _share: Option<Share>,
    /// Pageable memory that the operation writes.
    pub written: Range<usize>,
    /// The copy from `buffer` to there, which the host makes.
    pub unpack: Option<Rectangle>,
}

impl Resources {
    fn buffered_bytes(&self) -> usize {
        self.buffer.as_ref().map_or(0, |buffer| buffer.bytes)
    }
}

struct Operation {
    signal: Signal,
    /// Whether it is a packet in the stream's queue, and not a copy.
    is_packet: bool,
    _dependencies: [Option<Signal>; 2],
    resources: Resources,
}

pub struct Stream(Mutex<Timeline>);

pub struct Timeline {
    pub gpu: &'static Gpu,
    pub queue: Arc<Queue>,
    pending: VecDeque<Operation>,
    buffered_bytes: usize,
    /// Once the program has the queue too: how many of its packets the last operation follows.
    packets_followed: Option<u64>,
}

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        fault::check()?;
        let queue = gpu.queues.assign(gpu.agent, &gpu.platform.options)?;
        Ok(Self(Mutex::new(Timeline {
            gpu,
            queue,
            pending: VecDeque::new(),
            buffered_bytes: 0,
            packets_followed: None,
        })))
    }

    /// Never contended, since one thread uses a stream at a time.
    pub fn timeline(&self) -> MutexGuard<'_, Timeline> {
        self.0.lock()
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        if self.wait().is_err() {
            // The GPU may still use these.
            mem::forget(mem::take(&mut self.pending));
        }
    }
}

fn raw_or_none(signal: &Option<Signal>) -> hsa_signal_t {
    signal.as_ref().map(Signal::raw).unwrap_or_default()
}

impl Timeline {
    /// Gives the stream a queue of its own, whose other packets are from now on part of it.
    pub fn share_with_program(&mut self) -> Result<*mut hsa_queue_t> {
        if self.packets_followed.is_none() {
            self.wait()?;
            let packets = self.gpu.platform.options.queue_packets;
            self.queue = Arc::new(Queue::create(self.gpu.agent, packets)?);
            self.packets_followed = Some(0);
        }
        Ok(self.queue.raw)
    }

    /// Makes the last operation follow the packets that the program has queued.
    fn follow_program(&mut self) -> Result<()> {
        fault::check()?;
        match self.packets_followed {
            Some(followed) if followed < self.queue.packets() => self.enqueue_barrier(None),
            _ => Ok(()),
        }
    }

    pub fn wait(&mut self) -> Result<()> {
        // Failing that, `finish` still has a failed assert's message to print.
        let followed = self.follow_program();
        self.finish(self.pending.len()).and(followed)
    }

    pub fn is_idle(&mut self) -> Result<bool> {
        let outcome = self.retire_finished();
        self.gpu.services.print_output();
        outcome.map(|()| self.pending.is_empty())
    }

    fn retire_finished(&mut self) -> Result<()> {
        self.follow_program()?;
        match self.pending.back() {
            Some(last) if last.signal.is_done()? => self.retire(self.pending.len()),
            _ => self.check_for_failed_copies()?,
        }
        Ok(())
    }

    fn check_for_failed_copies(&self) -> Result<()> {
        let mut copies = self.pending.iter().filter(|operation| !operation.is_packet);
        copies.try_for_each(|copy| copy.signal.is_done().map(drop))
    }

    /// Waits for the oldest `count` operations, and retires them.
    fn finish(&mut self, count: usize) -> Result<()> {
        let services = &self.gpu.services;
        let outcome = match count.checked_sub(1) {
            Some(last) => self.pending[last].signal.wait(|| {
                services.print_output();
                self.check_for_failed_copies()
            }),
            None => fault::check(),
        };
        // Also after a fault: a failed assert has left its message.
        services.print_output();
        outcome.map(|()| self.retire(count))
    }

    fn retire(&mut self, count: usize) {
        for Operation { resources, .. } in self.pending.drain(..count) {
            self.buffered_bytes -= resources.buffered_bytes();
            if let Some(rectangle) = &resources.unpack {
                // SAFETY: the buffer is alive, and the destination is valid until we return.
                unsafe { copy::on_host(rectangle) };
            }
        }
    }

    /// Waits, if an unfinished copy would change what the host now sees in `range`.
    pub fn settle(&mut self, range: &Range<usize>) -> Result<()> {
        let overlaps = |operation: &Operation| {
            let written = &operation.resources.written;
            written.start < range.end && range.start < written.end
        };
        match self.pending.iter().rposition(overlaps) {
            Some(last) => self.finish(last + 1),
            None => Ok(()),
        }
    }

    /// The signal for a new operation, once there is room for it.
    fn begin(&mut self) -> Result<Signal> {
        fault::check()?;
        if self.pending.len() >= MOST_OPERATIONS || self.buffered_bytes > MOST_BUFFERED_BYTES {
            // A stream that is only ever followed by others is never waited for.
            let half = self.pending.len().div_ceil(2);
            match self.pending[half - 1].signal.is_done()? {
                true => self.retire(half),
                false => self.finish(half)?,
            }
        }
        self.gpu.signals.take()
    }

    fn last_signal(&self) -> Option<Signal> {
        self.pending.back().map(|last| last.signal.clone())
    }

    fn push(&mut self, signal: Signal, is_packet: bool, dependencies: [Option<Signal>; 2]) {
        let resources = Resources::default();
        self.pending.push_back(Operation {
            signal,
            is_packet,
            _dependencies: dependencies,
            resources,
        });
    }

    /// Keeps `resources` until all that is queued has finished. They are for the operations
    /// queued since the last such call, of which there is at least one.
    pub fn keep(&mut self, resources: Resources) {
        self.buffered_bytes += resources.buffered_bytes();
        self.pending
            .back_mut()
            .expect("an operation was queued")
            .resources = resources;
    }

    /// Queues the copy that `start` submits, given a list of dependencies and a completion signal.
    pub fn enqueue_copy(
        &mut self,
        start: impl FnOnce(u32, *const hsa_signal_t, hsa_signal_t) -> Result<()>,
    ) -> Result<()> {
        self.follow_program()?;
        let signal = self.begin()?;
        let previous = self.last_signal();
        match &previous {
            Some(previous) => start(1, &previous.raw(), signal.raw()),
            // The runtime refuses an empty list that is not null.
            None => start(0, std::ptr::null(), signal.raw()),
        }?;
        self.push(signal, false, [previous, None]);
        match self.packets_followed {
            // The program's next packet can only follow packets.
            Some(_) => self.enqueue_barrier(None),
            None => Ok(()),
        }
    }

    /// # Safety
    /// The packet is sound with these arguments, and its code stays loaded until it has finished.
    pub unsafe fn enqueue_kernel(
        &mut self,
        mut packet: hsa_kernel_dispatch_packet_t,
        arguments: Buffer,
    ) -> Result<()> {
        let signal = self.begin()?;
        packet.completion_signal = signal.raw();
        let (follows_packet, copy) = match self.pending.back() {
            Some(last) if last.is_packet => (true, None),
            Some(last) if !last.signal.is_done()? => (false, Some(last.signal.clone())),
            _ => (false, None),
        };
        // SAFETY: the caller's promise; the operation keeps the signals and the arguments.
        let number = unsafe {
            if let Some(copy) = &copy {
                let dependencies = [copy.raw(), Default::default()];
                self.queue
                    .barrier(dependencies, Default::default(), false)?;
            }
            let is_shared = self.packets_followed.is_some();
            self.queue.dispatch(&packet, follows_packet || is_shared)?
        };
        self.packets_followed = self.packets_followed.and(Some(number + 1));
        self.push(signal, true, [copy, None]);
        self.keep(Resources {
            buffer: Some(arguments),
            ..Resources::default()
        });
        Ok(())
    }

    /// Queues a packet that finishes after the stream's work so far, and after `other`.
    fn enqueue_barrier(&mut self, other: Option<Signal>) -> Result<()> {
        let signal = self.begin()?;
        let dependencies = [self.last_signal(), other];
        let raw = dependencies.each_ref().map(raw_or_none);
        let is_shared = self.packets_followed.is_some();
        // SAFETY: the operation keeps the signals.
        let number = unsafe { self.queue.barrier(raw, signal.raw(), is_shared) }?;
        self.packets_followed = self.packets_followed.and(Some(number + 1));
        self.push(signal, true, dependencies);
        Ok(())
    }

    pub fn record(&mut self, event: &Event) -> Result<()> {
        // Whoever waits for the event cannot unpack for this stream.
        if let Some(last) = self
            .pending
            .iter()
            .rposition(|operation| operation.resources.unpack.is_some())
        {
            self.finish(last + 1)?;
        }
        if event.timed {
            self.enqueue_barrier(None)?;
        }
        self.follow_program()?;
        *event.signal.lock() = self.last_signal();
        Ok(())
    }

    pub fn hold_for(&mut self, event: &Event) -> Result<()> {
        match event.signal() {
            Some(signal) if !signal.is_done()? => self.enqueue_barrier(Some(signal)),
            _ => Ok(()),
        }
    }
}

pub struct Event {
    gpu: &'static Gpu,
    timed: bool,
    /// That of the last operation before the event, if any was pending.
    signal: Mutex<Option<Signal>>,
}

impl Event {
    pub fn new(gpu: &'static Gpu, timed: bool) -> Self {
        Self {
            gpu,
            timed,
            signal: Mutex::new(None),
        }
    }

    fn signal(&self) -> Option<Signal> {
        self.signal.lock().clone()
    }

    pub fn wait(&self) -> Result<()> {
        let print = || {
            self.gpu.services.print_output();
            Ok(())
        };
        self.signal()
            .map_or(Ok(()), |signal| signal.wait(print))
            .and(print())
    }

    pub fn elapsed_ns_since(&self, start: &Self) -> Result<u64> {
        let ticks = self.timestamp()?.saturating_sub(start.timestamp()?);
        Ok(
            (u128::from(ticks) * 1_000_000_000 / u128::from(self.gpu.platform.ticks_per_second))
                as u64,
        )
    }

    fn timestamp(&self) -> Result<u64> {
        fault::check()?;
        let signal = self.signal().filter(|_| self.timed);
        let signal = signal.ok_or_else(|| Error::other("the event has recorded no time"))?;
        let agent = self.gpu.agent;
        // SAFETY: the signal is that of a packet on one of this agent's queues.
        let time = output(|time| unsafe {
            agent
                .driver
                .hsa_amd_profiling_get_dispatch_time(agent.raw, signal.raw(), time)
        })?;
        Ok(time.end)
    }
}

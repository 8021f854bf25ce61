//! Streams, events and host functions.

use crate::driver::{Driver, Handle};
use crate::entry::{Locked, Out, exports};
use crate::error::{Code, Result, invalid, require};
use crate::queue::{self, Callback, Clock, Event, Timestamp, Work};

const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const LEGACY_STREAM: Handle = 1;
const PER_THREAD_STREAM: Handle = 2;

impl Driver {
    pub fn stream(&self, handle: Handle) -> Result<Handle> {
        match (handle, self.queues.streams.get(&handle)) {
            (0 | LEGACY_STREAM, _) => Ok(self.devices[self.current()?].default_stream),
            (PER_THREAD_STREAM, _) => {
                Err(Code::NotSupported.because("the per-thread stream is not simulated"))
            }
            (_, Some(stream)) if !stream.destroyed => Ok(handle),
            _ => Err(Code::InvalidHandle.because(format!(
                "{handle:#x} is not a stream, or has been destroyed"
            ))),
        }
    }

    /// A stream that may be given work, since its context is current.
    pub fn current_stream(&self, handle: Handle) -> Result<Handle> {
        let handle = self.stream(handle)?;
        self.require_current(self.queues.streams[&handle].device, "stream")
            .map(|()| handle)
    }

    /// All that a wait for the stream covers.
    fn stream_clock(&self, handle: Handle) -> Result<Clock> {
        let handle = self.stream(handle)?;
        let stream = &self.queues.streams[&handle];
        let is_default = handle == self.devices[stream.device].default_stream;
        Ok(if is_default {
            self.implied_order(handle)
        } else {
            stream.clock.clone()
        })
    }

    fn event(&mut self, handle: Handle) -> Result<&mut Event> {
        self.events.get_mut(&handle).ok_or_else(|| {
            Code::InvalidHandle.because(format!(
                "{handle:#x} is not an event, or has been destroyed"
            ))
        })
    }

    /// An event that was never recorded counts as complete.
    fn event_clock(&mut self, handle: Handle) -> Result<Option<Clock>> {
        Ok(self
            .event(handle)?
            .record
            .as_ref()
            .map(|(clock, _)| clock.clone()))
    }

    fn awaited_clock(&mut self, handle: Handle) -> Result<Clock> {
        Ok(self.event_clock(handle)?.unwrap_or_else(|| {
            self.warn("a wait for an event that was never recorded orders nothing");
            Clock::default()
        }))
    }

    fn timestamp(&mut self, handle: Handle) -> Result<std::time::Instant> {
        match self.event(handle)? {
            Event {
                timed: true,
                record: Some((_, timestamp)),
                ..
            } => Ok(*timestamp.get().ok_or(Code::NotReady)?),
            _ => Err(Code::InvalidHandle
                .because("an event was never recorded, or was created without timing")),
        }
    }
}

fn add_callback(
    driver: &mut Locked,
    stream: Handle,
    survives_faults: bool,
    function: impl FnOnce(u32) + Send + 'static,
) -> Result {
    let stream = driver.stream(stream)?;
    queue::enqueue(
        driver,
        stream,
        Work::Callback(Some(Callback {
            function: Box::new(function),
            survives_faults,
        })),
    )
    .map(drop)
}

exports! {
    Health fn cuStreamCreate(driver, stream: Out<Handle>, flags: u32) {
        let (device, handle) = (driver.current()?, driver.new_handle());
        require(flags <= NON_BLOCKING, "the flags are not valid")?;
        stream.set(handle)?;
        driver.queues.create(handle, device, flags != NON_BLOCKING);
        Ok(())
    }

    /// The stream's work goes on.
    Health fn cuStreamDestroy | cuStreamDestroy_v2(driver, stream: Handle) {
        require(stream > PER_THREAD_STREAM, "a default stream cannot be destroyed")?;
        let stream = driver.stream(stream)?;
        driver.queues.destroy(stream);
        Ok(())
    }

    Health fn cuStreamSynchronize(driver, stream: Handle) {
        let clock = driver.stream_clock(stream)?;
        queue::wait(driver, &clock)
    }

    Health fn cuStreamQuery(driver, stream: Handle) {
        let clock = driver.stream_clock(stream)?;
        queue::query(driver, &clock)
    }

    Health fn cuStreamWaitEvent(driver, stream: Handle, event: Handle, flags: u32) {
        require(flags == 0, "the flags must be 0")?;
        let (stream, clock) = (driver.stream(stream)?, driver.awaited_clock(event)?);
        driver.queues.stream(stream).clock.join(&clock);
        Ok(())
    }

    Health fn cuLaunchHostFunc(driver, stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) {
        let function = function.ok_or_else(|| invalid("the function is null"))?;
        add_callback(driver, stream, false, move |_| function(data))
    }

    Health fn cuStreamAddCallback(driver, stream: Handle, function: Option<extern "C" fn(Handle, u32, usize)>, data: usize, flags: u32) {
        require(flags == 0, "the flags must be 0")?;
        let function = function.ok_or_else(|| invalid("the function is null"))?;
        add_callback(driver, stream, true, move |status| function(stream, status, data))
    }

    Health fn cuEventCreate(driver, event: Out<Handle>, flags: u32) {
        let (device, handle) = (driver.current()?, driver.new_handle());
        require(flags < 4, "the flags are not valid")?;
        event.set(handle)?;
        driver.events.insert(handle, Event { device, timed: flags & DISABLE_TIMING == 0, record: None });
        Ok(())
    }

    Health fn cuEventDestroy | cuEventDestroy_v2(driver, event: Handle) {
        driver.event(event)?;
        driver.events.remove(&event);
        Ok(())
    }

    Health fn cuEventRecord(driver, event: Handle, stream: Handle) {
        let stream = driver.stream(stream)?;
        if driver.event(event)?.device != driver.queues.stream(stream).device {
            return Err(Code::InvalidHandle.because("the event and the stream are of different contexts"));
        }
        let timestamp = Timestamp::default();
        let clock = queue::enqueue(driver, stream, Work::Record(timestamp.clone()))?;
        driver.event(event)?.record = Some((clock, timestamp));
        Ok(())
    }

    Health fn cuEventSynchronize(driver, event: Handle) {
        let clock = driver.awaited_clock(event)?;
        queue::wait(driver, &clock)
    }

    Health fn cuEventQuery(driver, event: Handle) {
        let clock = driver.event_clock(event)?.unwrap_or_default();
        queue::query(driver, &clock)
    }

    Health fn cuEventElapsedTime | cuEventElapsedTime_v2(driver, milliseconds: Out<f32>, start: Handle, end: Handle) {
        if driver.event(start)?.device != driver.event(end)?.device {
            return Err(Code::InvalidHandle.because("the events are of different contexts"));
        }
        let (start, end) = (driver.timestamp(start)?, driver.timestamp(end)?);
        milliseconds.set(1000.0 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32()))
    }
}

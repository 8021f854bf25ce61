//! Streams that the program holds: those of `interop` objects and of the Rust API.

use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin_api::{DeviceAddress, Launch, NativeHandles, Result, Transfer, client};

use super::storage;
use crate::device::Device;
use crate::events::{Event, Interval, Origin, Reason, Site, Work, now};
use crate::geometry::Geometry;
use crate::lane::MAX_LANES;
use crate::mapping::Plan;
use crate::source::{KernelName, Name};
use crate::streams::Stream;
use crate::strided::Strided;
use crate::sync::SpinLock;

/// Each timed operation holds two events, so a program that never waits is made to.
const MOST_UNHEARD: usize = 4096;
/// Their numbers follow those of the lanes, and come round, as a trace has only so many tracks.
const NUMBERS: usize = 8192;

/// Each call has the contract of the plugin's of the same name.
pub struct ProgramStream(SpinLock<State>);

struct State {
    stream: Stream,
    site: Site,
    /// It stays empty.
    plan: Plan,
}

#[expect(
    clippy::missing_safety_doc,
    reason = "the plugin's trait states the contracts"
)]
impl ProgramStream {
    /// Takes over a stream of the device's plugin.
    pub fn new(
        device: &'static Device,
        create: impl FnOnce(client::Device) -> Result<client::Stream>,
    ) -> crate::error::Result<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let make = || -> crate::error::Result<State> {
            let open = device.open()?;
            storage::catch_up(device)?;
            Ok(State {
                stream: Stream::new(open.handle, create(open.handle)?, open.link.clone()),
                site: Site::new(
                    device,
                    &open.table,
                    MAX_LANES + MADE.fetch_add(1, Ordering::Relaxed) % NUMBERS,
                ),
                plan: Plan::default(),
            })
        };
        Ok(Self(SpinLock::new(
            make().map_err(|error| error.on(device))?,
        )))
    }

    fn with<T>(&self, call: impl FnOnce(&mut Stream, Origin<'_>) -> Result<T>) -> Result<T> {
        let State { stream, site, plan } = &mut *self.0.lock();
        if stream.unheard() >= MOST_UNHEARD {
            stream.wait(site.origin(plan))?;
        }
        // Another library may have queued work, so every wait has to ask the driver.
        stream.handle();
        call(stream, site.origin(plan))
    }

    pub fn native_handles(&self) -> NativeHandles {
        self.0.lock().stream.handle().native_handles()
    }

    pub fn wait(&self) -> Result<()> {
        self.with(Stream::wait)
    }

    /// Waits for work that only another library has queued. The wait is all that can be seen of it.
    pub fn wait_for_interop(&self) -> Result<()> {
        self.with(|stream, origin| {
            let start = now();
            stream.wait(origin)?;
            origin.emit(&Event::AwaitedInterop(Interval { start, end: now() }));
            Ok(())
        })
    }

    pub fn is_idle(&self) -> Result<bool> {
        self.with(Stream::poll)
    }

    pub fn record(&self, event: &client::Event) -> Result<()> {
        self.with(|stream, _| stream.handle().record(event))
    }

    pub fn wait_in_stream(&self, event: &client::Event) -> Result<()> {
        self.with(|stream, _| stream.handle().wait_in_stream(event))
    }

    pub unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        let copy = Strided::contiguous(transfer.destination, transfer.source, transfer.bytes);
        // SAFETY: the caller's promise. No digest is taken of a program's own copy.
        self.with(|stream, origin| unsafe {
            stream.copy(
                origin,
                transfer.direction,
                &copy,
                Name::default(),
                Reason::Program,
            )
        })
    }

    pub unsafe fn fill(&self, address: DeviceAddress, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.with(|stream, origin| unsafe { stream.fill(origin, address, value, bytes) })
    }

    pub unsafe fn launch(
        &self,
        handle: &client::Kernel,
        kernel: KernelName,
        launch: &Launch<'_>,
    ) -> Result<()> {
        let &Launch {
            grid,
            block,
            dynamic_shared_bytes,
            ..
        } = launch;
        let geometry = Geometry {
            grid,
            block,
            dynamic_shared_bytes,
        };
        let work = || {
            [Work::Launch {
                kernel,
                requested_teams: grid[0],
                geometry,
            }]
        };
        // SAFETY: the caller's promise.
        self.with(|stream, origin| unsafe {
            stream.queue(origin, work, |stream| {
                stream.handle().launch(handle, launch)
            })
        })
    }
}

//! NVIDIA GPUs, through the CUDA driver API.
//!
//! `sys` declares the calls that we use, `driver` checks them, and the other modules own what
//! they create. Apart from making the context current, each queued operation is one driver call.

mod context;
mod driver;
mod kernel;
mod lifetime;
mod memory;
mod module;
mod platform;
mod stream;
#[rustfmt::skip]
#[allow(nonstandard_style, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks, clippy::upper_case_acronyms)]
mod sys;

use std::ffi::c_void;
use std::sync::Once;

use omptarget_plugin_api::{
    Device, DeviceAddress, Global, KernelInfo, Label, Launch, MemoryKind, NativeHandles, Platform,
    Rectangle, Result, Transfer, export_plugin,
};

use context::Context;
use driver::output;
use kernel::Kernel;
use module::Module;
use platform::{Cuda, Gpu};
use stream::{Event, Stream};

export_plugin!(omptarget_plugin_cuda, Cuda);

struct CudaDevice {
    platform: &'static Cuda,
    index: usize,
    gpu: Gpu,
    context: Context,
    /// By the peer's index: whether we have tried to enable access to it.
    peers: Box<[Once]>,
}

impl CudaDevice {
    fn open(platform: &'static Cuda, index: usize) -> Result<Self> {
        let gpu = Gpu::new(platform.driver, index)?;
        let peers = platform.devices().iter().map(|_| Once::new()).collect();
        Ok(Self {
            platform,
            index,
            gpu,
            context: Context::retain(gpu)?,
            peers,
        })
    }

    fn enable_access_to(&self, peer: &Self) -> Result<()> {
        let driver = self.context.enter()?;
        // SAFETY: both devices are open, and the pointer is valid.
        unsafe {
            if output(|able| driver.cuDeviceCanAccessPeer(able, self.gpu.handle, peer.gpu.handle))?
                != 0
            {
                driver.cuCtxEnablePeerAccess(peer.context.raw, 0)?;
            }
        }
        Ok(())
    }
}

impl Device for CudaDevice {
    type Stream = Stream;
    type Event = Event;
    type Module = Module;
    type Kernel = Kernel;

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<DeviceAddress> {
        memory::allocate(self.context.enter()?, kind, bytes)
    }

    unsafe fn free(&self, kind: MemoryKind, address: DeviceAddress, _bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { memory::free(self.context.enter()?, kind, address) }
    }

    unsafe fn pin(&self, host: usize, bytes: usize) -> Result<DeviceAddress> {
        // SAFETY: the caller's promise.
        unsafe { self.platform.pins.pin(self.context.enter()?, host, bytes) }
    }

    unsafe fn unpin(&self, host: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.platform.pins.unpin(self.context.enter()?, host) }
    }

    fn knows_address(&self, address: usize) -> bool {
        (self.context.enter()).map_or(true, |driver| memory::is_known(driver, address))
    }

    fn label(&self, label: Label, address: DeviceAddress, bytes: usize, name: &str) {
        if let Some(hook) = self.platform.label {
            hook.call(label, address, bytes, name);
        }
    }

    fn create_stream(&'static self) -> Result<Stream> {
        Stream::new(self.context)
    }

    fn wait(&self, stream: &Stream) -> Result<()> {
        stream.wait()
    }

    fn is_idle(&self, stream: &Stream) -> Result<bool> {
        stream.is_idle()
    }

    unsafe fn adopt_stream(&'static self, native: *mut c_void) -> Result<Stream> {
        Ok(self.context.borrow(native.cast()))
    }

    fn native_handles(&self, stream: &Stream) -> NativeHandles {
        NativeHandles {
            device: self.gpu.handle as *mut c_void,
            context: self.context.raw.cast(),
            stream: stream.raw.cast(),
        }
    }

    unsafe fn copy(&self, stream: &Stream, transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.copy(transfer) }
    }

    unsafe fn copy_rectangle(&self, stream: &Stream, rectangle: &Rectangle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.copy_rectangle(rectangle) }
    }

    unsafe fn copy_from_peer(
        &self,
        stream: &Stream,
        peer: &Self,
        transfer: &Transfer,
    ) -> Result<()> {
        if peer.index != self.index {
            // Access only makes the copy direct: without it the driver goes through the host.
            self.peers[peer.index].call_once(|| drop(self.enable_access_to(peer)));
        }
        // SAFETY: the caller's promise.
        unsafe { stream.copy_from_peer(peer.context, transfer) }
    }

    unsafe fn fill(
        &self,
        stream: &Stream,
        address: DeviceAddress,
        value: u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.fill(address, value, bytes) }
    }

    fn create_event(&'static self, timed: bool) -> Result<Event> {
        Event::new(self.context, timed)
    }

    fn record(&self, stream: &Stream, event: &Event) -> Result<()> {
        stream.record(event)
    }

    fn wait_in_stream(&self, stream: &Stream, event: &Event) -> Result<()> {
        stream.hold_for(event)
    }

    fn wait_for_event(&self, event: &Event) -> Result<()> {
        event.wait()
    }

    fn elapsed_ns(&self, start: &Event, end: &Event) -> Result<u64> {
        end.elapsed_ns_since(start)
    }

    unsafe fn load(&'static self, image: &[u8]) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { Module::load(self.context, image) }
    }

    unsafe fn run_constructors(&self, module: &Module) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { module.constructors.run(module) }
    }

    unsafe fn run_destructors(&self, module: &Module) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { module.destructors.run(module) }
    }

    fn global(&self, module: &Module, name: &str) -> Result<Option<Global>> {
        module.global(name)
    }

    fn kernel(&self, module: &Module, name: &str) -> Result<(Kernel, KernelInfo)> {
        module.kernel(name)
    }

    fn resident_blocks(&self, kernel: &Kernel, threads: u32, shared_bytes: u32) -> Result<u32> {
        let multiprocessors = self.platform.devices()[self.index].compute_units;
        Ok((kernel.blocks_per_multiprocessor(threads, shared_bytes)? * multiprocessors).max(1))
    }

    unsafe fn launch(&self, stream: &Stream, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { kernel.launch(stream, launch) }
    }
}

//! Devices that run on the host's processor.
//!
//! Each has its own memory and its own copy of every image, so a missing `map` shows here much as
//! it would on a GPU. All work is done by the time its call returns.

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_os = "linux"
)))]
compile_error!("the host plugin supports only Linux on x86_64 and aarch64");

mod bulk;
mod call;
mod flang;
mod initial_thread;
mod libomp;
mod memory;
mod module;
mod routines;
mod symbols;
mod task_variables;

use std::env::consts::ARCH;
use std::ptr;
use std::sync::Mutex;
use std::time::Instant;

use omptarget_plugin_api::{
    Controls, Device, DeviceAddress, DeviceInfo, Error, ErrorKind, Features, Global, KernelInfo,
    Launch, MemoryKind, NativeHandles, Platform, Rectangle, Result, Transfer, export_plugin,
    settings,
};

use module::{Kernel, Module};

export_plugin!(omptarget_plugin_host, Host);

const DEVICE_COUNT_VARIABLE: &str = "OMPTARGET_HOST_DEVICES";
const DEFAULT_DEVICE_COUNT: u64 = 4;

struct Host {
    devices: Vec<DeviceInfo>,
}

impl Platform for Host {
    type Device = HostDevice;

    fn open() -> Result<Self> {
        let count = settings::number(DEVICE_COUNT_VARIABLE, 0..=routines::MAX_DEVICES as u64)
            .unwrap_or(DEFAULT_DEVICE_COUNT);
        if count == 0 {
            let reason = format!("{DEVICE_COUNT_VARIABLE} is 0");
            return Err(Error::new(ErrorKind::Unavailable, reason));
        }
        memory::use_checkers_arena();
        let template = DeviceInfo {
            name: "host processor".into(),
            architecture: ARCH.into(),
            uid: "".into(),
            features: Features::SYNCHRONOUS | Features::REACHES_HOST_MEMORY,
            memory_bytes: memory::installed_bytes(),
            allocation_alignment: memory::ALIGNMENT as u64,
            clock_hz: 1_000_000_000,
            // A kernel is called once, and makes its own teams and threads through libomp.
            compute_units: 1,
            warp_size: 1,
            threads_per_compute_unit: 1,
            max_threads_per_block: 1,
            default_threads_per_block: 1,
            max_blocks: 1,
            max_shared_bytes_per_block: 0,
        };
        let describe = |index| DeviceInfo {
            uid: format!("{ARCH}-{index}").as_str().into(),
            ..template
        };
        let devices = (0..count).map(describe).collect();
        Ok(Self { devices })
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.devices
    }

    fn open_device(&'static self, index: usize, number: i32) -> Result<HostDevice> {
        let mut controls = Controls::of_device(number);
        // While the checker steps one thread over an access, the others could use its page unseen.
        if memory::is_checked() {
            controls.threads.get_or_insert(1);
        }
        routines::start_device(index, number, &controls);
        Ok(HostDevice { index, controls })
    }
}

struct HostDevice {
    index: usize,
    controls: Controls,
}

/// When it was last recorded.
type Event = Mutex<Option<Instant>>;

fn recorded_at(event: &Event) -> Result<Instant> {
    let time = *event.lock().expect("no holder panics");
    time.ok_or_else(|| Error::other("the event was never recorded"))
}

impl Device for HostDevice {
    type Stream = ();
    type Event = Event;
    type Module = Module;
    type Kernel = Kernel;

    fn allocate(&self, _: MemoryKind, bytes: usize) -> Result<DeviceAddress> {
        memory::allocate(bytes)
    }

    unsafe fn free(&self, _: MemoryKind, address: DeviceAddress, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { memory::free(address, bytes) }
    }

    unsafe fn pin(&self, host: usize, _bytes: usize) -> Result<DeviceAddress> {
        Ok(DeviceAddress(host))
    }

    unsafe fn unpin(&self, _host: usize) -> Result<()> {
        Ok(())
    }

    fn create_stream(&'static self) -> Result<()> {
        Ok(())
    }

    fn wait(&self, _: &()) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self, _: &()) -> Result<bool> {
        Ok(true)
    }

    fn native_handles(&self, _: &()) -> NativeHandles {
        NativeHandles {
            device: ptr::null_mut(),
            context: ptr::null_mut(),
            stream: ptr::null_mut(),
        }
    }

    unsafe fn copy(&self, _: &(), transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { memory::copy(transfer) };
        Ok(())
    }

    unsafe fn copy_rectangle(&self, _: &(), rectangle: &Rectangle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { memory::copy_rectangle(rectangle) };
        Ok(())
    }

    unsafe fn copy_from_peer(&self, stream: &(), _: &Self, transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise; all host devices share one address space.
        unsafe { self.copy(stream, transfer) }
    }

    unsafe fn fill(&self, _: &(), address: DeviceAddress, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { ptr::write_bytes(address.0 as *mut u8, value, bytes) };
        Ok(())
    }

    fn create_event(&'static self, _timed: bool) -> Result<Event> {
        Ok(Event::default())
    }

    fn record(&self, _: &(), event: &Event) -> Result<()> {
        *event.lock().expect("no holder panics") = Some(Instant::now());
        Ok(())
    }

    fn wait_in_stream(&self, _: &(), _: &Event) -> Result<()> {
        Ok(())
    }

    fn wait_for_event(&self, _: &Event) -> Result<()> {
        Ok(())
    }

    fn elapsed_ns(&self, start: &Event, end: &Event) -> Result<u64> {
        Ok((recorded_at(end)? - recorded_at(start)?).as_nanos() as u64)
    }

    unsafe fn load(&'static self, image: &[u8]) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { Module::load(image, self.index) }
    }

    // The dynamic loader runs a host image's constructors and destructors.
    unsafe fn run_constructors(&self, _: &Module) -> Result<()> {
        Ok(())
    }

    unsafe fn run_destructors(&self, _: &Module) -> Result<()> {
        Ok(())
    }

    fn global(&self, module: &Module, name: &str) -> Result<Option<Global>> {
        Ok(module.global(name))
    }

    fn kernel(&self, module: &Module, name: &str) -> Result<(Kernel, KernelInfo)> {
        let info = KernelInfo {
            max_threads_per_block: 1,
            static_shared_bytes: 0,
        };
        Ok((module.kernel(name)?, info))
    }

    fn resident_blocks(&self, _: &Kernel, _threads: u32, _shared_bytes: u32) -> Result<u32> {
        Ok(1)
    }

    #[inline]
    unsafe fn launch(&self, _: &(), kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { kernel.run(launch, self.index, &self.controls) }
    }
}

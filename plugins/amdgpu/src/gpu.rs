//! An open GPU, and the plugin interface on top of the other modules.

use std::ffi::c_void;
use std::{mem, ptr};

use omptarget_plugin_api::{
    Device, DeviceAddress, DeviceInfo, Error, ErrorKind, Global, KernelInfo, Label, Launch,
    MemoryKind, NativeHandles, Platform, Rectangle, Result, Transfer, settings,
};

use crate::agent::{Agent, Pool};
use crate::copy::single_row;
use crate::fault;
use crate::kernel::Kernel;
use crate::module::{CONSTRUCTORS, DESTRUCTORS, Module};
use crate::platform::{Hsa, device_pool};
use crate::queue::Queues;
use crate::services::Services;
use crate::signal::Signals;
use crate::stream::{Event, Stream};
use crate::sys::{HSA_EXT_POINTER_TYPE_UNKNOWN, hsa_amd_pointer_info_t};

pub(crate) struct Gpu {
    pub platform: &'static Hsa,
    pub agent: Agent,
    pub info: &'static DeviceInfo,
    /// The GPU's own memory.
    pub pool: Pool,
    pub queues: Queues,
    pub signals: &'static Signals,
    pub services: Services,
}

impl Gpu {
    pub fn open(platform: &'static Hsa, index: usize) -> Result<Self> {
        fault::check_process()?;
        let agent = platform.gpus[index];
        fault::watch(agent)?;
        Ok(Self {
            platform,
            agent,
            info: &platform.devices()[index],
            pool: device_pool(&agent.pools()?)?.shared_with(&platform.gpus)?,
            queues: Queues::default(),
            signals: Signals::new(platform)?,
            services: Services::default(),
        })
    }
}

impl Device for Gpu {
    type Stream = Stream;
    type Event = Event;
    type Module = Module;
    type Kernel = Kernel;

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<DeviceAddress> {
        fault::check_process()?;
        let pool = match kind {
            MemoryKind::Device => &self.pool,
            MemoryKind::Pinned | MemoryKind::Managed => &self.platform.host_pool,
        };
        // The runtime rounds sizes up, which could wrap.
        if bytes > isize::MAX as usize {
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                "the size exceeds the address space",
            ));
        }
        let address = pool.allocate(bytes)?;
        self.platform.regions.add_allocation(address, bytes);
        Ok(DeviceAddress(address))
    }

    unsafe fn free(&self, _: MemoryKind, address: DeviceAddress, _bytes: usize) -> Result<()> {
        // After a fault, work that uses the memory may never finish.
        fault::check()?;
        self.platform.regions.remove_allocation(address.0);
        // SAFETY: the caller's promise.
        Ok(unsafe {
            self.agent
                .driver
                .hsa_amd_memory_pool_free(address.0 as *mut c_void)
        }?)
    }

    unsafe fn pin(&self, host: usize, bytes: usize) -> Result<DeviceAddress> {
        fault::check_process()?;
        // SAFETY: the caller's promise. `unpin` gives the share up.
        let share = mem::ManuallyDrop::new(unsafe { self.platform.regions.lock(host, bytes) }?);
        Ok(DeviceAddress(share.address))
    }

    unsafe fn unpin(&self, host: usize) -> Result<()> {
        fault::check_process()?;
        // SAFETY: the caller's promise.
        unsafe { self.platform.regions.release(host) }
    }

    fn knows_address(&self, address: usize) -> bool {
        let mut info = hsa_amd_pointer_info_t {
            size: size_of::<hsa_amd_pointer_info_t>() as u32,
            ..Default::default()
        };
        let (address, driver) = (address as *const c_void, self.agent.driver);
        let answer = fault::check_process().and_then(|()| {
            // SAFETY: the structure states its size, and no list of agents is asked for.
            Ok(unsafe {
                driver.hsa_amd_pointer_info(
                    address,
                    &mut info,
                    None,
                    ptr::null_mut(),
                    ptr::null_mut(),
                )
            }?)
        });
        answer.is_err() || info.type_ != HSA_EXT_POINTER_TYPE_UNKNOWN
    }

    fn label(&self, label: Label, address: DeviceAddress, bytes: usize, name: &str) {
        self.platform
            .label
            .inspect(|hook| hook.call(label, address, bytes, name));
    }

    fn create_stream(&'static self) -> Result<Stream> {
        Stream::new(self)
    }

    fn wait(&self, stream: &Stream) -> Result<()> {
        stream.timeline().wait()
    }

    fn is_idle(&self, stream: &Stream) -> Result<bool> {
        stream.timeline().is_idle()
    }

    fn native_handles(&self, stream: &Stream) -> NativeHandles {
        let queue = stream
            .timeline()
            .share_with_program()
            .unwrap_or_else(|cause| {
                settings::warn(format_args!("cannot make a queue for the program: {cause}"));
                ptr::null_mut()
            });
        NativeHandles {
            device: self.agent.raw.handle as *mut c_void,
            context: ptr::null_mut(),
            stream: queue.cast(),
        }
    }

    unsafe fn copy(&self, stream: &Stream, transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy_rectangle(stream, &single_row(transfer)) }
    }

    unsafe fn copy_rectangle(&self, stream: &Stream, rectangle: &Rectangle) -> Result<()> {
        fault::check()?;
        // SAFETY: the caller's promise.
        unsafe { stream.timeline().copy(*rectangle) }
    }

    unsafe fn copy_from_peer(
        &self,
        stream: &Stream,
        peer: &Self,
        transfer: &Transfer,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.timeline().copy_from_peer(peer, transfer) }
    }

    unsafe fn fill(
        &self,
        stream: &Stream,
        address: DeviceAddress,
        value: u8,
        bytes: usize,
    ) -> Result<()> {
        fault::check()?;
        // SAFETY: the caller's promise.
        unsafe { stream.timeline().fill(address.0, value, bytes) }
    }

    fn create_event(&'static self, timed: bool) -> Result<Event> {
        Ok(Event::new(self, timed))
    }

    fn record(&self, stream: &Stream, event: &Event) -> Result<()> {
        fault::check()?;
        stream.timeline().record(event)
    }

    fn wait_in_stream(&self, stream: &Stream, event: &Event) -> Result<()> {
        stream.timeline().hold_for(event)
    }

    fn wait_for_event(&self, event: &Event) -> Result<()> {
        event.wait()
    }

    fn elapsed_ns(&self, start: &Event, end: &Event) -> Result<u64> {
        end.elapsed_ns_since(start)
    }

    unsafe fn load(&'static self, image: &[u8]) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { Module::load(self, image) }
    }

    unsafe fn run_constructors(&self, module: &Module) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { module.run(CONSTRUCTORS) }
    }

    unsafe fn run_destructors(&self, module: &Module) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { module.run(DESTRUCTORS) }
    }

    fn global(&self, module: &Module, name: &str) -> Result<Option<Global>> {
        module.global(name)
    }

    fn kernel(&self, module: &Module, name: &str) -> Result<(Kernel, KernelInfo)> {
        let kernel = module.kernel(name)?;
        let info = kernel.info();
        Ok((kernel, info))
    }

    fn resident_blocks(&self, kernel: &Kernel, threads: u32, shared_bytes: u32) -> Result<u32> {
        kernel.resident_blocks(threads, shared_bytes)
    }

    unsafe fn launch(&self, stream: &Stream, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { kernel.launch(&mut stream.timeline(), launch) }
    }
}

//! The runtime's side of the table: owning handles over a loaded plugin.
//!
//! Each call has the contract of the [`Device`](crate::Device) method of the same name.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::{self, NonNull};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::table::{self, Maybe, Opaque, TablePointer, VERSION};
use crate::{
    DeviceAddress, DeviceInfo, Error, ErrorKind, Global, KernelInfo, Label, Launch, MemoryKind,
    NativeHandles, Rectangle, Result, Transfer,
};

type Table = table::Table<Opaque, Opaque, Opaque, Opaque, Opaque, Opaque>;

/// An open plugin. It stays loaded until the process ends.
#[derive(Clone, Copy)]
pub struct Plugin {
    table: &'static Table,
    platform: &'static Opaque,
}

impl Plugin {
    /// Opens the plugin for `family` (`host`, `cuda`, `amdgpu`) in `directory`, and its driver.
    ///
    /// # Safety
    /// The directory holds trusted code.
    pub unsafe fn load(directory: &Path, family: &str) -> Result<Self> {
        let path = directory.join(format!("libomptarget_plugin_{family}.so"));
        let unusable = |cause| Error::other(format!("cannot load the {family} plugin: {cause}"));
        // SAFETY: the caller trusts the file, and `export_plugin!` gives the symbol this type.
        let table = unsafe {
            let library = Library::open(Some(path), RTLD_NOW | RTLD_LOCAL).map_err(unusable)?;
            let symbol = format!("omptarget_plugin_{family}");
            let entry = library.get::<extern "C" fn() -> TablePointer>(symbol.as_bytes());
            let table = entry.map_err(unusable)?();
            library.into_raw();
            table
        };
        Self::open(table)
    }

    /// Opens a plugin that is linked into the program.
    pub fn open(table: TablePointer) -> Result<Self> {
        // SAFETY: every version of the table starts with its number.
        let version = unsafe { table.0.cast::<u32>().read() };
        // Only the library lists devices, for which it needs the same `DeviceInfo`. Programs get
        // their handles from it, and so take a table of any later version.
        if version != VERSION {
            return Err(Error::other(format!(
                "the plugin has interface version {version}, but this library needs {VERSION}; \
                 install both from one build"
            )));
        }
        // SAFETY: the version matches, and tables are static.
        let table: &'static Table = unsafe { table.0.cast().as_ref() };
        let platform = (table.open)().into_result()?;
        Ok(Self { table, platform })
    }

    pub fn devices(&self) -> &'static [DeviceInfo] {
        (self.table.devices)(self.platform).get()
    }

    pub fn open_device(&self, index: usize, number: i32) -> Result<Device> {
        let (table, info) = (self.table, &self.devices()[index]);
        let raw = (table.open_device)(self.platform, index, number).into_result()?;
        Ok(Device { table, raw, info })
    }
}

/// An open device. It stays open until the process ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Device {
    table: &'static Table,
    raw: &'static Opaque,
    info: &'static DeviceInfo,
}

#[expect(clippy::missing_safety_doc, reason = "the trait states the contracts")]
impl Device {
    #[inline]
    pub fn info(&self) -> &'static DeviceInfo {
        self.info
    }

    pub fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<DeviceAddress> {
        assert!(bytes > 0);
        (self.table.allocate)(self.raw, kind, bytes).into_result()
    }

    pub unsafe fn free(&self, kind: MemoryKind, at: DeviceAddress, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { (self.table.free)(self.raw, kind, at, bytes) }.into_result()
    }

    pub unsafe fn pin(&self, host: usize, bytes: usize) -> Result<DeviceAddress> {
        // SAFETY: the caller's promise.
        unsafe { (self.table.pin)(self.raw, host, bytes) }.into_result()
    }

    pub unsafe fn unpin(&self, host: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { (self.table.unpin)(self.raw, host) }.into_result()
    }

    pub fn knows_address(&self, address: usize) -> bool {
        (self.table.knows_address)(self.raw, address)
    }

    pub fn label(&self, label: Label, address: DeviceAddress, bytes: usize, name: &str) {
        (self.table.label)(self.raw, label, address, bytes, name.as_bytes().into());
    }

    pub fn create_stream(&self) -> Result<Stream> {
        let raw = (self.table.create_stream)(self.raw).into_result()?;
        Ok(Stream(self.own(raw, self.table.drop_stream)))
    }

    pub unsafe fn adopt_stream(&self, native: *mut c_void) -> Result<Stream> {
        // SAFETY: the caller's promise.
        let raw = unsafe { (self.table.adopt_stream)(self.raw, native) }.into_result()?;
        Ok(Stream(self.own(raw, self.table.drop_stream)))
    }

    pub fn create_event(&self, timed: bool) -> Result<Event> {
        let raw = (self.table.create_event)(self.raw, timed).into_result()?;
        Ok(Event(self.own(raw, self.table.drop_event)))
    }

    pub unsafe fn load(&self, image: &[u8]) -> Result<Module> {
        // SAFETY: the caller's promise.
        let raw = unsafe { (self.table.load)(self.raw, image.into()) }.into_result()?;
        Ok(Module(self.own(raw, self.table.drop_module)))
    }

    fn own(&self, raw: NonNull<Opaque>, drop: unsafe extern "C" fn(NonNull<Opaque>)) -> Handle {
        let device = *self;
        Handle { device, raw, drop }
    }
}

/// An object of the plugin's, with the device that made it.
#[repr(C)]
struct Handle {
    device: Device,
    raw: NonNull<Opaque>,
    drop: unsafe extern "C" fn(NonNull<Opaque>),
}

// SAFETY: the trait requires every handle type to be `Send` and `Sync`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    #[inline]
    fn parts(&self) -> (&'static Table, &'static Opaque, &Opaque) {
        // SAFETY: the object lives until `self` is dropped.
        (self.device.table, self.device.raw, unsafe {
            self.raw.as_ref()
        })
    }

    /// The object of another handle, which must come from the same device.
    #[inline]
    fn sibling<'a>(&self, other: &'a Self) -> &'a Opaque {
        let (table, device, object) = other.parts();
        assert!(ptr::eq(table, self.device.table) && ptr::eq(device, self.device.raw));
        object
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: `drop` is the table's entry for this kind of handle, and runs once.
        unsafe { (self.drop)(self.raw) }
    }
}

pub struct Stream(Handle);

#[expect(clippy::missing_safety_doc, reason = "the trait states the contracts")]
impl Stream {
    pub fn wait(&self) -> Result<()> {
        let (table, device, stream) = self.0.parts();
        (table.wait)(device, stream).into_result()
    }

    pub fn is_idle(&self) -> Result<bool> {
        let (table, device, stream) = self.0.parts();
        (table.is_idle)(device, stream).into_result()
    }

    pub fn native_handles(&self) -> NativeHandles {
        let (table, device, stream) = self.0.parts();
        (table.native_handles)(device, stream)
    }

    pub unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        let (table, device, stream) = self.0.parts();
        // SAFETY: the caller's promise.
        unsafe { (table.copy)(device, stream, transfer) }.into_result()
    }

    pub unsafe fn copy_rectangle(&self, rectangle: &Rectangle) -> Result<()> {
        let (table, device, stream) = self.0.parts();
        // SAFETY: the caller's promise.
        unsafe { (table.copy_rectangle)(device, stream, rectangle) }.into_result()
    }

    /// A peer of another plugin is [`ErrorKind::Unsupported`].
    pub unsafe fn copy_from_peer(&self, peer: &Device, transfer: &Transfer) -> Result<()> {
        let (table, device, stream) = self.0.parts();
        if !ptr::eq(table, peer.table) {
            let cause = "the devices belong to different plugins";
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        // SAFETY: the caller's promise; the peer has this plugin's device type.
        unsafe { (table.copy_from_peer)(device, stream, peer.raw, transfer) }.into_result()
    }

    pub unsafe fn fill(&self, address: DeviceAddress, value: u8, bytes: usize) -> Result<()> {
        let (table, device, stream) = self.0.parts();
        // SAFETY: the caller's promise.
        unsafe { (table.fill)(device, stream, address, value, bytes) }.into_result()
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        let (table, device, stream) = self.0.parts();
        (table.record)(device, stream, self.0.sibling(&event.0)).into_result()
    }

    pub fn wait_in_stream(&self, event: &Event) -> Result<()> {
        let (table, device, stream) = self.0.parts();
        (table.wait_in_stream)(device, stream, self.0.sibling(&event.0)).into_result()
    }

    #[inline]
    pub unsafe fn launch(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        let (table, device, stream) = self.0.parts();
        let kernel = self.0.sibling(&kernel.handle);
        // SAFETY: the caller's promise.
        unsafe { (table.launch)(device, stream, kernel, launch) }.into_result()
    }
}

pub struct Event(Handle);

impl Event {
    pub fn wait(&self) -> Result<()> {
        let (table, device, event) = self.0.parts();
        (table.wait_for_event)(device, event).into_result()
    }

    pub fn elapsed_ns_since(&self, start: &Self) -> Result<u64> {
        let (table, device, end) = self.0.parts();
        (table.elapsed_ns)(device, self.0.sibling(&start.0), end).into_result()
    }
}

#[repr(transparent)]
pub struct Module(Handle);

#[expect(clippy::missing_safety_doc, reason = "the trait states the contracts")]
impl Module {
    pub unsafe fn run_constructors(&self) -> Result<()> {
        let (table, device, module) = self.0.parts();
        // SAFETY: the caller's promise.
        unsafe { (table.run_constructors)(device, module) }.into_result()
    }

    pub unsafe fn run_destructors(&self) -> Result<()> {
        let (table, device, module) = self.0.parts();
        // SAFETY: the caller's promise.
        unsafe { (table.run_destructors)(device, module) }.into_result()
    }

    pub fn global(&self, name: &str) -> Result<Option<Global>> {
        let (table, device, module) = self.0.parts();
        match (table.global)(device, module, name.as_bytes().into()).into_result()? {
            Maybe::Present(global) => Ok(Some(global)),
            Maybe::Absent => Ok(None),
        }
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (table, device, module) = self.0.parts();
        let found = (table.kernel)(device, module, name.as_bytes().into()).into_result()?;
        Ok(Kernel {
            handle: self.0.device.own(found.handle, table.drop_kernel),
            info: found.info,
        })
    }
}

pub struct Kernel {
    handle: Handle,
    info: KernelInfo,
}

impl Kernel {
    #[inline]
    pub fn info(&self) -> &KernelInfo {
        &self.info
    }

    /// # Safety
    /// The kernel's module is alive.
    pub unsafe fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        let (table, device, kernel) = self.handle.parts();
        (table.resident_blocks)(device, kernel, threads, dynamic_shared_bytes).into_result()
    }
}

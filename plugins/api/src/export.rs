//! The plugin's side of the table: each entry forwards to the trait.
//!
//! The entries are `extern "C"`, so a panic in a plugin aborts instead of unwinding into the core.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::NonNull;

use crate::table::{FoundKernel, Maybe, Outcome, Status, Table, TablePointer, VERSION};
use crate::{
    Device, DeviceAddress, DeviceInfo, Global, Label, Launch, MemoryKind, NativeHandles, Platform,
    Rectangle, Slice, Transfer,
};

/// Makes this crate a plugin: `export_plugin!(omptarget_plugin_cuda, Cuda)`.
///
/// The symbol is `omptarget_plugin_<family>`, so that several plugins can be linked together.
#[macro_export]
macro_rules! export_plugin {
    ($symbol:ident, $platform:ty) => {
        /// The plugin's table.
        #[unsafe(no_mangle)]
        pub extern "C" fn $symbol() -> $crate::TablePointer {
            $crate::table_of::<$platform>()
        }
    };
}

#[doc(hidden)]
pub fn table_of<P: Platform>() -> TablePointer {
    let table: &'static Table<_, _, _, _, _, _> = &const {
        Table {
            version: VERSION,
            open: open::<P>,
            devices,
            open_device,
            allocate,
            free,
            pin,
            unpin,
            label,
            create_stream,
            adopt_stream,
            drop_stream: drop_handle,
            wait,
            is_idle,
            native_handles,
            copy,
            copy_rectangle,
            copy_from_peer,
            fill,
            create_event,
            drop_event: drop_handle,
            record,
            wait_in_stream,
            wait_for_event,
            elapsed_ns,
            load,
            drop_module: drop_handle,
            run_constructors,
            run_destructors,
            global,
            kernel,
            drop_kernel: drop_handle,
            resident_blocks,
            launch,
            knows_address,
        }
    };
    TablePointer(NonNull::from(table).cast())
}

fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn handle<T>(value: T) -> NonNull<T> {
    Box::leak(Box::new(value)).into()
}

unsafe extern "C" fn drop_handle<T>(handle: NonNull<T>) {
    // SAFETY: the client passes each result of `handle` here once.
    drop(unsafe { Box::from_raw(handle.as_ptr()) });
}

fn text(bytes: Slice<'_, u8>) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.get())
}

/// Defines entries that pass their arguments on unchanged to the method of the same name.
macro_rules! forward {
    () => {};
    (fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty; $($rest:tt)*) => {
        extern "C" fn $name<D: Device>(device: &D, $($argument: $type),*) -> $result {
            device.$name($($argument),*).into()
        }
        forward!($($rest)*);
    };
    (unsafe fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty; $($rest:tt)*) => {
        unsafe extern "C" fn $name<D: Device>(device: &D, $($argument: $type),*) -> $result {
            // SAFETY: the entry has the method's contract.
            unsafe { device.$name($($argument),*) }.into()
        }
        forward!($($rest)*);
    };
}

forward! {
    fn allocate(kind: MemoryKind, bytes: usize) -> Outcome<DeviceAddress>;
    unsafe fn free(kind: MemoryKind, address: DeviceAddress, bytes: usize) -> Status;
    unsafe fn pin(host: usize, bytes: usize) -> Outcome<DeviceAddress>;
    unsafe fn unpin(host: usize) -> Status;
    fn knows_address(address: usize) -> bool;
    fn wait(stream: &D::Stream) -> Status;
    fn is_idle(stream: &D::Stream) -> Outcome<bool>;
    fn native_handles(stream: &D::Stream) -> NativeHandles;
    unsafe fn copy(stream: &D::Stream, transfer: &Transfer) -> Status;
    unsafe fn copy_rectangle(stream: &D::Stream, rectangle: &Rectangle) -> Status;
    unsafe fn copy_from_peer(stream: &D::Stream, peer: &D, transfer: &Transfer) -> Status;
    unsafe fn fill(stream: &D::Stream, address: DeviceAddress, value: u8, bytes: usize) -> Status;
    fn record(stream: &D::Stream, event: &D::Event) -> Status;
    fn wait_in_stream(stream: &D::Stream, event: &D::Event) -> Status;
    fn wait_for_event(event: &D::Event) -> Status;
    fn elapsed_ns(start: &D::Event, end: &D::Event) -> Outcome<u64>;
    unsafe fn run_constructors(module: &D::Module) -> Status;
    unsafe fn run_destructors(module: &D::Module) -> Status;
    fn resident_blocks(kernel: &D::Kernel, threads: u32, shared_bytes: u32) -> Outcome<u32>;
    unsafe fn launch(stream: &D::Stream, kernel: &D::Kernel, launch: &Launch<'_>) -> Status;
}

extern "C" fn open<P: Platform>() -> Outcome<&'static P> {
    P::open().map(forever).into()
}

extern "C" fn devices<P: Platform>(platform: &'static P) -> Slice<'static, DeviceInfo> {
    platform.devices().into()
}

extern "C" fn open_device<P: Platform>(
    platform: &'static P,
    index: usize,
    number: i32,
) -> Outcome<&'static P::Device> {
    platform.open_device(index, number).map(forever).into()
}

extern "C" fn label<D: Device>(
    device: &D,
    label: Label,
    address: DeviceAddress,
    bytes: usize,
    name: Slice<'_, u8>,
) {
    device.label(label, address, bytes, &text(name));
}

extern "C" fn create_stream<D: Device>(device: &'static D) -> Outcome<NonNull<D::Stream>> {
    device.create_stream().map(handle).into()
}

unsafe extern "C" fn adopt_stream<D: Device>(
    device: &'static D,
    native: *mut c_void,
) -> Outcome<NonNull<D::Stream>> {
    // SAFETY: the entry has the method's contract.
    unsafe { device.adopt_stream(native) }.map(handle).into()
}

extern "C" fn create_event<D: Device>(
    device: &'static D,
    timed: bool,
) -> Outcome<NonNull<D::Event>> {
    device.create_event(timed).map(handle).into()
}

unsafe extern "C" fn load<D: Device>(
    device: &'static D,
    image: Slice<'_, u8>,
) -> Outcome<NonNull<D::Module>> {
    // SAFETY: the entry has the method's contract.
    unsafe { device.load(&image) }.map(handle).into()
}

extern "C" fn global<D: Device>(
    device: &D,
    module: &D::Module,
    name: Slice<'_, u8>,
) -> Outcome<Maybe<Global>> {
    let found = device.global(module, &text(name));
    found
        .map(|global| global.map_or(Maybe::Absent, Maybe::Present))
        .into()
}

extern "C" fn kernel<D: Device>(
    device: &D,
    module: &D::Module,
    name: Slice<'_, u8>,
) -> Outcome<FoundKernel<D::Kernel>> {
    let found = device.kernel(module, &text(name));
    found
        .map(|(kernel, info)| FoundKernel {
            handle: handle(kernel),
            info,
        })
        .into()
}

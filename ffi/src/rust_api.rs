//! The table through which the Rust API reaches the process's runtime.
//!
//! The API may be in a program of another age, built by another compiler, so only `repr(C)` types
//! cross. Streams, events and launches go through a plugin table, which `rust_devices.rs` fills in.

use std::ffi::c_void;
use std::ptr::NonNull;

use omptarget_core::internal::{
    self as core, Construct, ConstructKind, Location, MapFlags, MapItem, Result, Side, Strided,
    Timing, run_data,
};
use omptarget_plugin_api::{
    self as plugin, DeviceAddress, DeviceInfo, ErrorKind, MemoryKind, Outcome, Slice, Status,
    client,
};

use crate::process::runtime;
use crate::rust_devices::{self, device, flatten};
use crate::{devices, rank};

/// Raise it with each call that is added to the end of [`Table`]. Nothing else here may change.
const REVISION: u32 = 2;

/// What a program asks for: how much it knows of the plugin table, and of this one.
pub const VERSION: u32 = plugin::VERSION << 16 | REVISION;

/// Stands for the host's memory in [`Table::copy`].
pub const HOST: i32 = -1;

/// Devices are named by their numbers, which [`discover`](Self::discover) has vouched for.
#[repr(C)]
pub struct Table {
    /// Numbers all of the machine's devices and counts them. Having none is an error that says why.
    pub discover: extern "C" fn() -> Outcome<i32>,
    pub default_device: extern "C" fn() -> i32,
    pub describe: extern "C" fn(i32) -> Description,
    pub open: extern "C" fn(i32) -> Outcome<client::Device>,
    /// Allocates at least one byte.
    pub allocate: extern "C" fn(i32, MemoryKind, usize) -> Outcome<DeviceAddress>,
    pub free: unsafe extern "C" fn(i32, DeviceAddress) -> Status,
    /// Zeroes at least one byte, and waits for it.
    pub zero: unsafe extern "C" fn(i32, DeviceAddress, usize) -> Status,
    /// Copies at least one byte to the first place from the second, and waits for it.
    pub copy: unsafe extern "C" fn(i32, usize, i32, usize, usize) -> Status,
    /// Takes a step for a range of host memory, of at least one byte, and waits for it. On entry,
    /// the answer is the range's address on the device.
    pub map: unsafe extern "C" fn(i32, MapStep, usize, usize) -> Outcome<DeviceAddress>,
    /// Loads an image that suits the device, and runs its constructors.
    pub load: unsafe extern "C" fn(i32, Slice<'_, u8>) -> Outcome<Loaded>,
    pub unload: unsafe extern "C" fn(&Loaded),

    /// Has the function called with the pointer, as the named kernel of a synchronous device.
    pub call_kernel: unsafe extern "C" fn(
        i32,
        Slice<'_, u8>,
        unsafe extern "C" fn(*const c_void),
        *const c_void,
    ) -> Status,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    /// The family's name.
    pub family: Slice<'static, u8>,
    /// Its place among the devices of its family.
    pub index: usize,
    pub info: &'static DeviceInfo,
}

#[repr(u32)]
#[derive(Clone, Copy)]
pub enum MapStep {
    Enter,
    UpdateDevice,
    UpdateHost,
    Exit,
}

#[repr(C)]
pub struct Loaded {
    /// Valid until it is unloaded.
    pub module: NonNull<client::Module>,
    _reserved: usize,
}

static TABLE: Table = Table {
    discover,
    default_device,
    describe,
    open,
    allocate,
    free,
    zero,
    copy,
    map,
    load,
    unload,
    call_kernel,
};

/// Null for a program that knows calls which this library lacks.
#[export]
extern "C" fn omptarget_rs_table(version: u32) -> Option<&'static Table> {
    (version >> 16 <= plugin::VERSION && version & 0xffff <= REVISION).then_some(&TABLE)
}

extern "C" fn discover() -> Outcome<i32> {
    // The devices that suit the program's own images keep the lowest numbers.
    devices::count();
    devices::__tgt_init_all_rtls();
    let reason = match devices::count() {
        0 if devices::is_disabled() => "OMP_TARGET_OFFLOAD is disabled".into(),
        0 => format!("no plugin found one{}", runtime().describe_devices()),
        count => return Ok(count as i32).into(),
    };
    Err(plugin::Error::new(ErrorKind::Unavailable, reason)).into()
}

extern "C" fn default_device() -> i32 {
    rank::default_device()
}

extern "C" fn describe(number: i32) -> Description {
    let device = device(number);
    Description {
        family: device.family().name().as_bytes().into(),
        index: device.index(),
        info: device.info(),
    }
}

extern "C" fn open(number: i32) -> Outcome<client::Device> {
    rust_devices::open(number).into()
}

extern "C" fn allocate(number: i32, kind: MemoryKind, bytes: usize) -> Outcome<DeviceAddress> {
    rust_devices::open(number)
        .and_then(|device| device.allocate(kind, bytes))
        .into()
}

unsafe extern "C" fn free(number: i32, address: DeviceAddress) -> Status {
    // SAFETY: the caller is done with the memory.
    unsafe { device(number).free(address) }
        .map_err(flatten)
        .into()
}

unsafe extern "C" fn zero(number: i32, address: DeviceAddress, bytes: usize) -> Status {
    // SAFETY: the caller vouches for the range.
    unsafe { device(number).fill(address, 0, bytes) }
        .map_err(flatten)
        .into()
}

unsafe extern "C" fn copy(
    to: i32,
    destination: usize,
    from: i32,
    source: usize,
    bytes: usize,
) -> Status {
    let side = |number| match number {
        HOST => Side::Host,
        number => Side::Device(device(number)),
    };
    let run = Strided::contiguous(destination, source, bytes);
    // SAFETY: the caller vouches for both ranges.
    unsafe { core::copy(side(to), side(from), &run) }
        .map_err(flatten)
        .into()
}

unsafe extern "C" fn map(
    number: i32,
    step: MapStep,
    begin: usize,
    bytes: usize,
) -> Outcome<DeviceAddress> {
    use ConstructKind::{EnterData, ExitData, Update};

    // C code cannot delete a held entry. With storage of its own, no kernel touches the borrowed
    // memory. Copies are steps of their own, so an earlier mapping cannot suppress them.
    let held = MapFlags::HOLD | MapFlags::CLOSE;
    let (kind, flags) = match step {
        MapStep::Enter => (EnterData, held | MapFlags::RETURNED),
        MapStep::UpdateDevice => (Update, MapFlags::TO),
        MapStep::UpdateHost => (Update, MapFlags::FROM),
        MapStep::Exit => (ExitData, held),
    };
    let run = || -> Result<_> {
        let mut construct = Construct::begin(device(number), Location::default())?;
        construct.items().push(MapItem {
            begin,
            bytes,
            base: begin,
            flags,
            ..MapItem::default()
        });
        // SAFETY: the caller vouches for the range.
        unsafe { run_data(&mut construct, kind, Timing::Blocking) }?;
        let address = (kind == EnterData).then(|| construct.translated_base(0));
        Ok(address.flatten().unwrap_or_default())
    };
    run().map_err(flatten).into()
}

unsafe extern "C" fn load(number: i32, image: Slice<'_, u8>) -> Outcome<Loaded> {
    // SAFETY: the caller trusts the image.
    let module = rust_devices::open(number).and_then(|device| unsafe { device.load(&image) });
    module
        .map(|module| Loaded {
            module: Box::leak(Box::new(module)).into(),
            _reserved: 0,
        })
        .into()
}

unsafe extern "C" fn unload(loaded: &Loaded) {
    // SAFETY: `load` leaked the box, and the caller is done with it.
    drop(unsafe { Box::from_raw(loaded.module.as_ptr()) });
}

unsafe extern "C" fn call_kernel(
    number: i32,
    name: Slice<'_, u8>,
    function: unsafe extern "C" fn(*const c_void),
    data: *const c_void,
) -> Status {
    // SAFETY: the name is a `str`, and the caller vouches for the call.
    let (name, call) = unsafe { (str::from_utf8_unchecked(name.get()), || function(data)) };
    device(number)
        .call_kernel(name, call)
        .map_err(flatten)
        .into()
}

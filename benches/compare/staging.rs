//! Staged copies to a stand-in device whose link costs nothing, beside `memcpy` on as many threads.

use std::num::NonZero;
use std::thread;
use std::time::Instant;

use omptarget_core::internal::{Runtime, Side, Strided, copy};
use omptarget_plugin_api::client::Plugin;
use omptarget_plugin_api::{
    Device, DeviceAddress, DeviceInfo, Features, Global, KernelInfo, Launch, MemoryKind,
    NativeHandles, Platform, Result, Transfer, table_of,
};

use crate::measure::Figures;

const BYTES: usize = 512 << 20;

/// As many as the runtime takes for a copy of this size.
pub fn threads() -> usize {
    thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(8)
}

/// Returns a function that measures `to`, `from` and `memcpy` once, in GB/s.
pub fn prepare() -> impl Fn() -> Figures {
    const CHOICE: &str = "OMPTARGET_LARGE_COPIES";
    // SAFETY: there is no other thread.
    unsafe { std::env::set_var(CHOICE, "staged") };
    let runtime = Runtime::new(|_| Plugin::open(table_of::<StandIn>()));
    // SAFETY: as above.
    unsafe { std::env::remove_var(CHOICE) };
    runtime.discover_all();
    let device = Side::Device(runtime.device(0).expect("the stand-in has one"));
    let [source, target] = [1u8, 2].map(|byte| vec![byte; BYTES].leak().as_mut_ptr() as usize);
    let rate = |name: &str, work: &dyn Fn()| {
        let start = Instant::now();
        work();
        (
            name.to_owned(),
            BYTES as f64 / start.elapsed().as_nanos() as f64,
        )
    };
    let whole = Strided::contiguous(target, source, BYTES);
    // SAFETY: both arrays have that size, and the stand-in never touches its own side.
    let stage =
        move |to, from| unsafe { copy(to, from, &whole) }.expect("the stand-in never fails");
    let memcpy = move || {
        let share = BYTES / threads();
        // SAFETY: the shares are disjoint parts of the arrays.
        let copy_share = |start: usize| unsafe {
            ((source + start) as *const u8)
                .copy_to_nonoverlapping((target + start) as *mut u8, share)
        };
        thread::scope(|scope| {
            for index in 1..threads() {
                scope.spawn(move || copy_share(index * share));
            }
            copy_share(0);
        });
    };
    move || {
        [
            rate("to", &|| stage(device, Side::Host)),
            rate("from", &|| stage(Side::Host, device)),
            rate("memcpy", &memcpy),
        ]
        .into()
    }
}

#[derive(Clone)]
struct StandIn([DeviceInfo; 1]);

impl Platform for StandIn {
    type Device = Self;

    fn open() -> Result<Self> {
        // SAFETY: it is plain numbers and empty texts.
        let nothing: DeviceInfo = unsafe { std::mem::zeroed() };
        Ok(Self([DeviceInfo {
            features: Features::empty(),
            ..nothing
        }]))
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.0
    }

    fn open_device(&'static self, _: usize, _: i32) -> Result<Self> {
        Ok(self.clone())
    }
}

#[rustfmt::skip]
impl Device for StandIn {
    type Stream = ();
    type Event = ();
    type Module = ();
    type Kernel = ();

    fn allocate(&self, _: MemoryKind, bytes: usize) -> Result<DeviceAddress> {
        Ok(DeviceAddress(vec![3u8; bytes].leak().as_mut_ptr() as usize))
    }

    fn create_stream(&'static self) -> Result<()> { Ok(()) }
    fn create_event(&'static self, _: bool) -> Result<()> { Ok(()) }
    unsafe fn copy(&self, _: &(), _: &Transfer) -> Result<()> { Ok(()) }
    fn record(&self, _: &(), _: &()) -> Result<()> { Ok(()) }
    fn wait_for_event(&self, _: &()) -> Result<()> { Ok(()) }
    fn wait(&self, _: &()) -> Result<()> { Ok(()) }

    // A copy needs none of these.
    unsafe fn free(&self, _: MemoryKind, _: DeviceAddress, _: usize) -> Result<()> { unreachable!() }
    unsafe fn pin(&self, _: usize, _: usize) -> Result<DeviceAddress> { unreachable!() }
    unsafe fn unpin(&self, _: usize) -> Result<()> { unreachable!() }
    fn is_idle(&self, _: &()) -> Result<bool> { unreachable!() }
    fn native_handles(&self, _: &()) -> NativeHandles { unreachable!() }
    unsafe fn copy_from_peer(&self, _: &(), _: &Self, _: &Transfer) -> Result<()> { unreachable!() }
    unsafe fn fill(&self, _: &(), _: DeviceAddress, _: u8, _: usize) -> Result<()> { unreachable!() }
    fn wait_in_stream(&self, _: &(), _: &()) -> Result<()> { unreachable!() }
    fn elapsed_ns(&self, _: &(), _: &()) -> Result<u64> { unreachable!() }
    unsafe fn load(&'static self, _: &[u8]) -> Result<()> { unreachable!() }
    unsafe fn run_constructors(&self, _: &()) -> Result<()> { unreachable!() }
    unsafe fn run_destructors(&self, _: &()) -> Result<()> { unreachable!() }
    fn global(&self, _: &(), _: &str) -> Result<Option<Global>> { unreachable!() }
    fn kernel(&self, _: &(), _: &str) -> Result<((), KernelInfo)> { unreachable!() }
    fn resident_blocks(&self, _: &(), _: u32, _: u32) -> Result<u32> { unreachable!() }
    unsafe fn launch(&self, _: &(), _: &(), _: &Launch<'_>) -> Result<()> { unreachable!() }
}

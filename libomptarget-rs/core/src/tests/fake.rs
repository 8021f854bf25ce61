//! A plugin that does its work in any order that it may, and notices any use of retired storage.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin_api::client::Plugin;
use omptarget_plugin_api::{
    self as plugin, CallingConvention, DeviceAddress, DeviceInfo, Direction, Features, Global,
    KernelInfo, Label, Launch, MemoryKind, NativeHandles, Platform, Transfer, table_of,
};

use super::scheduler::{let_others_run, yield_to_others};
use super::weak_memory;
use crate::internal::*;
use crate::settings::{LargeCopies, Settings};

const REGION: usize = 1;
const IMAGE: &[u8] = b".version 8.0\n.target sm_90\n.address_size 64\n";
pub const POISON: u8 = 0xdd;

/// A kernel's body. It gets the device's memory and the region's arguments.
pub trait Body: Fn(&Memory, &[u64]) + 'static {}

impl<F: Fn(&Memory, &[u64]) + 'static> Body for F {}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Synchronous,
    /// Like a simulated GPU, with red zones.
    Checked,
    /// Like a real one, whose packing is tight.
    Unchecked,
    /// A checked one, of which constructs run ahead.
    Behind,
}

pub const KINDS: [Kind; 4] = [
    Kind::Synchronous,
    Kind::Checked,
    Kind::Unchecked,
    Kind::Behind,
];

thread_local! {
    /// The bytes of device memory that the thread's latest device holds, and its calls for them.
    static HELD: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

pub fn held_bytes() -> usize {
    HELD.get().0
}

pub fn allocations() -> usize {
    HELD.get().1
}

pub fn device(kind: Kind) -> &'static Device {
    device_with(kind, LargeCopies::Fastest)
}

pub fn device_with(kind: Kind, large_copies: LargeCopies) -> &'static Device {
    let table = match kind {
        Kind::Synchronous => table_of::<Fake<true, true>>,
        Kind::Checked | Kind::Behind => table_of::<Fake<false, true>>,
        Kind::Unchecked => table_of::<Fake<false, false>>,
    };
    HELD.take();
    let mut settings = Settings::from_environment();
    (settings.runs_ahead, settings.large_copies) = (matches!(kind, Kind::Behind), large_copies);
    let runtime = Runtime::with_settings(settings, Box::new(move |_| Plugin::open(table())));
    let kernel = Symbol {
        kind: SymbolKind::Kernel,
        host: REGION,
        bytes: 0,
        name: "body".into(),
    };
    runtime.register(Module::new(0, vec![IMAGE], vec![kernel], false));
    assert_eq!(runtime.device_count(), 1);
    let device = runtime.device(0).unwrap();
    // Shuttle's threads are all one to the turnstile, so set-up is done before they start.
    drop(Construct::begin(device, Location::default()).unwrap());
    device
}

pub fn item(begin: usize, bytes: usize, flags: MapFlags) -> MapItem {
    MapItem {
        begin,
        bytes,
        base: begin,
        flags,
        ..MapItem::default()
    }
}

pub fn attachment(pointer: usize, pointee: usize) -> MapItem {
    MapItem {
        base: pointee,
        pointee,
        ..item(pointer, 8, MapFlags::ATTACH)
    }
}

/// Runs a construct to its end. The items are valid memory, as all tests see to.
pub fn run(
    device: &'static Device,
    kind: ConstructKind,
    timing: Timing,
    items: &[MapItem],
    body: impl Body,
) -> Result<()> {
    let deferred = start(device, kind, timing, items, body)?;
    while let Some(deferred) = deferred
        && !deferred.poll(device.runtime)?
    {
        yield_to_others();
    }
    Ok(())
}

/// The caller polls the result to its end.
pub fn start(
    device: &'static Device,
    kind: ConstructKind,
    timing: Timing,
    items: &[MapItem],
    body: impl Body,
) -> Result<Option<Deferred>> {
    let mut construct = Construct::begin(device, Location::default())?;
    let request = LaunchRequest {
        region: REGION,
        teams: [1; 3],
        threads: [1; 3],
        trip_count: 0,
        dynamic_shared_bytes: 0,
        is_exact: true,
        environment: EnvironmentArgument::None,
        convention: CallingConvention::Integers,
    };
    construct.items().extend(items);
    // SAFETY: the items outlive the construct, which is polled to its end.
    let deferred = unsafe {
        if kind == ConstructKind::Target {
            let body: Box<dyn Body> = Box::new(body);
            construct.items().push(item(
                Box::into_raw(Box::new(body)) as usize,
                0,
                MapFlags::LITERAL | MapFlags::ARGUMENT,
            ));
            run_region(&mut construct, &request, timing)?
        } else {
            run_data(&mut construct, kind, timing)?
        }
    };
    Ok(deferred)
}

struct Fake<const SYNCHRONOUS: bool, const CHECKED: bool>([DeviceInfo; 1]);

impl<const SYNCHRONOUS: bool, const CHECKED: bool> Platform for Fake<SYNCHRONOUS, CHECKED> {
    type Device = Memory;

    fn open() -> plugin::Result<Self> {
        let mut features = Features::empty();
        features.set(Features::CHECKS_LABELS, CHECKED);
        features.set(Features::SYNCHRONOUS, SYNCHRONOUS);
        Ok(Self([DeviceInfo {
            name: "fake".into(),
            architecture: "sm_90".into(),
            uid: "fake".into(),
            features,
            memory_bytes: 1 << 30,
            allocation_alignment: 256,
            clock_hz: 1,
            compute_units: 1,
            warp_size: 1,
            threads_per_compute_unit: 1,
            max_threads_per_block: 1,
            default_threads_per_block: 1,
            max_blocks: 1,
            max_shared_bytes_per_block: 0,
        }]))
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.0
    }

    fn open_device(&'static self, _: usize, _: i32) -> plugin::Result<Memory> {
        Ok(Memory {
            is_synchronous: SYNCHRONOUS,
            is_checked: CHECKED,
            live: Mutex::default(),
            streams: Mutex::default(),
            calls: AtomicUsize::new(0),
        })
    }
}

pub struct Memory {
    is_synchronous: bool,
    is_checked: bool,
    /// From the start of each live part to its end.
    live: Mutex<BTreeMap<usize, usize>>,
    streams: Mutex<Vec<Stream>>,
    calls: AtomicUsize,
}

/// A stream's number, and how much of its work has to finish.
type Point = (usize, usize);

#[derive(Clone)]
enum Work {
    Copy(Transfer),
    Kernel(Vec<u64>),
    Wait(Point),
}

#[derive(Default)]
struct Stream {
    work: VecDeque<Work>,
    finished: usize,
    is_running: bool,
}

impl Memory {
    fn check(&self, address: usize) -> *mut u64 {
        let live = self.live.lock().unwrap();
        let part = live.range(..=address).next_back();
        assert!(
            !self.is_checked || part.is_some_and(|(_, &end)| address < end),
            "{address:#x} is not live"
        );
        address as *mut u64
    }

    pub fn read(&self, address: u64) -> u64 {
        weak_memory::read(address as usize);
        // SAFETY: it is live.
        unsafe { self.check(address as usize).read() }
    }

    pub fn write(&self, address: u64, value: u64) {
        weak_memory::write(address as usize);
        // SAFETY: it is live.
        unsafe { self.check(address as usize).write(value) }
    }

    fn with<T>(&self, stream: usize, visit: impl FnOnce(&mut Stream) -> T) -> T {
        // A driver orders the calls on one stream, and no others.
        weak_memory::synchronise_on(stream);
        visit(&mut self.streams.lock().unwrap()[stream])
    }

    fn end_of(&self, stream: usize) -> Point {
        (
            stream,
            self.with(stream, |stream| stream.finished + stream.work.len()),
        )
    }

    /// Most work is done as late as it may be, but now and then some stream's copy goes early.
    fn queue(&self, stream: usize, work: Work) -> plugin::Result<()> {
        self.with(stream, |stream| stream.work.push_back(work));
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        let early = call / 3 % self.streams.lock().unwrap().len();
        if self.is_synchronous {
            self.reach(self.end_of(stream));
        } else if call.is_multiple_of(3)
            && self.with(early, |stream| {
                matches!(stream.work.front(), Some(Work::Copy(_)))
            })
        {
            self.step(early);
        }
        Ok(())
    }

    fn reach(&self, (stream, count): Point) {
        let_others_run();
        while self.with(stream, |stream| stream.finished) < count {
            self.step(stream);
            yield_to_others();
        }
    }

    /// Does the stream's first piece of work, unless another thread is at it.
    fn step(&self, stream: usize) {
        let take = |stream: &mut Stream| {
            let work = stream.work.front().filter(|_| !stream.is_running).cloned();
            stream.is_running |= work.is_some();
            work
        };
        match self.with(stream, take) {
            None => return,
            Some(Work::Wait(point)) => self.reach(point),
            Some(Work::Copy(copy)) => {
                let is_in = copy.direction == Direction::ToDevice;
                self.check(if is_in { copy.destination } else { copy.source });
                weak_memory::copy(copy.source, copy.destination, copy.bytes);
                // SAFETY: the core vouches for queued work.
                unsafe {
                    ptr::copy(
                        copy.source as *const u8,
                        copy.destination as *mut u8,
                        copy.bytes,
                    )
                };
            }
            Some(Work::Kernel(arguments)) => {
                let (body, arguments) = arguments.split_last().unwrap();
                // SAFETY: `run` hands over the body, as the last argument.
                unsafe { Box::from_raw(*body as *mut Box<dyn Body>)(self, arguments) };
            }
        }
        self.with(stream, |stream| {
            stream.work.pop_front();
            (stream.finished, stream.is_running) = (stream.finished + 1, false);
        });
    }
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 256).unwrap()
}

#[rustfmt::skip]
impl plugin::Device for Memory {
    type Stream = usize;
    type Event = Mutex<Point>;
    type Module = ();
    type Kernel = ();

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> plugin::Result<DeviceAddress> {
        if kind == MemoryKind::Device {
            HELD.set((held_bytes() + bytes, allocations() + 1));
        }
        // SAFETY: the size is not zero.
        Ok(DeviceAddress(unsafe { alloc(layout(bytes)) } as usize))
    }

    unsafe fn free(&self, _: MemoryKind, address: DeviceAddress, bytes: usize) -> plugin::Result<()> {
        HELD.set((held_bytes() - bytes, allocations()));
        // SAFETY: the caller's promise.
        unsafe { dealloc(address.0 as *mut u8, layout(bytes)) };
        Ok(())
    }

    fn label(&self, label: Label, address: DeviceAddress, bytes: usize, _: &str) {
        let (mut live, end) = (self.live.lock().unwrap(), address.0 + bytes);
        match label {
            Label::Pool | Label::HostMemory | Label::Tentative => return,
            Label::Live => {
                assert!(live.range(..end).next_back().is_none_or(|(_, &other)| other <= address.0), "handed out twice");
                live.insert(address.0, end);
            }
            Label::Retired => assert_eq!(live.remove(&address.0), Some(end)),
        }
        // SAFETY: the part lies in one of our allocations.
        unsafe { ptr::write_bytes(address.0 as *mut u8, POISON, bytes) };
    }

    fn create_stream(&'static self) -> plugin::Result<usize> {
        let mut streams = self.streams.lock().unwrap();
        streams.push(Stream::default());
        Ok(streams.len() - 1)
    }

    fn is_idle(&self, &stream: &usize) -> plugin::Result<bool> {
        let_others_run();
        self.step(stream);
        Ok(self.with(stream, |stream| stream.work.is_empty()))
    }

    fn record(&self, &stream: &usize, event: &Mutex<Point>) -> plugin::Result<()> {
        let_others_run();
        *event.lock().unwrap() = self.end_of(stream);
        Ok(())
    }

    fn wait_in_stream(&self, &stream: &usize, event: &Mutex<Point>) -> plugin::Result<()> {
        let_others_run();
        let point = *event.lock().unwrap();
        self.queue(stream, Work::Wait(point))
    }

    fn wait_for_event(&self, event: &Mutex<Point>) -> plugin::Result<()> {
        let point = *event.lock().unwrap();
        self.reach(point);
        Ok(())
    }

    fn wait(&self, &stream: &usize) -> plugin::Result<()> {
        self.reach(self.end_of(stream));
        Ok(())
    }

    unsafe fn copy(&self, &stream: &usize, transfer: &Transfer) -> plugin::Result<()> {
        self.queue(stream, Work::Copy(*transfer))
    }

    unsafe fn launch(&self, &stream: &usize, _: &(), launch: &Launch<'_>) -> plugin::Result<()> {
        self.queue(stream, Work::Kernel(launch.arguments.to_vec()))
    }

    fn kernel(&self, _: &(), _: &str) -> plugin::Result<((), KernelInfo)> {
        Ok(((), KernelInfo { max_threads_per_block: 1, static_shared_bytes: 0 }))
    }

    fn create_event(&'static self, _: bool) -> plugin::Result<Mutex<Point>> { Ok(Mutex::default()) }
    unsafe fn load(&'static self, _: &[u8]) -> plugin::Result<()> { Ok(()) }
    unsafe fn run_constructors(&self, _: &()) -> plugin::Result<()> { Ok(()) }
    fn global(&self, _: &(), _: &str) -> plugin::Result<Option<Global>> { Ok(None) }

    // Constructs need none of these.
    unsafe fn run_destructors(&self, _: &()) -> plugin::Result<()> { unreachable!() }
    unsafe fn pin(&self, _: usize, _: usize) -> plugin::Result<DeviceAddress> { unreachable!() }
    unsafe fn unpin(&self, _: usize) -> plugin::Result<()> { unreachable!() }
    fn native_handles(&self, _: &usize) -> NativeHandles { unreachable!() }
    unsafe fn copy_from_peer(&self, _: &usize, _: &Self, _: &Transfer) -> plugin::Result<()> { unreachable!() }
    unsafe fn fill(&self, _: &usize, _: DeviceAddress, _: u8, _: usize) -> plugin::Result<()> { unreachable!() }
    fn elapsed_ns(&self, _: &Mutex<Point>, _: &Mutex<Point>) -> plugin::Result<u64> { unreachable!() }
    fn resident_blocks(&self, _: &(), _: u32, _: u32) -> plugin::Result<u32> { unreachable!() }
}

//! What a plugin implements, with the contract of each call.

use std::ffi::c_void;

use crate::{
    DeviceAddress, DeviceInfo, Error, ErrorKind, Global, KernelInfo, Label, Launch, MemoryKind,
    NativeHandles, Rectangle, Result, Transfer,
};

/// One family of devices. Once opened it lives until the process ends.
pub trait Platform: Send + Sync + Sized + 'static {
    type Device: Device;

    /// Loads the driver and lists its devices, without opening any.
    ///
    /// No driver or no device is [`Unavailable`](crate::ErrorKind::Unavailable), with the reason.
    /// Racing threads may each call this, one of them inside the dynamic loader, so it must not
    /// wait for another call to finish.
    fn open() -> Result<Self>;

    fn devices(&self) -> &[DeviceInfo];

    /// Opens `devices()[index]`, which OpenMP programs know as device `number`.
    fn open_device(&'static self, index: usize, number: i32) -> Result<Self::Device>;
}

/// An open device. It lives until the process ends, and any thread may call it at any time.
///
/// Work in one stream runs in order, and no earlier than the call that queued it. It has only
/// certainly finished once [`wait`](Self::wait) returns or [`is_idle`](Self::is_idle) says so:
/// until then, all host memory that it names stays valid and untouched. A stream is used by one
/// thread at a time, though not always the same one. Dropping a handle releases it, and must
/// tolerate a driver that has shut down.
pub trait Device: Send + Sync + Sized + 'static {
    type Stream: Send + Sync;
    type Event: Send + Sync;
    type Module: Send + Sync;
    /// Usable while its module lives; it may be dropped later than that.
    type Kernel: Send + Sync;

    /// Allocates at least one byte. Any size that cannot be had, however absurd, is
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<DeviceAddress>;

    /// # Safety
    /// The arguments are those of one live allocation, which no unfinished work uses.
    unsafe fn free(&self, kind: MemoryKind, address: DeviceAddress, bytes: usize) -> Result<()>;

    /// Page-locks host memory and returns the address at which kernels see it.
    ///
    /// # Safety
    /// The range is valid host memory until it is unpinned.
    unsafe fn pin(&self, host: usize, bytes: usize) -> Result<DeviceAddress>;

    /// # Safety
    /// `host` starts a pinned range, which no unfinished work uses.
    unsafe fn unpin(&self, host: usize) -> Result<()>;

    /// Whether the driver has allocated or page-locked the byte at `address`, for whichever library.
    /// If the driver fails, the answer is true.
    fn knows_address(&self, _address: usize) -> bool {
        false
    }

    /// The parts of pools are labelled only with
    /// [`Features::CHECKS_LABELS`](crate::Features::CHECKS_LABELS).
    fn label(&self, _label: Label, _address: DeviceAddress, _bytes: usize, _name: &str) {}

    /// A stream that is ordered against no other.
    fn create_stream(&'static self) -> Result<Self::Stream>;

    /// A stream that queues its work in one of the program's, and leaves that alive when dropped.
    ///
    /// # Safety
    /// `native` is what [`NativeHandles::stream`] would be, and outlives the result.
    unsafe fn adopt_stream(&'static self, _native: *mut c_void) -> Result<Self::Stream> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "this kind of device cannot use another library's stream",
        ))
    }

    /// Blocks until the stream's work has finished, and reports its failure.
    fn wait(&self, stream: &Self::Stream) -> Result<()>;

    /// Like [`wait`](Self::wait) if it returns true, but does not block.
    fn is_idle(&self, stream: &Self::Stream) -> Result<bool>;

    fn native_handles(&self, stream: &Self::Stream) -> NativeHandles;

    /// Queues a copy. Host memory may be pageable or pinned.
    ///
    /// # Safety
    /// Both ranges are valid, and do not overlap, until the copy has finished.
    unsafe fn copy(&self, stream: &Self::Stream, transfer: &Transfer) -> Result<()>;

    /// Queues a pitched copy.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), for every row.
    unsafe fn copy_rectangle(&self, stream: &Self::Stream, rectangle: &Rectangle) -> Result<()> {
        rectangle.row_transfers().try_for_each(|row| {
            // SAFETY: the caller vouches for every row.
            unsafe { self.copy(stream, &row) }
        })
    }

    /// Queues a copy from `peer`'s memory to this device's. If the answer is
    /// [`Unsupported`](crate::ErrorKind::Unsupported), the core goes through the host.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn copy_from_peer(
        &self,
        stream: &Self::Stream,
        peer: &Self,
        transfer: &Transfer,
    ) -> Result<()>;

    /// Queues setting at least one byte, at any alignment.
    ///
    /// # Safety
    /// The range is valid device memory until the work has finished.
    unsafe fn fill(
        &self,
        stream: &Self::Stream,
        address: DeviceAddress,
        value: u8,
        bytes: usize,
    ) -> Result<()>;

    /// Only `timed` events can be given to [`elapsed_ns`](Self::elapsed_ns).
    fn create_event(&'static self, timed: bool) -> Result<Self::Event>;

    /// Makes `event` stand for the work queued in `stream` so far.
    fn record(&self, stream: &Self::Stream, event: &Self::Event) -> Result<()>;

    /// Holds back `stream`'s later work until what `event` now stands for has finished.
    fn wait_in_stream(&self, stream: &Self::Stream, event: &Self::Event) -> Result<()>;

    fn wait_for_event(&self, event: &Self::Event) -> Result<()>;

    /// Device time between two events that have both finished.
    fn elapsed_ns(&self, start: &Self::Event, end: &Self::Event) -> Result<u64>;

    /// Loads a private copy of an image that `omptarget-image` has parsed and found suitable.
    /// The bytes may be unaligned and unterminated, and are gone after the call.
    ///
    /// # Safety
    /// The image is trusted code. A host image's constructors run here.
    unsafe fn load(&'static self, image: &[u8]) -> Result<Self::Module>;

    /// Runs a GPU image's constructors and waits for them. Called once, after the core has
    /// written the device environment.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    unsafe fn run_constructors(&self, module: &Self::Module) -> Result<()>;

    /// The counterpart, called at most once: before the module is dropped, or at exit.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    unsafe fn run_destructors(&self, module: &Self::Module) -> Result<()>;

    /// `None` if the image has no such variable, which is normal for optional ones.
    fn global(&self, module: &Self::Module, name: &str) -> Result<Option<Global>>;

    /// A missing kernel is an error.
    fn kernel(&self, module: &Self::Module, name: &str) -> Result<(Self::Kernel, KernelInfo)>;

    /// How many blocks of this shape the whole device runs at once; at least one.
    fn resident_blocks(
        &self,
        kernel: &Self::Kernel,
        threads_per_block: u32,
        dynamic_shared_bytes: u32,
    ) -> Result<u32>;

    /// Queues a kernel. The arguments are copied during the call. Where the image states the
    /// parameters, a different number of arguments is an error.
    ///
    /// # Safety
    /// The kernel's module lives until it has finished, and it is sound with these arguments.
    unsafe fn launch(
        &self,
        stream: &Self::Stream,
        kernel: &Self::Kernel,
        launch: &Launch<'_>,
    ) -> Result<()>;
}

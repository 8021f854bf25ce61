//! The `repr(C)` table that crosses `dlopen`.
//!
//! The plugin fills it in with its own handle types, and the client reads it with [`Opaque`] in
//! their place. Handles appear only behind thin pointers, so both views have one layout.
//!
//! The table only grows, because built Rust programs call it through [`client`](crate::client)'s
//! handles. A new call goes at the end, and a new field at the end of [`DeviceInfo`]. Every other
//! type keeps its layout, and an enum that a call returns keeps its variants.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use crate::{
    DeviceAddress, DeviceInfo, Error, ErrorKind, Global, KernelInfo, Label, Launch, MemoryKind,
    NativeHandles, Rectangle, Result, Slice, Transfer,
};

/// Raise it with each addition. A table serves the clients of its own version and all earlier ones.
pub const VERSION: u32 = 4;

/// Points at a plugin's table, whose first field is its version.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct TablePointer(pub(crate) NonNull<c_void>);

/// A handle as the client sees it.
#[repr(C)]
pub(crate) struct Opaque([u8; 0]);

#[repr(C)]
pub(crate) struct Table<P: 'static, D: 'static, S, E, M, K> {
    pub version: u32,
    pub open: extern "C" fn() -> Outcome<&'static P>,
    pub devices: extern "C" fn(&'static P) -> Slice<'static, DeviceInfo>,
    pub open_device: extern "C" fn(&'static P, usize, i32) -> Outcome<&'static D>,

    pub allocate: extern "C" fn(&D, MemoryKind, usize) -> Outcome<DeviceAddress>,
    pub free: unsafe extern "C" fn(&D, MemoryKind, DeviceAddress, usize) -> Status,
    pub pin: unsafe extern "C" fn(&D, usize, usize) -> Outcome<DeviceAddress>,
    pub unpin: unsafe extern "C" fn(&D, usize) -> Status,
    pub label: extern "C" fn(&D, Label, DeviceAddress, usize, Slice<'_, u8>),

    pub create_stream: extern "C" fn(&'static D) -> Outcome<NonNull<S>>,
    pub adopt_stream: unsafe extern "C" fn(&'static D, *mut c_void) -> Outcome<NonNull<S>>,
    pub drop_stream: unsafe extern "C" fn(NonNull<S>),
    pub wait: extern "C" fn(&D, &S) -> Status,
    pub is_idle: extern "C" fn(&D, &S) -> Outcome<bool>,
    pub native_handles: extern "C" fn(&D, &S) -> NativeHandles,
    pub copy: unsafe extern "C" fn(&D, &S, &Transfer) -> Status,
    pub copy_rectangle: unsafe extern "C" fn(&D, &S, &Rectangle) -> Status,
    pub copy_from_peer: unsafe extern "C" fn(&D, &S, &D, &Transfer) -> Status,
    pub fill: unsafe extern "C" fn(&D, &S, DeviceAddress, u8, usize) -> Status,

    pub create_event: extern "C" fn(&'static D, bool) -> Outcome<NonNull<E>>,
    pub drop_event: unsafe extern "C" fn(NonNull<E>),
    pub record: extern "C" fn(&D, &S, &E) -> Status,
    pub wait_in_stream: extern "C" fn(&D, &S, &E) -> Status,
    pub wait_for_event: extern "C" fn(&D, &E) -> Status,
    pub elapsed_ns: extern "C" fn(&D, &E, &E) -> Outcome<u64>,

    pub load: unsafe extern "C" fn(&'static D, Slice<'_, u8>) -> Outcome<NonNull<M>>,
    pub drop_module: unsafe extern "C" fn(NonNull<M>),
    pub run_constructors: unsafe extern "C" fn(&D, &M) -> Status,
    pub run_destructors: unsafe extern "C" fn(&D, &M) -> Status,
    pub global: extern "C" fn(&D, &M, Slice<'_, u8>) -> Outcome<Maybe<Global>>,
    pub kernel: extern "C" fn(&D, &M, Slice<'_, u8>) -> Outcome<FoundKernel<K>>,
    pub drop_kernel: unsafe extern "C" fn(NonNull<K>),
    pub resident_blocks: extern "C" fn(&D, &K, u32, u32) -> Outcome<u32>,
    pub launch: unsafe extern "C" fn(&D, &S, &K, &Launch<'_>) -> Status,

    pub knows_address: extern "C" fn(&D, usize) -> bool,
}

#[repr(C)]
pub(crate) struct FoundKernel<K> {
    pub handle: NonNull<K>,
    pub info: KernelInfo,
}

#[repr(C)]
pub(crate) enum Maybe<T> {
    Present(T),
    Absent,
}

/// An [`Error`] in transit. The side that allocated it frees it.
#[repr(C)]
pub(crate) struct Failure {
    kind: ErrorKind,
    message: *mut u8,
    length: usize,
    release: unsafe extern "C" fn(NonNull<Failure>),
}

#[repr(transparent)]
pub struct OwnedFailure(NonNull<Failure>);

impl From<Error> for OwnedFailure {
    #[cold]
    fn from(error: Error) -> Self {
        unsafe extern "C" fn release(failure: NonNull<Failure>) {
            // SAFETY: both boxes were leaked below, by this same copy of the crate.
            unsafe {
                let failure = Box::from_raw(failure.as_ptr());
                let message = ptr::slice_from_raw_parts_mut(failure.message, failure.length);
                drop(Box::from_raw(message));
            }
        }
        let kind = error.kind();
        let message = Box::leak(error.into_message().into_boxed_bytes());
        Self(NonNull::from(Box::leak(Box::new(Failure {
            kind,
            length: message.len(),
            message: message.as_mut_ptr(),
            release,
        }))))
    }
}

impl From<OwnedFailure> for Error {
    #[cold]
    fn from(owned: OwnedFailure) -> Self {
        // SAFETY: `owned` is the one owner of a live failure, and is consumed here.
        unsafe {
            let failure = owned.0.as_ref();
            let message = std::slice::from_raw_parts(failure.message, failure.length);
            let error = Self::new(failure.kind, String::from_utf8_lossy(message));
            (failure.release)(owned.0);
            error
        }
    }
}

/// `Result<()>` in one register.
#[repr(transparent)]
pub struct Status(Option<OwnedFailure>);

impl From<Result<()>> for Status {
    #[inline]
    fn from(result: Result<()>) -> Self {
        Self(result.err().map(Into::into))
    }
}

impl Status {
    #[inline]
    pub fn into_result(self) -> Result<()> {
        self.0.map_or(Ok(()), |failure| Err(failure.into()))
    }
}

/// `Result<T>` with a fixed layout.
#[repr(C)]
pub enum Outcome<T> {
    Done(T),
    Failed(OwnedFailure),
}

impl<T> From<Result<T>> for Outcome<T> {
    fn from(result: Result<T>) -> Self {
        result.map_or_else(|error| Self::Failed(error.into()), Self::Done)
    }
}

impl<T> Outcome<T> {
    pub fn into_result(self) -> Result<T> {
        match self {
            Self::Done(value) => Ok(value),
            Self::Failed(failure) => Err(failure.into()),
        }
    }
}

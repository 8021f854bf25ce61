//! The buffered tracing interface of each device (OpenMP 5.2, 19.6.2).
//!
//! A cursor is an offset in its buffer. Buffers are handed back by the thread that fills them. A
//! map record's arrays follow it in the buffer, so that they last as long as it does.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use omptarget_core::internal::{Identity, Needs, now, require};

use super::abi::{self, Details, EventNumbers, MapItems, MapRecord, Record};
use crate::libomp::libomp;

const SET_ERROR: c_int = 0;
const SET_NEVER: c_int = 1;
const SET_ALWAYS: c_int = 5;
const RECORD_OMPT: c_int = 1;
const RECORD_INVALID: c_int = 3;
const RECORD_BYTES: usize = size_of::<Record>();

type Request = extern "C" fn(c_int, &mut usize, &mut usize);
type Complete = extern "C" fn(c_int, usize, usize, u64, c_int);

/// What a tool's `ompt_device_t *` points at.
pub struct Tracer {
    pub device: &'static Identity,
    /// A bit for each number of `ompt_callbacks_t`.
    events: AtomicU64,
    trace: Mutex<Option<Trace>>,
}

struct Trace {
    device: c_int,
    request: Request,
    complete: Complete,
    is_paused: bool,
    /// The tool's buffer, or 0.
    buffer: usize,
    capacity: usize,
    used: usize,
}

impl Trace {
    fn flush(&mut self) {
        if self.buffer != 0 {
            let is_owned_by_tool = 1;
            (self.complete)(self.device, self.buffer, self.used, 0, is_owned_by_tool);
        }
        (self.buffer, self.capacity, self.used) = (0, 0, 0);
    }

    /// Has `write` fill that many bytes. They are dropped if the tool has no room for them, as the
    /// standard allows.
    fn push(&mut self, bytes: usize, write: impl FnOnce(usize)) {
        if self.used > 0 && self.capacity - self.used < bytes {
            self.flush();
        }
        if self.buffer == 0 {
            (self.request)(self.device, &mut self.buffer, &mut self.capacity);
        }
        if self.buffer != 0 && self.capacity - self.used >= bytes {
            write(self.buffer + self.used);
            self.used += bytes;
        }
        if self.capacity - self.used < RECORD_BYTES {
            self.flush();
        }
    }
}

fn bytes_of_map(count: c_uint) -> usize {
    let item_bytes = 3 * size_of::<usize>() + size_of::<c_uint>();
    RECORD_BYTES + (count as usize * item_bytes).next_multiple_of(RECORD_BYTES)
}

/// Returns the address after the copy.
///
/// # Safety
/// There is room for it.
unsafe fn put<T>(values: &[T], place: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        ptr::copy(
            values.as_ptr().cast(),
            place as *mut u8,
            size_of_val(values),
        )
    };
    place + size_of_val(values)
}

impl Tracer {
    pub fn new(device: &'static Identity) -> Self {
        Self {
            device,
            events: AtomicU64::new(0),
            trace: Mutex::default(),
        }
    }

    /// Returns success as C does. From inside a buffer callback it fails, rather than deadlock.
    fn control(&self, change: impl FnOnce(&mut Option<Trace>) -> Option<()>) -> c_int {
        thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
        if IS_INSIDE.replace(true) {
            return 0;
        }
        let outcome = change(&mut self.trace.lock().expect("no holder panics"));
        IS_INSIDE.set(false);
        outcome.is_some().into()
    }

    /// The event's number, if the tool wants its records.
    pub fn enabled(&self, numbers: EventNumbers) -> Option<u32> {
        let enabled = self.events.load(Ordering::Relaxed);
        numbers
            .into_iter()
            .find(|number| enabled >> number & 1 != 0)
    }

    pub fn record(&self, numbers: EventNumbers, time: u64, target_id: u64, details: Details) {
        self.record_with(numbers, time, target_id, RECORD_BYTES, |_| details);
    }

    pub fn record_map(&self, target_id: u64, items: &MapItems, return_address: usize) {
        let count = items.hosts.len() as c_uint;
        self.record_with(abi::MAP, now(), target_id, bytes_of_map(count), |hosts| {
            // SAFETY: `bytes_of_map` has room for the arrays.
            let arrays = unsafe {
                let devices = put(&items.hosts, hosts);
                let sizes = put(&items.devices, devices);
                let flags = put(&items.sizes, sizes);
                put(&items.flags, flags);
                [hosts, devices, sizes, flags]
            };
            let map = MapRecord {
                target_id,
                count,
                arrays,
                return_address,
            };
            Details { map }
        });
    }

    /// `describe` is told where the rest of the `bytes` lie, after the record.
    fn record_with(
        &self,
        numbers: EventNumbers,
        time: u64,
        target_id: u64,
        bytes: usize,
        describe: impl FnOnce(usize) -> Details,
    ) {
        let Some(event) = self.enabled(numbers) else {
            return;
        };
        // SAFETY: it has no preconditions.
        let thread = unsafe { libc::gettid() } as u64;
        let write = |place| {
            let details = describe(place + RECORD_BYTES);
            // SAFETY: the tool has lent us these bytes.
            unsafe {
                put(
                    &[Record {
                        event,
                        time,
                        thread,
                        target_id,
                        details,
                    }],
                    place,
                )
            };
        };
        self.control(|trace| {
            let trace = trace.as_mut().filter(|trace| !trace.is_paused)?;
            trace.push(bytes, write);
            Some(())
        });
    }

    pub fn stop(&self) -> c_int {
        self.control(|trace| trace.take().as_mut().map(Trace::flush))
    }
}

type Handle = Option<&'static Tracer>;

pub unsafe extern "C" fn lookup(name: *const c_char) -> *const c_void {
    macro_rules! by_name {
        ($($function:ident),*) => {
            [$((stringify!($function), $function as *const c_void)),*]
        };
    }
    let functions = by_name!(
        ompt_get_device_num_procs,
        ompt_get_device_time,
        ompt_translate_time,
        ompt_set_trace_ompt,
        ompt_set_trace_native,
        ompt_start_trace,
        ompt_pause_trace,
        ompt_flush_trace,
        ompt_stop_trace,
        ompt_advance_buffer_cursor,
        ompt_get_record_type,
        ompt_get_record_ompt,
        ompt_get_record_native,
        ompt_get_record_abstract
    );
    // SAFETY: a name is a C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes());
    let found = functions
        .iter()
        .find(|(known, _)| Some(known.as_bytes()) == name);
    found.map_or(ptr::null(), |(_, function)| *function)
}

extern "C" fn ompt_get_device_num_procs(tracer: Handle) -> c_int {
    tracer.map_or(0, |tracer| tracer.device.info().compute_units as c_int)
}

/// Device times are already converted to the host's monotonic clock.
extern "C" fn ompt_get_device_time(_: Handle) -> u64 {
    now()
}

/// To the clock of `omp_get_wtime`.
extern "C" fn ompt_translate_time(_: Handle, time: u64) -> f64 {
    let wall_time = libomp().map_or(0.0, |libomp| (libomp.wall_time)());
    wall_time - now().wrapping_sub(time) as i64 as f64 * 1e-9
}

extern "C" fn ompt_set_trace_ompt(tracer: Handle, enable: c_uint, event: c_uint) -> c_int {
    let Some(tracer) = tracer else {
        return SET_ERROR;
    };
    let numbers = [abi::TARGET, abi::DATA_OP, abi::SUBMIT, abi::MAP];
    // Tools that ask for every event are used to records of one size.
    let is_among_all = |number| enable == 0 || !abi::MAP.contains(&number);
    let chosen = numbers
        .as_flattened()
        .iter()
        .filter(|&&number| event == 0 && is_among_all(number) || number == event);
    let bits = chosen.fold(0, |bits, number| bits | 1 << number);
    match (bits, enable) {
        (0, _) => return SET_NEVER,
        (_, 0) => tracer.events.fetch_and(!bits, Ordering::Relaxed),
        _ => tracer.events.fetch_or(bits, Ordering::Relaxed),
    };
    SET_ALWAYS
}

extern "C" fn ompt_set_trace_native(_: Handle, _enable: c_int, _flags: c_int) -> c_int {
    SET_NEVER
}

extern "C" fn ompt_start_trace(
    tracer: Handle,
    request: Option<Request>,
    complete: Option<Complete>,
) -> c_int {
    let (Some(tracer), Some(request), Some(complete)) = (tracer, request, complete) else {
        return 0;
    };
    require(Needs::TIMES);
    let device = tracer.device.number();
    let fresh = Trace {
        device,
        request,
        complete,
        is_paused: false,
        buffer: 0,
        capacity: 0,
        used: 0,
    };
    tracer.control(|trace| {
        if let Some(mut earlier) = trace.replace(fresh) {
            earlier.flush();
        }
        Some(())
    })
}

extern "C" fn ompt_pause_trace(tracer: Handle, pause: c_int) -> c_int {
    tracer.map_or(0, |tracer| {
        tracer.control(|trace| trace.as_mut().map(|trace| trace.is_paused = pause != 0))
    })
}

extern "C" fn ompt_flush_trace(tracer: Handle) -> c_int {
    tracer.map_or(0, |tracer| {
        tracer.control(|trace| trace.as_mut().map(Trace::flush))
    })
}

extern "C" fn ompt_stop_trace(tracer: Handle) -> c_int {
    tracer.map_or(0, Tracer::stop)
}

extern "C" fn ompt_advance_buffer_cursor(
    _: Handle,
    buffer: usize,
    bytes: usize,
    current: u64,
    next: Option<&mut u64>,
) -> c_int {
    if buffer == 0 || current.saturating_add(RECORD_BYTES as u64) >= bytes as u64 {
        return 0;
    }
    // SAFETY: the cursor is at a record of the buffer, whose event says what its details are.
    let length = unsafe {
        match (ompt_get_record_ompt(buffer, current) as *const Record).read_unaligned() {
            record if abi::MAP.contains(&record.event) => bytes_of_map(record.details.map.count),
            _ => RECORD_BYTES,
        }
    };
    let following = current + length as u64;
    let next = next.filter(|_| following < bytes as u64);
    next.map(|next| *next = following).is_some().into()
}

extern "C" fn ompt_get_record_type(buffer: usize, _cursor: u64) -> c_int {
    if buffer == 0 {
        RECORD_INVALID
    } else {
        RECORD_OMPT
    }
}

extern "C" fn ompt_get_record_ompt(buffer: usize, cursor: u64) -> usize {
    if buffer == 0 {
        0
    } else {
        buffer.wrapping_add(cursor as usize)
    }
}

/// There are no native records.
extern "C" fn ompt_get_record_native(_buffer: usize, _cursor: u64, _id: usize) -> usize {
    0
}

extern "C" fn ompt_get_record_abstract(_native: usize) -> usize {
    0
}

//! The parts of `omp-tools.h` that concern devices (OpenMP 5.2, 19.4 and 19.5.2).

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::tracing::Tracer;

pub type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;
/// `ompt_data_t *`, or `ompt_id_t *`.
pub type Data = *mut u64;

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    Begin = 1,
    End = 2,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub enum TargetKind {
    Target = 1,
    EnterData,
    ExitData,
    Update,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataKind {
    Allocate = 1,
    ToDevice,
    FromDevice,
    Delete,
    Associate,
    Disassociate,
}

pub mod map_flag {
    pub const TO: u32 = 0x1;
    pub const FROM: u32 = 0x2;
    pub const ALLOC: u32 = 0x4;
    pub const RELEASE: u32 = 0x8;
    pub const DELETE: u32 = 0x10;
    pub const IMPLICIT: u32 = 0x20;
}

/// `ompt_start_tool_result_t`.
#[repr(C)]
pub struct Connection {
    pub initialize: unsafe extern "C" fn(Lookup, c_int, Data) -> c_int,
    pub finalize: extern "C" fn(Data),
    pub data: u64,
}

macro_rules! callbacks {
    ($($field:ident = $name:literal: fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// What the tool has registered, and libomp's own inquiries.
        pub struct Callbacks {
            $(pub $field: Option<extern "C" fn($($parameter),*) $(-> $result)?>,)*
        }

        impl Callbacks {
            /// # Safety
            /// `lookup` is libomp's.
            pub unsafe fn find(lookup: Lookup) -> Self {
                // SAFETY: each name stands for null, or for a function of this type.
                unsafe {
                    Self {$($field: std::mem::transmute::<
                        *const c_void,
                        Option<extern "C" fn($($parameter),*) $(-> $result)?>,
                    >(lookup($name.as_ptr())),)*}
                }
            }
        }
    };
}

callbacks! {
    task_data = c"ompt_get_task_data": fn() -> Data;
    target_task_data = c"ompt_get_target_task_data": fn() -> Data;
    device_initialize = c"ompt_callback_device_initialize":
        fn(c_int, *const c_char, &'static Tracer, Lookup, *const c_char);
    device_finalize = c"ompt_callback_device_finalize": fn(c_int);
    device_load = c"ompt_callback_device_load":
        fn(c_int, *const c_char, i64, usize, usize, *const u8, usize, u64);
    target = c"ompt_callback_target": fn(TargetKind, Endpoint, c_int, Data, u64, usize);
    target_emi = c"ompt_callback_target_emi":
        fn(TargetKind, Endpoint, c_int, Data, Data, Data, usize);
    data_op = c"ompt_callback_target_data_op":
        fn(u64, u64, DataKind, usize, c_int, usize, c_int, usize, usize);
    data_op_emi = c"ompt_callback_target_data_op_emi":
        fn(Endpoint, Data, Data, Data, DataKind, usize, c_int, usize, c_int, usize, usize);
    submit = c"ompt_callback_target_submit": fn(u64, u64, c_uint);
    submit_emi = c"ompt_callback_target_submit_emi": fn(Endpoint, Data, Data, c_uint);
}

/// The numbers in `ompt_callbacks_t` of an event's plain and `_emi` forms.
pub type EventNumbers = [u32; 2];
pub const TARGET: EventNumbers = [8, 33];
pub const DATA_OP: EventNumbers = [9, 34];
pub const SUBMIT: EventNumbers = [10, 35];
pub const MAP: EventNumbers = [22, 36];

/// `ompt_record_ompt_t`.
#[repr(C)]
pub struct Record {
    pub event: u32,
    pub time: u64,
    pub thread: u64,
    pub target_id: u64,
    pub details: Details,
}

/// The header's other members are all smaller than `data_op`.
#[repr(C)]
pub union Details {
    pub target: TargetRecord,
    pub data_op: DataRecord,
    pub kernel: KernelRecord,
    pub map: MapRecord,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TargetRecord {
    pub kind: TargetKind,
    pub endpoint: Endpoint,
    pub device: c_int,
    pub task_id: u64,
    pub target_id: u64,
    pub return_address: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DataRecord {
    pub id: u64,
    pub kind: DataKind,
    pub source: usize,
    pub source_device: c_int,
    pub destination: usize,
    pub destination_device: c_int,
    pub bytes: usize,
    pub end_time: u64,
    pub return_address: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelRecord {
    pub id: u64,
    pub requested_teams: c_uint,
    pub granted_teams: c_uint,
    pub end_time: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct MapRecord {
    pub target_id: u64,
    pub count: c_uint,
    /// The addresses of the hosts' and devices' addresses, the sizes and the flags.
    pub arrays: [usize; 4],
    pub return_address: usize,
}

/// What a map record points at.
#[derive(Default)]
pub struct MapItems {
    pub hosts: Vec<usize>,
    pub devices: Vec<usize>,
    pub sizes: Vec<usize>,
    pub flags: Vec<c_uint>,
}

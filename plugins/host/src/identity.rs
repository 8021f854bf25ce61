//! The routines through which device code asks where it is running.
//!
//! libomp would answer for the host. Each device's copy of an image is bound to these instead,
//! which also holds on the threads that a kernel forks.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};

pub const MAX_DEVICES: usize = 64;

static NUMBERS: [AtomicI32; MAX_DEVICES] = [const { AtomicI32::new(0) }; MAX_DEVICES];

type Query = extern "C" fn() -> c_int;

pub fn assign_number(index: usize, number: i32) {
    NUMBERS[index].store(number, Ordering::Relaxed);
}

/// The function that an image on the device `index` should get for the import `name`.
pub fn replacement(name: &[u8], index: usize) -> Option<usize> {
    let query: Query = match name {
        b"omp_get_device_num" | b"omp_get_device_num_" => DEVICE_NUMBER[index / 8][index % 8],
        b"omp_is_initial_device" | b"omp_is_initial_device_" => is_initial_device,
        _ => return None,
    };
    Some(query as usize)
}

extern "C" fn is_initial_device() -> c_int {
    0
}

extern "C" fn device_number<const ROW: usize, const COLUMN: usize>() -> c_int {
    NUMBERS[8 * ROW + COLUMN].load(Ordering::Relaxed)
}

macro_rules! eight_by_eight {
    ($($row:literal)*) => { [$(eight_by_eight!($row: 0 1 2 3 4 5 6 7)),*] };
    ($row:literal: $($column:literal)*) => { [$(device_number::<$row, $column>),*] };
}

const DEVICE_NUMBER: [[Query; 8]; MAX_DEVICES / 8] = eight_by_eight!(0 1 2 3 4 5 6 7);

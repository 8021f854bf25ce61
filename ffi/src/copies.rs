//! The routines that copy and fill device memory (OpenMP 5.2, 18.8.5 and 18.8.6).

use std::ffi::c_int;

use omptarget_core::internal::{self as core, Dimension, Error, Result, Side, Strided};

use crate::abi::array;
use crate::devices::for_routine;
use crate::report::{or_warn, status};

pub fn null_pointer() -> Error {
    Error::refused("a pointer is null")
}

pub fn too_large() -> Error {
    Error::refused("a length or offset runs past the end of memory; is it negative?")
}

/// A copy or fill whose arguments have been checked, to be run now or by a task.
#[expect(
    clippy::large_enum_variant,
    reason = "a box would make each copy allocate"
)]
pub enum Operation {
    Nothing,
    Copy {
        to: Side,
        from: Side,
        shape: Strided,
    },
    Fill {
        side: Side,
        address: usize,
        value: u8,
        bytes: usize,
    },
}

/// The arguments of `omp_target_memcpy_rect`, for one side.
pub struct Array {
    pub address: usize,
    pub offsets: *const usize,
    pub lengths: *const usize,
    pub device: c_int,
}

impl Operation {
    /// Each side is an address, an offset and a device.
    pub fn copy(
        routine: &str,
        to: (usize, usize, c_int),
        from: (usize, usize, c_int),
        bytes: usize,
    ) -> Result<Self> {
        let (to_side, from_side) = (for_routine(routine, to.2)?, for_routine(routine, from.2)?);
        if bytes == 0 {
            return Ok(Self::Nothing);
        }
        if to.0 == 0 || from.0 == 0 {
            return Err(null_pointer());
        }
        let shape = (|| {
            Strided::new(
                to.0.checked_add(to.1)?,
                from.0.checked_add(from.1)?,
                bytes,
                [],
            )
        })();
        Ok(Self::Copy {
            to: to_side,
            from: from_side,
            shape: shape.ok_or_else(too_large)?,
        })
    }

    /// # Safety
    /// Each array of sizes is null, or has `rank` elements.
    pub unsafe fn copy_rectangle(
        routine: &str,
        to: &Array,
        from: &Array,
        element_bytes: usize,
        rank: c_int,
        volume: *const usize,
    ) -> Result<Self> {
        let (to_side, from_side) = (
            for_routine(routine, to.device)?,
            for_routine(routine, from.device)?,
        );
        let sizes = [volume, to.offsets, to.lengths, from.offsets, from.lengths];
        if to.address == 0 || from.address == 0 || sizes.iter().any(|sizes| sizes.is_null()) {
            return Err(null_pointer());
        }
        if rank < 1 || element_bytes == 0 {
            return Err(Error::refused(format!(
                "an array cannot have {rank} dimensions of {element_bytes}-byte elements"
            )));
        }
        // SAFETY: the caller's promise.
        let [volume, to_offsets, to_lengths, from_offsets, from_lengths] =
            sizes.map(|sizes| unsafe { array(sizes, rank) });
        if volume.contains(&0) {
            return Ok(Self::Nothing);
        }
        let destination = first_element(to.address, element_bytes, to_offsets, to_lengths);
        let source = first_element(from.address, element_bytes, from_offsets, from_lengths);
        let strides = strides(element_bytes, to_lengths).zip(strides(element_bytes, from_lengths));
        let dimensions = (volume.iter().rev().zip(strides)).map(
            |(&count, (destination_stride, source_stride))| Dimension {
                count,
                destination_stride,
                source_stride,
            },
        );
        let shape = destination
            .zip(source)
            .and_then(|(to, from)| Strided::new(to, from, element_bytes, dimensions));
        Ok(Self::Copy {
            to: to_side,
            from: from_side,
            shape: shape.ok_or_else(too_large)?,
        })
    }

    pub fn fill(
        routine: &str,
        address: usize,
        value: c_int,
        bytes: usize,
        device: c_int,
    ) -> Result<Self> {
        let side = for_routine(routine, device)?;
        match address.checked_add(bytes) {
            _ if bytes == 0 => Ok(Self::Nothing),
            _ if address == 0 => Err(null_pointer()),
            Some(end) if end <= isize::MAX as usize => Ok(Self::Fill {
                side,
                address,
                value: value as u8,
                bytes,
            }),
            _ => Err(too_large()),
        }
    }

    /// # Safety
    /// The ranges are valid memory of their devices.
    pub unsafe fn run(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match *self {
                Self::Nothing => Ok(()),
                Self::Copy {
                    to,
                    from,
                    ref shape,
                } => core::copy(to, from, shape),
                Self::Fill {
                    side,
                    address,
                    value,
                    bytes,
                } => side.fill(address, value, bytes),
            }
        }
    }
}

/// Innermost first. One that overflows stays too large for any use of it to pass.
fn strides(element_bytes: usize, lengths: &[usize]) -> impl Iterator<Item = usize> {
    lengths.iter().rev().scan(element_bytes, |stride, &length| {
        Some(std::mem::replace(stride, stride.saturating_mul(length)))
    })
}

fn first_element(
    address: usize,
    element_bytes: usize,
    offsets: &[usize],
    lengths: &[usize],
) -> Option<usize> {
    let mut steps = offsets.iter().rev().zip(strides(element_bytes, lengths));
    steps.try_fold(address, |address, (offset, stride)| {
        address.checked_add(offset.checked_mul(stride)?)
    })
}

#[export]
unsafe extern "C" fn omp_target_memcpy(
    to: usize,
    from: usize,
    bytes: usize,
    to_offset: usize,
    from_offset: usize,
    to_device: c_int,
    from_device: c_int,
) -> c_int {
    let routine = "omp_target_memcpy";
    let copy = Operation::copy(
        routine,
        (to, to_offset, to_device),
        (from, from_offset, from_device),
        bytes,
    );
    // SAFETY: the routine's contract.
    status(routine, copy.and_then(|copy| unsafe { copy.run() }))
}

/// With two null pointers, it says how many dimensions it supports.
#[export]
unsafe extern "C" fn omp_target_memcpy_rect(
    to: usize,
    from: usize,
    element_bytes: usize,
    rank: c_int,
    volume: *const usize,
    to_offsets: *const usize,
    from_offsets: *const usize,
    to_lengths: *const usize,
    from_lengths: *const usize,
    to_device: c_int,
    from_device: c_int,
) -> c_int {
    if to == 0 && from == 0 {
        return c_int::MAX;
    }
    let routine = "omp_target_memcpy_rect";
    let to = Array {
        address: to,
        offsets: to_offsets,
        lengths: to_lengths,
        device: to_device,
    };
    let from = Array {
        address: from,
        offsets: from_offsets,
        lengths: from_lengths,
        device: from_device,
    };
    // SAFETY: the routine's contract.
    let copied = unsafe {
        Operation::copy_rectangle(routine, &to, &from, element_bytes, rank, volume)
            .and_then(|copy| copy.run())
    };
    status(routine, copied)
}

/// Returns its first argument, or null if it fails.
#[export]
unsafe extern "C" fn omp_target_memset(
    address: usize,
    value: c_int,
    bytes: usize,
    device: c_int,
) -> usize {
    let routine = "omp_target_memset";
    // SAFETY: the routine's contract.
    let filled = Operation::fill(routine, address, value, bytes, device)
        .and_then(|fill| unsafe { fill.run() });
    or_warn(routine, filled).map_or(0, |()| address)
}

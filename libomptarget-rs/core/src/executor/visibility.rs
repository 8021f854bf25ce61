//! Whether the host could tell if a construct's work were not over when its call returns.
//!
//! A kernel may keep a pointer anywhere for a later one. So while the program holds any address
//! that the device can use, it could tell for every construct.

use std::ops::Range;
use std::sync::atomic::Ordering;

use omptarget_plugin_api::DeviceAddress;

use crate::device::{Device, Open};
use crate::events::ConstructKind;
use crate::lane::Lane;
use crate::mapping::{MapFlags, Plan, Segment, Source};
use crate::streams::{BUFFER_BYTES, addresses_in};

/// Where the system and the drivers put memory. Few integers and no ordinary numbers lie there.
const ADDRESSES: Range<usize> = 1 << 32..1 << 48;
/// Among data, pairs of small integers would each cost a driver call.
const LOWEST_ADDRESS_IN_DATA: usize = 1 << 40;
/// What is larger is taken for an array of numbers.
const LARGEST_SEARCHED: usize = 4096;

/// Whether one staging buffer holds all that the step copies.
pub fn copies_little(plan: &Plan) -> bool {
    let bytes = plan.segments.iter().map(|segment| segment.bytes);
    plan.sections.is_empty() && bytes.sum::<usize>() <= BUFFER_BYTES
}

/// For a step that copies nothing back, as far as its own items and kernel go.
pub fn is_self_contained(lane: &mut Lane) -> bool {
    let plan = &lane.plan;
    if lane.policy.shares_memory || !copies_little(plan) {
        return false;
    }
    let may_point_at_host = plan.untranslated_arguments().any(|item| {
        match item.has(MapFlags::LITERAL) && item.bytes > 0 {
            true => ADDRESSES.contains(&item.base),
            false => item.base != 0,
        }
    });
    lane.site.construct != Some(ConstructKind::Target)
        || !(lane.kernels.latest().may_print
            || plan.expects_copy_back()
            || !plan.in_place.is_empty()
            || may_point_at_host && lane.policy.reaches_host_memory)
}

pub fn are_addresses_held(open: &Open) -> bool {
    open.has_foreign_address.load(Ordering::Relaxed)
        || !open.allocations.lock().is_empty()
        || open.table.lock().has_revealed_entries()
}

/// Looks through what a step is about to send for addresses that the driver gave another library.
/// Compilers pass `is_device_ptr` like any integer, so the driver is asked about all that could be one.
///
/// # Safety
/// The segments' host memory is valid.
pub unsafe fn note_foreign_addresses(device: &Device, open: &Open, lane: &Lane) {
    let plan = &lane.plan;
    let arguments = plan.untranslated_arguments().filter(|item| {
        let is_result = || plan.in_place.iter().any(|result| result.host == item.begin);
        lane.site.construct == Some(ConstructKind::Target) && !is_result()
    });
    let data = plan
        .segments
        .iter()
        .filter_map(|segment| match segment.source {
            Source::Host(host) if segment.bytes <= LARGEST_SEARCHED => {
                // SAFETY: the caller's promise.
                Some(unsafe { addresses_in(host, segment.bytes) })
            }
            _ => None,
        });
    let data = data
        .flatten()
        .filter(|&word| word >= LOWEST_ADDRESS_IN_DATA);
    let is_foreign = |word| {
        ADDRESSES.contains(&word)
            && !open.pool.heap.lock().holds(word)
            && !device.shares(word, 1)
            && open.handle.knows_address(word)
    };
    // A pointer with nothing to be attached to keeps the host's value.
    let sets_foreign_pointer = |segment: &Segment| {
        matches!(segment.source, Source::Pointer(DeviceAddress(value))
            if is_foreign(value) && plan.items.iter().any(|item| item.base == value))
    };
    if !open.has_foreign_address.load(Ordering::Relaxed)
        && (arguments.map(|item| item.base).chain(data).any(is_foreign)
            || plan.segments.iter().any(sets_foreign_pointer))
    {
        open.has_foreign_address.store(true, Ordering::Relaxed);
    }
}

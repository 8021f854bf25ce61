//! Finds the variables of a teams reduction among a region's items, to be used in place.
//!
//! One thread of the kernel touches each, once. Compilers do not say which they are, but a combined
//! construct maps each of them, and the kernel states their total size.

use omptarget_plugin_api::DeviceAddress;

use super::item::{MapFlags, MapItem};
use super::plan::{InPlace, Plan};
use super::table::{Found, Table};

/// The kernel waits for the link once for each element, so more would cost what the copies do.
pub const MOST_RESULT_BYTES: usize = 32;

/// If the reduction's variables can be told from the rest and are not mapped, passes the kernel
/// places from `window` on instead, and lists them in the plan.
pub fn set_results_aside(
    plan: &mut Plan,
    table: &Table,
    total_bytes: usize,
    window: DeviceAddress,
) {
    let is_absent = |item: &MapItem| matches!(table.find(item.begin, item.end()), Found::Nothing);
    let may_be_result = |item: &MapItem| {
        item.is_mapped()
            && (1..=total_bytes).contains(&item.bytes)
            && (item.has(MapFlags::FROM) || !is_absent(item))
    };
    let candidates = || plan.items.iter().filter(|item| may_be_result(item));
    let Some(bytes) = candidates().next().map(|first| first.bytes) else {
        return;
    };
    let is_separate = |item: &MapItem| {
        let meets = |other: &&MapItem| {
            let is_range = !other.has(MapFlags::LITERAL) && other.begin < item.end();
            is_range && item.begin < other.end().max(other.begin.saturating_add(1))
                || (item.begin..item.end()).contains(&other.pointee)
        };
        plan.items.iter().filter(meets).count() == 1
    };
    let is_plain = |item: &MapItem| {
        item.flags - MapFlags::IMPLICIT == MapFlags::TO | MapFlags::FROM | MapFlags::ARGUMENT
            && item.begin != 0
            && item.is_possible()
    };
    // With several sizes the total would include padding, in which a counter could hide.
    if candidates().count() * bytes != total_bytes
        || !candidates().all(|item| {
            item.bytes == bytes && is_plain(item) && is_absent(item) && is_separate(item)
        })
    {
        return;
    }
    for item in plan.items.iter_mut().filter(|item| may_be_result(item)) {
        let offset = plan.in_place.len() * MOST_RESULT_BYTES;
        plan.in_place.push(InPlace {
            host: item.begin,
            offset,
            bytes,
        });
        item.base = (window + offset + item.base.wrapping_sub(item.begin)).0;
        item.flags = MapFlags::LITERAL | MapFlags::ARGUMENT;
    }
}

//! Turns an item into segments, which keep attached pointers out of its copy.

use omptarget_plugin_api::{DeviceAddress, Direction};

use super::item::{MapFlags, MapItem};
use super::plan::{Effects, Segment, Source, Touch};
use super::table::Table;

pub const POINTER_BYTES: usize = size_of::<usize>();

/// Plans copying the part of the item that its entry holds. Returns whether there is any.
#[inline(always)]
pub fn plan_copy(
    segments: &mut Vec<Segment>,
    table: &Table,
    item: &MapItem,
    touch: Touch,
    direction: Direction,
) -> bool {
    let entry = &table[touch.id];
    let (begin, end) = (item.begin.max(entry.begin), item.end().min(entry.end));
    if begin >= end || entry.is_shared() {
        return false;
    }
    segments.push(Segment {
        device: DeviceAddress(begin) + entry.offset(),
        bytes: end - begin,
        source: Source::Host(begin),
        pack: entry.pack,
        pack_is_new: touch.effects.contains(Effects::CREATED),
        may_be_constant: direction == Direction::FromDevice && item.has(MapFlags::TO),
        name: item.name,
    });
    if entry.has_attachments {
        cut_around_attachments(segments, table, begin, direction);
    }
    true
}

/// Cuts up the last segment, which starts at the host address `begin`. Neither side's pointer
/// ever holds the other side's value, not even for a moment.
#[inline(never)]
fn cut_around_attachments(
    segments: &mut Vec<Segment>,
    table: &Table,
    begin: usize,
    direction: Direction,
) {
    let whole = segments.pop().expect("it was just planned");
    let end = begin + whole.bytes;
    let piece = |from: usize, to: usize| Segment {
        device: whole.device + from.wrapping_sub(begin),
        bytes: to - from,
        source: Source::Host(from),
        ..whole
    };
    let attachments = &table.attachments;
    let nearby = attachments
        .at_or_below(begin)
        .into_iter()
        .chain(attachments.above(begin));
    let mut copied_to = begin;
    for (pointer, attachment) in nearby.take_while(|&(pointer, _)| pointer < end) {
        // A descriptor's bounds follow the host's, but never come back from the device.
        let skipped = if direction == Direction::ToDevice {
            POINTER_BYTES
        } else {
            attachment.bytes
        };
        if pointer + skipped <= copied_to {
            continue;
        }
        if copied_to < pointer {
            segments.push(piece(copied_to, pointer));
        }
        if direction == Direction::ToDevice {
            // Written again so that the pieces join up into one transfer.
            let source = Source::Pointer(attachment.value);
            segments.push(Segment {
                source,
                ..piece(pointer, pointer + POINTER_BYTES)
            });
        }
        copied_to = pointer + skipped;
    }
    if copied_to < end {
        segments.push(piece(copied_to, end));
    }
}

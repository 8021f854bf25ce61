//! The one placement: which new ranges an entry step has, and how their storage is aligned.

use super::item::{MapFlags, MapItem};
use super::plan::{Blocked, Context, NewRange, Plan};
use crate::memory::{Claim, GRANULE, Request};

/// GPUs move arrays fastest when they start at a multiple of this.
const ARRAY_ALIGNMENT: usize = 256;
const SMALLEST_ARRAY: usize = 4096;
const PAGE: usize = 4096;
/// Beyond a page, an aligned address is taken for chance unless the size is a multiple too.
const MAX_ALIGNMENT: usize = 2 << 20;
/// A row too many of a checked array of this size must not land in its neighbour.
const SMALLEST_WITH_ROWS: usize = 16 << 10;
const LONGEST_RED_ZONE: usize = 64 << 10;

/// Notes that the item needs storage.
pub fn add(ranges: &mut Vec<NewRange>, index: usize, item: &MapItem) {
    ranges.push(NewRange {
        begin: item.begin,
        end: item.end(),
        base: item.base,
        item: index as u32,
        flags: item.flags & (MapFlags::PRIVATE | MapFlags::CLOSE | MapFlags::POINTER),
        claim: None,
    });
}

/// Gives the new ranges their storage, if the heap has the room.
pub fn place(plan: &mut Plan, context: &Context<'_>) -> Result<(), Blocked> {
    merge(&mut plan.ranges);
    let is_mapped = |range: &NewRange| !range.flags.contains(MapFlags::PRIVATE);
    plan.first_private = plan
        .ranges
        .iter()
        .rposition(is_mapped)
        .map_or(0, |last| last + 1);
    // Claims that are left from an attempt which lacked memory serve again, where they still suit.
    let mut claims = 0;
    for range in &mut plan.ranges {
        if context.policy.shares_memory
            && !range.flags.intersects(MapFlags::CLOSE | MapFlags::PRIVATE)
        {
            continue;
        }
        let request = request_for(range, context.policy.red_zone);
        match plan.claims.get_mut(claims) {
            None => plan.claims.push(Claim::new(request)),
            Some(old) if old.request == request => {}
            Some(_) => {
                // A pack that is new must hold nothing but new ranges, so all of them go.
                plan.release_claims();
                return place(plan, context);
            }
        }
        range.claim = Some(claims as u32);
        claims += 1;
    }
    if claims < plan.claims.len() {
        plan.release_claims();
        return place(plan, context);
    }
    if claims == 0 || context.heap.lock().place(&mut plan.claims) {
        Ok(())
    } else {
        Err(Blocked::NeedsMemory)
    }
}

/// Items that overlap are aliases or members of one object, and have to share storage. The private
/// ranges go last, and stay as they are.
fn merge(ranges: &mut Vec<NewRange>) {
    let is_private = |range: &NewRange| range.flags.contains(MapFlags::PRIVATE);
    ranges.sort_unstable_by_key(|range| {
        (
            if is_private(range) {
                usize::MAX
            } else {
                range.begin
            },
            range.item,
        )
    });
    ranges.dedup_by(|next, kept| {
        let overlaps = next.begin < kept.end && !is_private(next);
        if overlaps {
            if next.begin == kept.begin && next.end > kept.end {
                kept.item = next.item;
            }
            kept.end = kept.end.max(next.end);
            kept.base = kept.base.min(next.base);
            kept.flags = (kept.flags | next.flags) & MapFlags::CLOSE
                | kept.flags & next.flags & MapFlags::POINTER;
        }
        overlaps
    });
}

/// The compiler does not say how a type is aligned. It cannot be more than the host address is, of
/// the range or of the object around it, nor more than the range is long.
fn request_for(range: &NewRange, red_zone: usize) -> Request {
    let lowest_bit = |value: usize| 1usize << (value | MAX_ALIGNMENT).trailing_zeros();
    let bytes = range.end - range.begin;
    let of_address = lowest_bit(range.begin).max(lowest_bit(range.base));
    let of_size = (1 << bytes.ilog2()).min(PAGE).max(lowest_bit(bytes));
    let alignment = of_address.min(of_size.max(GRANULE));
    let least = if bytes >= SMALLEST_ARRAY {
        ARRAY_ALIGNMENT
    } else {
        GRANULE
    };
    let after = match red_zone > 0 && bytes > SMALLEST_WITH_ROWS {
        true => bytes.min(LONGEST_RED_ZONE).next_multiple_of(GRANULE),
        false => red_zone,
    };
    Request {
        bytes,
        alignment: alignment.max(least),
        skew: range.begin & (alignment - 1),
        red_zones: (red_zone, after),
    }
}

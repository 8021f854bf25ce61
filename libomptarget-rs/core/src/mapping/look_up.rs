//! The one look-up: which entry an item refers to, and whether that is ready.

use super::entry::{Progress, Ticket};
use super::item::{MapFlags, MapItem};
use super::plan::{Blocked, Context};
use super::table::{EntryId, Found, Table};
use crate::error::Cause;

/// An item that may be mapped in part counts as inside what it overlaps.
#[inline(always)]
pub fn find(table: &Table, item: &MapItem) -> Found {
    let whole_or_nothing = |id: Option<EntryId>| id.map_or(Found::Nothing, Found::Inside);
    if item.has(MapFlags::LITERAL | MapFlags::PRIVATE) {
        Found::Nothing
    } else if item.is_pointer() {
        whole_or_nothing(table.find_byte(item.begin))
    } else if item.bytes == 0 {
        whole_or_nothing(table.find_pointee(item.begin))
    } else if !item.is_possible() {
        Found::Nothing
    } else {
        match table.find(item.begin, item.end()) {
            Found::Overlapping(id) if item.has(MapFlags::IMPLICIT | MapFlags::LOOKUP) => {
                Found::Inside(id)
            }
            found => found,
        }
    }
}

/// Has the plan follow the transfers that another construct has in flight for the entry.
#[inline]
pub fn follow(
    follows: &mut Vec<Ticket>,
    table: &mut Table,
    context: &Context<'_>,
    id: EntryId,
) -> Result<(), Blocked> {
    let Some(ticket) = table[id].pending else {
        return Ok(());
    };
    match (context.progress)(ticket) {
        Progress::Planned => return Err(Blocked::Waiting(ticket)),
        Progress::Queued if follows.contains(&ticket) => {}
        Progress::Queued => follows.push(ticket),
        Progress::Finished => table[id].pending = None,
    }
    Ok(())
}

/// Fails if an item that was not found had to be. Shared memory is there without a mapping.
pub fn allow_absent(item: &MapItem, context: &Context<'_>) -> Result<(), Blocked> {
    if item.has(MapFlags::PRESENT) && item.is_mapped() && !context.policy.shares_memory {
        return Err(Cause::NotPresent(item.variable()).into());
    }
    Ok(())
}

/// The entry of an item in a construct that creates none.
#[inline(always)]
pub fn find_existing(
    follows: &mut Vec<Ticket>,
    table: &mut Table,
    context: &Context<'_>,
    item: &MapItem,
) -> Result<Option<EntryId>, Blocked> {
    match find(table, item) {
        Found::Inside(id) if item.is_mapped() => {
            follow(follows, table, context, id).map(|()| Some(id))
        }
        _ => allow_absent(item, context).map(|()| None),
    }
}

//! The entry step of `target`, `target data` and `target enter data` (OpenMP 5.2, 5.8.3).

use omptarget_plugin_api::{DeviceAddress, Direction};

use super::attach::attach;
use super::copies::plan_copy;
use super::entry::{Details, Entry, Kind};
use super::item::{MapFlags, MapItem};
use super::look_up::{allow_absent, find, follow};
use super::placement;
use super::plan::{
    Blocked, Context, Effects, Holding, NewRange, Plan, Resolved, Segment, Source, Touch, Touched,
};
use super::table::{EntryId, Found, Table};
use crate::error::Cause;
use crate::memory::Pack;
use crate::strided::Strided;

/// How long the mappings of an entry step are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// Until some later construct releases them.
    Data,
    /// Until [`leave_region`](super::leave_region), which needs no second look-up.
    Region,
}

/// Maps the items, and plans their copies to the device and their attachments.
pub fn enter(
    plan: &mut Plan,
    table: &mut Table,
    context: &Context<'_>,
    hold: Hold,
) -> Result<(), Blocked> {
    plan.begin_step();
    survey(plan, table, context)?;
    if !plan.ranges.is_empty() || !plan.claims.is_empty() {
        placement::place(plan, context)?;
        create_entries(plan, table, context);
    }
    move_variables(plan, table, context);
    take_references(plan, table, context, hold);
    plan_copies(plan, table);
    if !plan.pointees.is_empty() {
        attach_pointers(plan, table, context);
    }
    Ok(())
}

/// Finds each item's entry, or notes that it needs a new one.
fn survey(plan: &mut Plan, table: &mut Table, context: &Context<'_>) -> Result<(), Blocked> {
    for (index, item) in plan.items.iter().enumerate() {
        let found = match find(table, item) {
            Found::Inside(id) => {
                follow(&mut plan.follows, table, context, id).map(|()| Some(id))?
            }
            Found::Overlapping(id) => {
                // The other mapping may be on its way out, and then there is no conflict.
                follow(&mut plan.follows, table, context, id)?;
                allow_overlap(item, table, id, context).map(|()| None)?
            }
            Found::Nothing => note_absent(&mut plan.ranges, context, index, item).map(|()| None)?,
        };
        plan.found.push(found);
        if item.is_pointer() {
            let pointee = find_pointee(plan, table, index);
            pointee.map_or(Ok(()), |id| follow(&mut plan.follows, table, context, id))?;
            plan.pointees.push(pointee);
        }
    }
    for variable in &plan.variables {
        if let Some(id) = find_global(table, variable.host) {
            follow(&mut plan.follows, table, context, id)?;
            if table[id].device != variable.device && table[id].pins > 0 {
                return Err(Blocked::VariableInUse);
            }
        }
    }
    Ok(())
}

/// A pointer follows the item that it points at. If that was implicit, its first byte need not be
/// among those that are present.
fn find_pointee(plan: &Plan, table: &Table, pointer: usize) -> Option<EntryId> {
    let address = plan.items[pointer].pointee;
    let is_its_item = |&index: &usize| {
        plan.items[index].has(MapFlags::IMPLICIT) && plan.items[index].begin == address
    };
    let item = pointer.checked_sub(1).filter(is_its_item);
    item.and_then(|index| plan.found[index])
        .or_else(|| table.find_pointee(address))
}

fn find_global(table: &Table, host: usize) -> Option<EntryId> {
    table
        .find_byte(host)
        .filter(|&id| table[id].kind == Kind::Global)
}

fn allow_overlap(
    item: &MapItem,
    table: &Table,
    id: EntryId,
    context: &Context<'_>,
) -> Result<(), Blocked> {
    if table[id].is_shared() && context.policy.shares_memory {
        return Ok(());
    }
    Err(Cause::PartlyMapped {
        item: item.variable(),
        mapped: table.variable(id),
    }
    .into())
}

fn note_absent(
    ranges: &mut Vec<NewRange>,
    context: &Context<'_>,
    index: usize,
    item: &MapItem,
) -> Result<(), Blocked> {
    if item.has(MapFlags::LITERAL) || item.is_pointer() {
        return Ok(());
    }
    if item.bytes > 0 && !item.is_possible() {
        return Err(Cause::ImpossibleSize(item.variable()).into());
    }
    allow_absent(item, context)?;
    if item.bytes > 0 && item.begin == 0 && item.has(MapFlags::TO | MapFlags::FROM) {
        return Err(Cause::NullSection(item.variable()).into());
    }
    if item.bytes > 0 && !item.has(MapFlags::LOOKUP) {
        placement::add(ranges, index, item);
    }
    Ok(())
}

fn create_entries(plan: &mut Plan, table: &mut Table, context: &Context<'_>) {
    for index in 0..plan.first_private {
        let range = plan.ranges[index];
        let kind = if range.flags.contains(MapFlags::POINTER) {
            Kind::Pointer
        } else {
            Kind::Counted
        };
        let mut details = Details::new(range.base, plan.items[range.item as usize].name);
        let mut entry = Entry::new(kind, range.begin, range.end, DeviceAddress(range.begin));
        if let Some(claim) = plan.claim_of(&range) {
            (entry.device, entry.pack, details.block) = (claim.address, claim.pack, claim.block);
        }
        entry.touch = plan.touched.list.len() as u32;
        let id = table.insert(entry, details);
        plan.touched.list.push(Touch {
            id,
            effects: Effects::CREATED,
        });
        plan.put_ticket_on(table, id, context.ticket);
        plan.found[range.item as usize] = Some(id);
    }
}

/// Each image has its own storage for a variable that several define, so the value goes to the
/// image whose kernel is next.
fn move_variables(plan: &mut Plan, table: &mut Table, context: &Context<'_>) {
    for index in 0..plan.variables.len() {
        let variable = plan.variables[index];
        let Some(id) = find_global(table, variable.host) else {
            continue;
        };
        let (name, entry) = (table.details(id).name, &mut table[id]);
        if entry.device != variable.device {
            let copy =
                Strided::contiguous(variable.device.0, entry.device.0, entry.end - entry.begin);
            plan.moves.push((copy, name));
            (entry.device, entry.pack) = (variable.device, Pack::alone(variable.device));
            plan.put_ticket_on(table, id, context.ticket);
        }
        let touch = plan.touched.add(table, id).touch.expect("it is touched");
        plan.touched.pin(table, touch);
    }
}

/// What an address matches now that the construct's own entries exist, given what it matched before.
#[inline]
fn settle(
    touched: &mut Touched,
    table: &mut Table,
    context: &Context<'_>,
    before: Option<EntryId>,
    now: Option<EntryId>,
) -> Resolved {
    let is_new = |&id: &EntryId| table[id].pending == Some(context.ticket);
    now.filter(is_new)
        .or(before)
        .map_or(Resolved::default(), |id| touched.add(table, id))
}

fn take_references(plan: &mut Plan, table: &mut Table, context: &Context<'_>, hold: Hold) {
    let has_new_entries = plan.first_private > 0;
    for (item, &before) in plan.items.iter().zip(&plan.found) {
        let may_change = has_new_entries && (before.is_none() || item.bytes == 0);
        let now = match may_change.then(|| find(table, item)) {
            Some(Found::Inside(id)) => Some(id),
            _ => None,
        };
        let resolved = settle(&mut plan.touched, table, context, before, now);
        if let Some(touch) = resolved.touch {
            let touch = &mut plan.touched.list[touch as usize];
            touch.effects |= Effects::of(item, table[touch.id].kind);
            if item.has(MapFlags::RETURNED) {
                table.reveal(touch.id);
            }
        }
        plan.resolved.push(resolved);
    }
    for index in 0..plan.touched.list.len() {
        let Touch { id, effects } = plan.touched.list[index];
        let entry = &mut table[id];
        entry.dynamic_count = entry
            .dynamic_count
            .saturating_add(effects.contains(Effects::DYNAMIC).into());
        entry.hold_count = entry
            .hold_count
            .saturating_add(effects.contains(Effects::HOLD).into());
        // A neighbour's transfer may span a new entry, so each stays until the copies are over.
        if hold == Hold::Region || effects.contains(Effects::CREATED) {
            plan.touched.pin(table, index as u32);
        }
    }
    if hold == Hold::Region {
        plan.touched.holds = Holding::Region;
    } else if plan.is_open() {
        plan.touched.holds = Holding::Data;
    }
}

fn plan_copies(plan: &mut Plan, table: &mut Table) {
    for (item, resolved) in plan.items.iter().zip(&plan.resolved) {
        if let Some(place) = resolved.touch
            && item.has(MapFlags::TO)
            && item.is_mapped()
            && let touch = plan.touched.list[place as usize]
            && (touch.effects.contains(Effects::CREATED) || item.has(MapFlags::ALWAYS))
            && plan_copy(&mut plan.segments, table, item, touch, Direction::ToDevice)
        {
            plan.touched.pin(table, place);
        }
    }
    for index in plan.first_private..plan.ranges.len() {
        let range = plan.ranges[index];
        let claim = plan.claim_of(&range).expect("private items have storage");
        let item = &plan.items[range.item as usize];
        plan.resolved[range.item as usize].offset = claim.address.0.wrapping_sub(range.begin);
        if item.has(MapFlags::TO) {
            plan.segments.push(Segment {
                device: claim.address,
                bytes: item.bytes,
                source: Source::Host(item.begin),
                pack: claim.pack,
                pack_is_new: true,
                may_be_constant: false,
                name: item.name,
            });
        }
    }
}

fn attach_pointers(plan: &mut Plan, table: &mut Table, context: &Context<'_>) {
    let mut pointees = 0..;
    for index in 0..plan.items.len() {
        if plan.items[index].is_pointer() {
            let before = plan.pointees[pointees.next().expect("endless")];
            let now = find_pointee(plan, table, index);
            let pointee = settle(&mut plan.touched, table, context, before, now);
            // A region goes through all that it touched when it ends.
            if let Some(touch) = pointee
                .touch
                .filter(|_| plan.touched.holds == Holding::Region)
            {
                plan.touched.pin(table, touch);
            }
            attach(plan, table, context, index, pointee);
        }
    }
}

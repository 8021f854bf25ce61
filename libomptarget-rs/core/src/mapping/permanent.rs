//! Mappings with an infinite count, and the routines' look-up.

use omptarget_plugin_api::DeviceAddress;

use super::entry::{Details, Entry, Kind, Mapping};
use super::item::MapItem;
use super::look_up::follow;
use super::plan::{Blocked, Context, Plan};
use super::table::{Found, Table};
use crate::error::Cause;
use crate::memory::Pack;

/// The device address of the host byte at `address`, if it is mapped. The program may be told it.
pub fn look_up_byte(
    plan: &mut Plan,
    table: &mut Table,
    context: &Context<'_>,
    (address, is_told): (usize, bool),
) -> Result<Option<DeviceAddress>, Blocked> {
    plan.begin_step();
    let Some(id) = table.find_byte(address) else {
        return Ok(None);
    };
    follow(&mut plan.follows, table, context, id)?;
    if is_told {
        table.reveal(id);
    }
    Ok(Some(
        DeviceAddress(address) + plan.touched.add(table, id).offset,
    ))
}

/// `omp_target_associate_ptr`. Repeating an association does nothing.
pub fn associate(
    plan: &mut Plan,
    table: &mut Table,
    context: &Context<'_>,
    item: &MapItem,
    device: DeviceAddress,
) -> Result<(), Blocked> {
    plan.begin_step();
    let (Found::Inside(id) | Found::Overlapping(id)) = table.find(item.begin, item.end()) else {
        let id = table.insert(
            Entry::new(Kind::Associated, item.begin, item.end(), device),
            Details::new(item.begin, item.name),
        );
        table.reveal(id);
        return Ok(());
    };
    follow(&mut plan.follows, table, context, id)?;
    let old = &table[id];
    if (old.begin, old.device) == (item.begin, device) && item.end() <= old.end {
        return Ok(());
    }
    let mapped = table.variable(id);
    Err(Cause::Refused(format!("{mapped} already has other device storage")).into())
}

/// `omp_target_disassociate_ptr`.
pub fn disassociate(
    plan: &mut Plan,
    table: &mut Table,
    context: &Context<'_>,
    host: usize,
) -> Result<(), Blocked> {
    plan.begin_step();
    let refuse =
        |why: &str| Err(Cause::Refused(format!("the host address {host:#x} {why}")).into());
    let Some(id) = table.find_byte(host) else {
        return refuse("is not mapped");
    };
    follow(&mut plan.follows, table, context, id)?;
    match table[id] {
        Entry {
            kind: Kind::Associated,
            hold_count: 0,
            begin,
            ..
        } if begin == host => {
            table.unmap(id);
            plan.remove_if_unused(table, id);
            Ok(())
        }
        Entry {
            kind: Kind::Associated,
            hold_count: 1..,
            ..
        } => refuse("is held by 'ompx_hold'"),
        _ => refuse("was not given to omp_target_associate_ptr"),
    }
}

/// Records a `declare target` variable, unless another module's definition of it came first.
pub fn add_global(table: &mut Table, global: &Mapping) {
    let end = global.host + global.bytes;
    if let Found::Nothing = table.find(global.host, end) {
        table.insert(
            Entry::new(Kind::Global, global.host, end, global.device),
            Details::new(global.host, global.name),
        );
    }
}

/// Forgets an image's storage for a variable. If it holds the value, which is then a constant's,
/// the variable goes on in the storage of the `heir`.
pub fn remove_global(
    table: &mut Table,
    host: usize,
    storage: DeviceAddress,
    heir: Option<DeviceAddress>,
) {
    let Some(id) = table
        .find_byte(host)
        .filter(|&id| table[id].device == storage)
    else {
        return;
    };
    if let Some(heir) = heir {
        (table[id].device, table[id].pack) = (heir, Pack::alone(heir));
        return;
    }
    table.unmap(id);
    if table[id].pins == 0 {
        table.remove(id);
    }
}

//! `use_device_addr` of an allocatable, a pointer or an assumed-shape array.
//!
//! flang gives the host's code the device's address of the descriptor, and that code then reads it.
//! What it needs is a descriptor of its own, which holds the device's address of the data.

use anyhow::{Result, bail};

use super::operations::{map, map_by_reference};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

/// The segment of `omp.target_data`'s operands. The region's first arguments stand for these.
const USE_DEVICE_ADDRESS: usize = 3;
const ADDRESS: &str = "!fir.ref<i8>";

pub fn make_descriptors(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    for region in module
        .root
        .all()
        .into_iter()
        .filter(|region| region.is("omp.target_data"))
    {
        let items = region.segment(USE_DEVICE_ADDRESS).iter();
        for item in items.filter_map(|item| definitions.of(item)) {
            if !item.segment(map::MEMBERS).is_empty() && data_of(item, &definitions).is_none() {
                bail!(
                    "{}: flang gets `use_device_addr` of {} wrong, as it has components. \
                     Point a pointer at the component that is needed, and name that",
                    module.place(&region.location).unwrap_or_default(),
                    item.get("name").unwrap_or_default()
                );
            }
        }
    }
    module.root.rewrite(&mut |mut region, _| {
        let mut before = Builder::at(&region.location);
        if region.is("omp.target_data") {
            for item in region.segment(USE_DEVICE_ADDRESS).to_vec() {
                let descriptor = definitions.of(&item);
                if let Some((descriptor, data)) =
                    descriptor.zip(descriptor.and_then(|item| data_of(item, &definitions)))
                {
                    translate(&mut region, descriptor, data, &mut before);
                }
            }
        }
        before.operations.push(region);
        before.operations
    });
    Ok(())
}

/// The map of the data, if `item` maps a descriptor.
fn data_of<'a>(item: &Operation, definitions: &'a Definitions) -> Option<&'a Operation> {
    let [member] = item.segment(map::MEMBERS) else {
        return None;
    };
    let is_data = |member: &&Operation| !member.segment(map::BASE_ADDRESS_FIELD).is_empty();
    definitions.of(member).filter(is_data)
}

fn translate(
    region: &mut Operation,
    descriptor: &Operation,
    data: &Operation,
    before: &mut Builder,
) {
    let original = before.load(&descriptor.operands[0]);
    let on_host = before.add("fir.box_addr", &[&original]).giving(ADDRESS);
    let item = before
        .add("omp.map.info", &[&on_host])
        .segments(&[1, 0, 0, 0]);
    map_by_reference(item.with("var_type", "i8"), "return_param");
    item.location.clone_from(&descriptor.location);
    let item = item.giving(ADDRESS);

    let mut items = region.segment(USE_DEVICE_ADDRESS).to_vec();
    let arguments = &mut region.body_mut().arguments;
    let mut remove = |map: &Operation| {
        let index = items.iter().position(|item| *item == map.results[0])?;
        items.remove(index);
        Some(arguments.remove(index).0)
    };
    remove(data);
    let variable = remove(descriptor).expect("it was taken from this list");
    let on_device = Value::new(ADDRESS);
    items.insert(0, item);
    arguments.insert(0, (on_device.clone(), String::new()));
    region.set_segment(USE_DEVICE_ADDRESS, items);

    let mut inside = Builder::at(&region.location);
    let mut copy = inside.variable(&original.kind);
    inside.store(&original, &copy);
    // The address is a descriptor's first field. A store of flang's own would promise not to touch one.
    let [address, field] = [&on_device, &copy].map(|value| inside.convert(value, "!llvm.ptr"));
    inside.add("llvm.store", &[&address, &field]);
    if variable.kind != copy.kind {
        copy = inside.load(&copy);
    }
    region.replace_uses(&variable, &copy);
    region.body_mut().operations.splice(..0, inside.operations);
}

//! List items that are components, such as `x%a`, `x(i)%a` or `x%b(i)%a`.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use super::derived_types::{DerivedTypes, is_array, is_derived, split};
use super::operations::designate::{COMPONENT_SHAPE, SUBSCRIPTS};
use super::operations::{
    add_item, items_of, map, map_by_reference, map_clause, map_flags, maps_descriptor, new_bounds,
    static_extents, without_members,
};
use super::sections_of_arrays::{Extent, extent_of};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

/// OpenMP does not allow `x%a` or `x(:)%a` of an array `x`, and flang copies other bytes for it.
pub fn refuse_of_arrays(module: &mut Module, _: &Compilation) -> Result<()> {
    let (definitions, mut types) = (module.definitions(), DerivedTypes::default());
    for construct in module.root.all() {
        for parent in items_of(construct, &definitions) {
            let members = parent.segment(map::MEMBERS).iter();
            for name in members.filter_map(|it| definitions.of(it)?.get("name")) {
                let (name, mut kind) = (name.trim_matches('"'), parent.operands[0].kind.clone());
                for [object, component] in split(name, '%').array_windows() {
                    let subscripts = object.split_once('(').map(|(_, list)| list);
                    ensure!(
                        !is_array(&kind) || subscripts.is_some_and(|it| split(it, ':').len() == 1),
                        "{}: flang copies the wrong bytes for a component of several elements of `{}`. Name the whole array, or one element's component",
                        module.place(&construct.location).unwrap_or_default(),
                        object.split('(').next().unwrap_or_default()
                    );
                    let components = types
                        .element_of(&kind)
                        .into_iter()
                        .flat_map(|it| it.components);
                    let mut named =
                        components.filter(|(name, _)| component.split('(').next() == Some(name));
                    kind = named.next().unwrap_or_default().1;
                }
            }
        }
    }
    Ok(())
}

/// For a component of constant shape, flang takes every lower bound for 1. It has just worked out
/// the same element the right way, for the item's size.
pub fn subtract_lower_bounds(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    // By the types of the object and of the element.
    let mut shapes: HashMap<[&str; 2], &Value> = HashMap::new();
    let mut lower_bounds = HashMap::new();
    for step in module.root.all() {
        if step.is("hlfir.designate")
            && !step.segment(SUBSCRIPTS).is_empty()
            && let [shape] = step.segment(COMPONENT_SHAPE)
        {
            shapes.insert([&step.operands[0].kind, &step.results[0].kind], shape);
        } else if step.is("fir.coordinate_of")
            && let Some(field) = definitions.of(&step.operands[0])
            && field.has("field_indices")
            && let Some(shape) = shapes.get(&[&field.operands[0].kind[..], &step.results[0].kind])
            && let Some(shape) = definitions.of(shape).filter(|it| it.is("fir.shape_shift"))
        {
            let offsets = step.operands[1..].iter().map(|offset| offset.name.clone());
            lower_bounds.extend(offsets.zip(shape.operands.iter().step_by(2)));
        }
    }
    module.root.for_each(&mut |offset| {
        if offset.is("arith.subi")
            && let Some(&lower) = lower_bounds.get(&offset.results[0].name)
        {
            offset.operands[1] = lower.clone();
        }
    });
    Ok(())
}

/// For a component of constant shape with a lower bound other than 1, flang maps a descriptor on its
/// stack as if that were part of the object. Both of its maps become the component's.
pub fn map_in_place(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    let mut data_of = HashMap::new();
    for parent in module
        .root
        .all()
        .into_iter()
        .filter(|it| it.is("omp.map.info"))
    {
        let members = parent
            .segment(map::MEMBERS)
            .iter()
            .filter_map(|it| definitions.of(it));
        for [descriptor, data] in Vec::from_iter(members).array_windows() {
            let variable = &descriptor.operands[0];
            let is_temporary = definitions
                .of(variable)
                .is_some_and(|it| it.is("fir.alloca"));
            if is_temporary && maps_descriptor(descriptor) && data.operands[0] == *variable {
                let mut data = (*data).clone();
                data.set("name", descriptor.get("name").unwrap_or_default());
                data_of.insert(variable.name.clone(), data);
            }
        }
    }
    module.root.rewrite(&mut |item, _| {
        let variable = item.operands.first().filter(|_| item.is("omp.map.info"));
        let Some(mut data) = variable.and_then(|it| data_of.get(&it.name)).cloned() else {
            return vec![item];
        };
        let mut code = Builder::at(&item.location);
        let descriptor = code.load(&data.operands[0]);
        let address = format!(
            "!fir.ref<{}>",
            descriptor.inside("!fir.box").unwrap_or_default()
        );
        data.operands[0] = code.add("fir.box_addr", &[&descriptor]).giving(&address);
        data.set_segment(map::BASE_ADDRESS_FIELD, Vec::new());
        if data.segment(map::BOUNDS).is_empty() {
            let zero = code.constant(0, "index");
            let extents = static_extents(&data.operands[0]).into_iter().flatten();
            let ranges = extents.map(|extent| {
                let extent = code.constant(extent, "index");
                new_bounds(&mut code, &zero, &extent)
            });
            data.set_segment(map::BOUNDS, ranges.collect());
        }
        data.results = item.results;
        code.operations.push(data);
        code.operations
    });
    Ok(())
}

/// For `map(x(1)%a, x(3)%a)`, flang gives only the first element storage. All of the array gets it
/// instead, unless a part is present.
pub fn span_elements(module: &mut Module, _: &Compilation) -> Result<()> {
    let (definitions, mut widened) = (module.definitions(), HashSet::new());
    module.root.rewrite(&mut |mut construct, _| {
        let Some(maps) = map_clause(&construct) else {
            return vec![construct];
        };
        let mut code = Builder::at(&construct.location);
        let parents = construct
            .segment(maps)
            .iter()
            .filter_map(|it| definitions.of(it));
        let holders = parents.flat_map(|parent| holders_of_several_elements(parent, &definitions));
        for holder in Vec::from_iter(holders) {
            if holder.get("partial_map") != Some("true") {
                widened.insert(holder.results[0].name.clone());
                continue;
            }
            // This map stands for no more than its members, whatever its bounds.
            let mut whole = without_members(holder);
            widen(&mut whole, &definitions, &mut code);
            let whole = code
                .operations
                .push_mut(whole)
                .giving(&holder.results[0].kind);
            add_item(&mut construct, whole);
        }
        code.operations.push(construct);
        code.operations
    });
    module.root.rewrite(&mut |mut item, _| {
        let mut code = Builder::at(&item.location);
        if item.results.iter().any(|it| widened.contains(&it.name)) {
            widen(&mut item, &definitions, &mut code);
        }
        code.operations.push(item);
        code.operations
    });
    Ok(())
}

/// Only the components are copied back.
fn widen(item: &mut Operation, definitions: &Definitions, code: &mut Builder) {
    if let Some(ranges) = whole_ranges(item, definitions, code) {
        item.set_segment(map::BOUNDS, ranges);
    }
    let flags = map_flags(item)
        .into_iter()
        .filter(|flag| ["to", "del", "present"].contains(flag));
    let flags = Vec::from_iter(flags.chain(["storage", "implicit"])).join("|");
    map_by_reference(item, &flags);
}

/// If the parent's members have different subscripts: the maps of what those members lie in.
fn holders_of_several_elements<'a>(
    parent: &'a Operation,
    definitions: &'a Definitions,
) -> Vec<&'a Operation> {
    let members = parent.segment(map::MEMBERS).iter();
    let members: Vec<_> = members.filter_map(|it| definitions.of(it)).collect();
    let mut subscripts: HashMap<&str, HashSet<&str>> = HashMap::new();
    for name in members.iter().filter_map(|member| member.get("name")) {
        for (end, _) in name.match_indices(")%") {
            let component = name[..end].rfind('%').unwrap_or(0);
            let start = name[component..].find('(').map_or(end, |at| component + at);
            (subscripts.entry(&name[..start]).or_default()).insert(&name[start..end]);
        }
    }
    if subscripts.values().all(|different| different.len() == 1) {
        return Vec::new();
    }
    let is_holder = |item: &&Operation| {
        let is_derived = item.get("var_type").is_some_and(is_derived);
        let has_bounds = !item.segment(map::BOUNDS).is_empty();
        is_derived && (has_bounds || item.get("partial_map") == Some("true"))
    };
    members
        .into_iter()
        .chain([parent])
        .filter(is_holder)
        .collect()
}

fn whole_ranges(
    item: &Operation,
    definitions: &Definitions,
    code: &mut Builder,
) -> Option<Vec<Value>> {
    let whole = |(dimension, range)| {
        let extent = match extent_of(item, dimension, definitions.of(range)?, definitions)? {
            Extent::Constant(extent) => code.constant(extent, "index"),
            Extent::Computed(extent) => extent,
        };
        let zero = code.constant(0, "index");
        Some(new_bounds(code, &zero, &extent))
    };
    item.segment(map::BOUNDS)
        .iter()
        .enumerate()
        .map(whole)
        .collect()
}

//! Which parts of an object a region uses, beyond those that have maps of their own.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::derived_types::{is_allocatable, is_derived, is_descriptor, is_pointer, split};
use super::operations::{designate, has_attribute, items_of, map, map_flags, mapped_arguments};
use crate::mend::mlir::{Definitions, Operation, Value};

/// The allocatable and pointer components that are to go along with an object.
#[derive(Clone, Default, PartialEq)]
pub struct Components {
    /// Every allocatable one, at any depth.
    pub maps_all: bool,
    /// Every one whose data is present already.
    pub attaches_all: bool,
    pub named: BTreeMap<String, Components>,
}

impl Components {
    pub fn inside(&self, name: &str) -> Self {
        let inner = self.named.get(name).cloned().unwrap_or_default();
        Self {
            maps_all: self.maps_all || inner.maps_all,
            attaches_all: self.attaches_all || inner.attaches_all,
            ..inner
        }
    }

    fn at(&mut self, path: &[&str]) -> &mut Self {
        (path.iter()).fold(self, |outer, &name| {
            outer.named.entry(name.into()).or_default()
        })
    }
}

#[derive(Default)]
pub struct Uses {
    pub components: Components,
    /// It uses a part that no clause lists.
    pub is_any: bool,
    /// It may change the object's own bytes, rather than the data of its components.
    pub may_change: bool,
}

/// By the variables of the region's maps.
pub fn of_region(region: &Operation, definitions: &Definitions) -> HashMap<String, Uses> {
    let (operations, mut found) = (region.all(), HashMap::new());
    let items = items_of(region, definitions);
    let members = Vec::from_iter(items.iter().flat_map(|item| item.segment(map::MEMBERS)));
    for (item, argument) in mapped_arguments(region).filter(|(_, it)| is_derived(&it.kind)) {
        if let Some(item) = definitions.of(item).filter(|_| !members.contains(&item)) {
            let uses = || follow(&operations, argument, &Members::of(item, definitions));
            found
                .entry(item.operands[0].name.clone())
                .or_insert_with(uses);
        }
    }
    found
}

/// The names of the components that have maps of their own.
struct Members<'a> {
    /// Clauses list them. Otherwise flang has found them, as it does `x%a` and `x%b%a`, but none
    /// with a subscript or a descriptor on the way.
    are_listed: bool,
    last: HashSet<&'a str>,
    on_the_way: HashSet<&'a str>,
}

impl<'a> Members<'a> {
    fn of(item: &Operation, definitions: &'a Definitions) -> Self {
        let members = item.segment(map::MEMBERS).iter();
        let names = members.filter_map(|it| definitions.of(it)?.get("name"));
        let (mut last, mut on_the_way) = (HashSet::new(), HashSet::new());
        for name in names.map(|it| it.trim_matches('"').trim_end_matches(".implicit_map")) {
            let separator = if name.contains('%') { '%' } else { '.' };
            let steps = split(name, separator).into_iter().skip(1);
            let mut path = Vec::from_iter(steps.filter_map(|it| it.split('(').next()));
            last.extend(path.pop());
            on_the_way.extend(path);
        }
        let are_listed = !last.is_empty() && !map_flags(item).contains(&"implicit");
        Self {
            are_listed,
            last,
            on_the_way,
        }
    }
}

/// What a value in the region stands for.
#[derive(Clone, Default)]
struct Part<'a> {
    path: Vec<&'a str>,
    has_subscript: bool,
    /// It is in the data of a component, and not in the object's own bytes.
    is_beyond: bool,
}

fn follow(operations: &[&Operation], variable: &Value, members: &Members) -> Uses {
    const RENAMING: [&str; 5] = [
        "fir.box_addr",
        "fir.box_dims",
        "fir.embox",
        "fir.is_present",
        "fir.rebox",
    ];
    let (mut uses, mut is_constant) = (Uses::default(), false);
    let mut parts = HashMap::from([(&variable.name, Part::default())]);
    for operation in operations {
        for (place, operand) in operation.operands.iter().enumerate() {
            let Some(mut part) = parts.get(&operand.name).cloned() else {
                continue;
            };
            let result = operation.results.first().map_or("", |it| &it.kind[..]);
            if operation.is("hlfir.designate") {
                part.has_subscript |= !operation.segment(designate::SUBSCRIPTS).is_empty();
                if let Some(name) = operation.get("component").map(|it| it.trim_matches('"')) {
                    let is_member = members.last.contains(name);
                    if is_member && members.are_listed {
                        continue;
                    }
                    part.path.push(name);
                    let is_mapped = match members.are_listed {
                        true => members.on_the_way.contains(name),
                        false => is_member && !part.has_subscript && !part.is_beyond,
                    };
                    uses.is_any |= !is_mapped;
                    if !is_mapped && (is_allocatable(result) || is_pointer(result)) {
                        uses.components.at(&part.path);
                    } else if !is_mapped && members.are_listed {
                        // What is only on the way to a list item does not come back.
                        uses.components.at(&part.path[..part.path.len() - 1]);
                    }
                }
            } else if operation.is("fir.load") && is_descriptor(result) {
                part.is_beyond |= !part.path.is_empty();
            } else if operation.is("hlfir.declare") {
                is_constant |= part.path.is_empty() && has_attribute(operation, "intent_in");
            } else if !RENAMING.contains(&&operation.name[..]) {
                if is_derived(&operand.kind) {
                    let whole = uses.components.at(&part.path);
                    (whole.attaches_all, uses.is_any) = (true, true);
                    // The clauses have chosen what to copy.
                    whole.maps_all |= !members.are_listed;
                }
                let reads = operation.is("fir.load") || operation.is("hlfir.assign") && place == 0;
                let is_data = !part.path.is_empty() && is_allocatable(&operand.kind);
                uses.may_change |= !reads && !part.is_beyond && !is_data;
                continue;
            }
            let addresses = operation
                .results
                .iter()
                .filter(|it| it.kind.starts_with("!fir."));
            parts.extend(addresses.map(|address| (&address.name, part.clone())));
        }
    }
    uses.may_change &= !is_constant;
    uses
}

//! Which parts of an object a region uses, beyond those that have maps of their own.

use std::collections::{BTreeMap, HashMap};

use super::derived_types::{is_allocatable, is_derived, is_descriptor, is_pointer, split};
use super::operations::{has_attribute, items_of, map, mapped_arguments};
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

/// By the variables of the region's maps. Any other operation has none.
pub fn of_region(region: &Operation, definitions: &Definitions) -> HashMap<String, Uses> {
    if !region.is("omp.target") {
        return HashMap::new();
    }
    let (operations, mut found) = (region.all(), HashMap::new());
    let items = items_of(region, definitions);
    let members = Vec::from_iter(items.iter().flat_map(|item| item.segment(map::MEMBERS)));
    for (item, argument) in mapped_arguments(region).filter(|(_, it)| is_derived(&it.kind)) {
        if let Some(item) = definitions.of(item).filter(|_| !members.contains(&item)) {
            let uses = || follow(&operations, argument, &listed_in(item, definitions));
            found
                .entry(item.operands[0].name.clone())
                .or_insert_with(uses);
        }
    }
    found
}

/// The paths of the components that clauses list, such as `["b", "a"]` for `x%b(i)%a`.
fn listed_in<'a>(item: &Operation, definitions: &'a Definitions) -> Vec<Vec<&'a str>> {
    let members = item.segment(map::MEMBERS).iter();
    let names = members.filter_map(|it| definitions.of(it)?.get("name"));
    let paths = names.map(|name| {
        let steps = split(name.trim_matches('"'), '%').into_iter().skip(1);
        Vec::from_iter(steps.filter_map(|step| step.split('(').next()))
    });
    paths.filter(|path| !path.is_empty()).collect()
}

/// What a value in the region stands for.
#[derive(Clone, Default)]
struct Part<'a> {
    path: Vec<&'a str>,
    /// The rest of each listed path that leads through it.
    listed: Vec<&'a [&'a str]>,
    /// It is in the data of a component, and not in the object's own bytes.
    is_beyond: bool,
}

impl<'a> Part<'a> {
    fn enter(&mut self, name: &'a str, kind: &str) {
        // The source leaves out the step to a parent type, which is named after it.
        let may_be_parent = kind
            .split('{')
            .next()
            .is_some_and(|it| it.ends_with(&format!("T{name}")));
        let rests = self
            .listed
            .iter()
            .filter_map(|&path| path.strip_prefix(&[name]).or(may_be_parent.then_some(path)));
        self.listed = rests.collect();
        self.path.push(name);
    }
}

fn follow(operations: &[&Operation], variable: &Value, listed: &[Vec<&str>]) -> Uses {
    const RENAMING: [&str; 5] = [
        "fir.box_addr",
        "fir.box_dims",
        "fir.embox",
        "fir.is_present",
        "fir.rebox",
    ];
    let (mut uses, mut is_constant) = (Uses::default(), false);
    let object = Part {
        listed: listed.iter().map(Vec::as_slice).collect(),
        ..Part::default()
    };
    let mut parts = HashMap::from([(&variable.name, object)]);
    for operation in operations {
        for (place, operand) in operation.operands.iter().enumerate() {
            let Some(mut part) = parts.get(&operand.name).cloned() else {
                continue;
            };
            let result = operation.results.first().map_or("", |it| &it.kind[..]);
            if operation.is("hlfir.designate") {
                if let Some(name) = operation.get("component") {
                    part.enter(name.trim_matches('"'), result);
                    if part.listed.iter().any(|rest| rest.is_empty()) {
                        continue;
                    } else if part.listed.is_empty() {
                        // A plain component needs those that it lies in.
                        let is_plain = !is_allocatable(result) && !is_pointer(result);
                        uses.components
                            .at(&part.path[..part.path.len() - usize::from(is_plain)]);
                        uses.is_any = true;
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
                    whole.maps_all |= listed.is_empty();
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
    // For a pointer, that speaks only of where it points.
    uses.may_change &= !is_constant || is_pointer(&variable.kind);
    uses
}

//! The mappers by which an object's allocatable components are mapped with it (OpenMP 6.0, 7.9.6).
//!
//! flang's own also map what pointers lead to, which then stays mapped past its `exit data`. They
//! leave the bounds out under `from` and `alloc`, and pass over the program's mappers for components.

use std::collections::{BTreeSet, HashMap, HashSet};

use omptarget_record::fortran::source_name;

use super::component_uses::Components;
use super::derived_types::{
    DerivedType, DerivedTypes, is_allocatable, is_derived, is_descriptor, is_polymorphic, rank,
};
use super::operations::{
    BYTES, call, declare, map_by_reference, map_of_bytes, name_of, new_bounds,
};
use crate::mend::flang::{CHECK_ELEMENTS, DESCRIPTOR, RECURSIVE_MAPPER};
use crate::mend::mlir::{Block, Builder, Module, Operation, Value};

const SUFFIX: &str = "_omp_default_mapper";
pub const COPIED: &str = "to|from|implicit";
pub const SENT: &str = "to|implicit";
/// In a mapper, the runtime takes this for a range that is only looked up.
const LOOKED_UP: &str = "literal|implicit";

/// What a mapper is to do for an object.
#[derive(Clone, Default, PartialEq)]
pub struct Task {
    /// For messages. Without one, they name the type.
    pub variable: Option<String>,
    pub components: Components,
    /// The flags for the object's own bytes, unless an outer one has those.
    pub own: Option<&'static str>,
}

#[derive(Default)]
pub struct DefaultMappers {
    pub types: DerivedTypes,
    /// The symbols of flang's.
    pub predefined: HashSet<String>,
    /// The symbols of the program's, by the names of their types.
    declared: HashMap<String, String>,
    /// A mapper's place here is in its name.
    tasks: Vec<(String, Task)>,
    made: Vec<Operation>,
    checks: BTreeSet<String>,
}

impl DefaultMappers {
    pub fn of(module: &Module) -> Self {
        let mut mappers = Self::default();
        for mapper in module.root.children() {
            if !mapper.is("omp.declare_mapper") || !name_of(mapper).ends_with(SUFFIX) {
                continue;
            }
            let symbol = format!("@{}", name_of(mapper));
            let mut variables = mapper.children().filter_map(|it| it.get("uniq_name"));
            if variables.next() == Some("\"\"") {
                mappers.predefined.insert(symbol);
            } else if let Some(kind) = mapper
                .get("type")
                .and_then(|it| mappers.types.element_of(it))
            {
                mappers.declared.insert(kind.name, symbol);
            }
        }
        mappers
    }

    /// Whether the elements of `kind` have allocatable or pointer components, at any depth.
    pub fn has_descriptors(&mut self, kind: &str) -> bool {
        self.is_needed(
            kind,
            &Components {
                attaches_all: true,
                ..Components::default()
            },
        )
    }

    /// Whether the elements of `kind` have more to map than their own bytes.
    fn is_needed(&mut self, kind: &str, wanted: &Components) -> bool {
        let Some(element) = self
            .types
            .element_of(kind)
            .filter(|_| *wanted != Components::default())
        else {
            return false;
        };
        self.declared.contains_key(&element.name)
            || element
                .components
                .iter()
                .any(|(name, kind)| match is_descriptor(kind) {
                    true => is_attached(wanted, name, kind),
                    false => self.is_needed(kind, &wanted.inside(name)),
                })
    }

    /// The symbol of the mapper for the elements of `kind`, if they need one.
    pub fn symbol_for(&mut self, kind: &str, mut task: Task, location: &str) -> Option<String> {
        let element =
            (self.types.element_of(kind)).filter(|_| self.is_needed(kind, &task.components))?;
        if let Some(symbol) = self.declared.get(&element.name) {
            return Some(symbol.clone());
        }
        let key = (element.name.clone(), task.clone());
        let known = self.tasks.iter().position(|it| *it == key);
        let mut name = format!(
            "{}.components.{}",
            element.name,
            known.unwrap_or(self.tasks.len())
        );
        if known.is_none() {
            self.tasks.push(key);
        } else if !self.is_made(&name) {
            // It is still being made, so its type is recursive.
            (name, task.components) = (name + RECURSIVE_MAPPER, Components::default());
        }
        if !self.is_made(&name) {
            let body = self.body(&element, &task, location);
            let mut code = Builder::at(location);
            (code.add("omp.declare_mapper", &[]))
                .with("sym_name", format!("\"{name}\""))
                .with("type", &element.written)
                .regions = vec![vec![body]];
            self.made.append(&mut code.operations);
        }
        Some(format!("@\"{name}\""))
    }

    fn is_made(&self, name: &str) -> bool {
        self.made.iter().any(|mapper| name_of(mapper) == name)
    }

    fn body(&mut self, element: &DerivedType, task: &Task, location: &str) -> Block {
        let (mut code, wanted) = (Builder::at(location), &task.components);
        let object = Value::new(&format!("!fir.ref<{}>", element.written));
        let owner = task.variable.clone().unwrap_or_else(|| {
            let scoped = source_name(&element.name, false);
            format!("type({})", scoped.rsplit(':').next().unwrap_or_default())
        });
        let whole = task
            .own
            .map(|flags| named(map_of(&mut code, &object, flags), &owner));
        let mut items = Vec::from_iter(whole);
        for (index, (component, kind)) in element.components.iter().enumerate() {
            let name = format!("{owner}%{component}");
            let inner = Task {
                // A mapper for every path would be too many.
                variable: wanted.named.contains_key(component).then(|| name.clone()),
                components: wanted.inside(component),
                own: is_descriptor(kind).then_some(COPIED),
            };
            let field = (code.add("fir.coordinate_of", &[&object]))
                .with("baseType", &object.kind)
                .with("field_indices", format!("array<i32: {index}>"))
                .giving(&format!("!fir.ref<{kind}>"));
            let is_mapped = is_mapped(wanted, component, kind);
            if !is_descriptor(kind) {
                if let Some(mapper) = self.symbol_for(kind, inner, location) {
                    let part = map_of(&mut code, &field, COPIED).with("mapper_id", mapper);
                    items.push(named(part, &name));
                }
            } else if is_attached(wanted, component, kind) {
                let mapper = is_mapped.then(|| self.symbol_for(kind, inner, location));
                let descriptor = code.load(&field);
                let element_bytes = match mapper {
                    Some(Some(_)) => self.declared_bytes(&mut code, &descriptor, &name),
                    _ => code.add("fir.box_elesize", &[&descriptor]).giving("index"),
                };
                let flags = if is_mapped { COPIED } else { LOOKED_UP };
                let data = map_data(&mut code, &descriptor, element_bytes, flags);
                if let Some(mapper) = mapper.flatten() {
                    data.set("mapper_id", mapper);
                }
                items.push(named(data, &name));
                let start = code.constant(0, "index");
                items.push(attach(&mut code, &field, &start, &name));
            }
        }
        code.add("omp.declare_mapper.info", &Vec::from_iter(&items));
        Block::new(&[&object], code.operations)
    }

    /// The size that a mapper steps by. For an array of larger elements, the program stops and names `place`.
    pub fn declared_bytes(&mut self, code: &mut Builder, descriptor: &Value, place: &str) -> Value {
        let kind = &descriptor.kind;
        let actual = code.add("fir.box_elesize", &[descriptor]).giving("index");
        let Some(element) = self.types.element_of(kind).filter(|_| is_polymorphic(kind)) else {
            return actual;
        };
        let (zero, one) = (code.constant(0, "index"), code.constant(1, "index"));
        let pair = format!("!fir.ref<!fir.array<2x{}>>", element.written);
        let first = code.convert(&zero, &pair);
        let second = (code.add("fir.coordinate_of", &[&first, &one]))
            .with("baseType", pair)
            .giving(&format!("!fir.ref<{}>", element.written));
        let declared = code.convert(&second, "index");
        if rank(kind) > 0 {
            let start = code.add("fir.box_addr", &[descriptor]).giving(BYTES);
            let address = code.convert(&start, "index");
            let check = format!("{CHECK_ELEMENTS}{place}");
            call(code, &check, &[&address, &actual, &declared]);
            self.checks.insert(check);
        }
        declared
    }

    /// Puts these in the place of flang's.
    pub fn add_to(self, module: &mut Module) {
        let operations = &mut module.root.body_mut().operations;
        operations.retain(|it| !self.predefined.contains(&format!("@{}", name_of(it))));
        operations.splice(..0, self.made);
        for check in self.checks {
            declare(module, &check, "(index, index, index) -> ()");
        }
    }
}

/// A pointer's target never is.
fn is_mapped(wanted: &Components, name: &str, kind: &str) -> bool {
    is_allocatable(kind) && (wanted.maps_all || wanted.named.contains_key(name))
}

fn is_attached(wanted: &Components, name: &str, kind: &str) -> bool {
    is_mapped(wanted, name, kind) || wanted.attaches_all || wanted.named.contains_key(name)
}

fn map_of<'a>(code: &'a mut Builder, address: &Value, flags: &str) -> &'a mut Operation {
    let item = code.add("omp.map.info", &[address]).segments(&[1, 0, 0, 0]);
    map_by_reference(item, flags);
    item.with("var_type", address.inside("!fir.ref").unwrap_or_default())
}

fn named(item: &mut Operation, name: &str) -> Value {
    let kind = item.operands[0].kind.clone();
    item.with("name", format!("\"{name}\"")).giving(&kind)
}

/// It is empty if the descriptor has no data.
fn map_data<'a>(
    code: &'a mut Builder,
    descriptor: &Value,
    mut bytes: Value,
    flags: &str,
) -> &'a mut Operation {
    let start = code.add("fir.box_addr", &[descriptor]).giving(BYTES);
    for dimension in 0..rank(&descriptor.kind) {
        let dimension = code.constant(dimension as i64, "index");
        let read = code.add("fir.box_dims", &[descriptor, &dimension]);
        let [_, extent, _] = read.giving_several("index");
        bytes = code.arithmetic("muli", &bytes, &extent);
    }
    let (has_data, zero) = (code.is_not_null(&start), code.constant(0, "index"));
    let bytes = code.select(&has_data, &bytes, &zero);
    map_of_bytes(code, &start, &bytes, flags)
}

/// Points the device's copy of a descriptor, if there is one, at the data that has the byte `start`.
/// That also copies the bounds, whatever the object's own map type.
pub fn attach(code: &mut Builder, descriptor: &Value, start: &Value, name: &str) -> Value {
    // A `CFI_cdesc_t` has three words, and three more for each dimension. flang adds two for a type.
    let has_type = is_derived(&descriptor.kind) || is_polymorphic(&descriptor.kind);
    let words = 3 * (1 + rank(&descriptor.kind)) + 2 * usize::from(has_type);
    let bytes = code.constant(8 * words as i64, "index");
    let range = new_bounds(code, start, &bytes);
    let field = code
        .add("fir.box_offset", &[descriptor])
        .with("field", "0 : i32");
    let field = field.giving("!fir.llvm_ptr<!fir.ref<i8>>");
    let item = code.add("omp.map.info", &[descriptor, &field, &range]);
    map_by_reference(
        item.segments(&[1, 1, 0, 1]).with("var_type", "i8"),
        "always|attach",
    );
    named(item, &format!("{name}{DESCRIPTOR}"))
}

//! The mappers by which an object's allocatable components are mapped with it (OpenMP 6.0, 7.9.6).
//!
//! flang's own also map what pointers lead to, which then stays mapped past its `exit data`. They
//! leave the bounds out under `from` and `alloc`, and pass over the program's mappers for components.

use std::collections::{BTreeSet, HashMap, HashSet};

use omptarget_record::fortran::source_name;

use super::derived_types::{
    DerivedType, DerivedTypes, is_allocatable, is_pointer, is_polymorphic, rank,
};
use super::operations::{BYTES, call, declare, map_by_reference, map_of_bytes, name_of};
use crate::mend::flang::{CHECK_ELEMENTS, RECURSIVE_MAPPER};
use crate::mend::mlir::{Block, Builder, Module, Operation, Value};

const SUFFIX: &str = "_omp_default_mapper";
const COPIED: &str = "to|from|implicit";

#[derive(Default)]
pub struct DefaultMappers {
    types: DerivedTypes,
    /// The symbols of flang's.
    pub predefined: HashSet<String>,
    /// The symbols of the program's, by the names of their types.
    declared: HashMap<String, String>,
    /// The types whose mappers are being made.
    unfinished: Vec<String>,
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

    /// Whether the program has declared a default mapper for the elements of `kind`.
    pub fn is_declared(&mut self, kind: &str) -> bool {
        let element = self.types.element_of(kind);
        element.is_some_and(|element| self.declared.contains_key(&element.name))
    }

    /// Whether the elements of `kind` have more to map than their own bytes.
    pub fn is_needed(&mut self, kind: &str) -> bool {
        let components = self.types.element_of(kind).map(|it| it.components);
        self.is_declared(kind)
            || (components.iter().flatten())
                .any(|(_, kind)| is_allocatable(kind) || !is_pointer(kind) && self.is_needed(kind))
    }

    /// The symbol of the mapper for the elements of `kind`, if they need one.
    pub fn symbol_for(&mut self, kind: &str, location: &str) -> Option<String> {
        let element = (self.types.element_of(kind)).filter(|_| self.is_needed(kind))?;
        if let Some(symbol) = self.declared.get(&element.name) {
            return Some(symbol.clone());
        }
        let is_recursive = self.unfinished.contains(&element.name);
        let suffix = if is_recursive { RECURSIVE_MAPPER } else { "" };
        let name = format!("{}.components{suffix}", element.name);
        if !self.made.iter().any(|mapper| name_of(mapper) == name) {
            self.unfinished.push(element.name.clone());
            let components = if is_recursive {
                &[][..]
            } else {
                &element.components
            };
            let body = self.body(&element, components, location);
            self.unfinished.pop();
            let mut code = Builder::at(location);
            (code.add("omp.declare_mapper", &[]))
                .with("sym_name", format!("\"{name}\""))
                .with("type", &element.written)
                .regions = vec![vec![body]];
            self.made.append(&mut code.operations);
        }
        Some(format!("@\"{name}\""))
    }

    fn body(
        &mut self,
        element: &DerivedType,
        components: &[(String, String)],
        location: &str,
    ) -> Block {
        let mut code = Builder::at(location);
        let object = Value::new(&format!("!fir.ref<{}>", element.written));
        let owner = source_name(&element.name, false);
        let owner = owner.rsplit(':').next().unwrap_or_default();
        let whole = map_of(&mut code, &[&object], &element.written, COPIED);
        let mut items = vec![
            whole
                .with("name", format!("\"type({owner})\""))
                .giving(&object.kind),
        ];
        for (index, (name, kind)) in components.iter().enumerate() {
            let mapper = (!is_pointer(kind)).then(|| self.symbol_for(kind, location));
            let mapper = mapper.flatten();
            if !is_allocatable(kind) && mapper.is_none() {
                continue;
            }
            let field = (code.add("fir.coordinate_of", &[&object]))
                .with("baseType", &object.kind)
                .with("field_indices", format!("array<i32: {index}>"))
                .giving(&format!("!fir.ref<{kind}>"));
            let name = format!("\"type({owner})%{name}\"");
            let data = match is_allocatable(kind) {
                true => self.map_allocated(&mut code, &field, &name),
                false => map_of(&mut code, &[&field], kind, COPIED),
            };
            if let Some(mapper) = mapper {
                data.set("mapper_id", mapper);
            }
            let address = data.operands[0].kind.clone();
            items.push(data.with("name", &name).giving(&address));
            if is_allocatable(kind) {
                items.push(
                    attach(&mut code, &field, kind)
                        .with("name", name)
                        .giving(&field.kind),
                );
            }
        }
        code.add("omp.declare_mapper.info", &Vec::from_iter(&items));
        Block::new(&[&object], code.operations)
    }

    /// A map of the component's data, which is empty if there is none.
    fn map_allocated<'a>(
        &mut self,
        code: &'a mut Builder,
        field: &Value,
        name: &str,
    ) -> &'a mut Operation {
        let descriptor = code.load(field);
        let start = code.add("fir.box_addr", &[&descriptor]).giving(BYTES);
        let mut bytes = match self.is_needed(&descriptor.kind) {
            true => self.declared_bytes(code, &descriptor, name),
            false => code.add("fir.box_elesize", &[&descriptor]).giving("index"),
        };
        for dimension in 0..rank(&descriptor.kind) {
            let dimension = code.constant(dimension as i64, "index");
            let read = code.add("fir.box_dims", &[&descriptor, &dimension]);
            let [_, extent, _] = read.giving_several("index");
            bytes = code.arithmetic("muli", &bytes, &extent);
        }
        let (address, zero) = (code.convert(&start, "index"), code.constant(0, "index"));
        let is_allocated = code.differ(&address, &zero);
        let bytes = code.select(&is_allocated, &bytes, &zero);
        map_of_bytes(code, &start, &bytes, COPIED)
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
            let check = format!("{CHECK_ELEMENTS}{}", place.trim_matches('"'));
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

fn map_of<'a>(
    code: &'a mut Builder,
    addresses: &[&Value],
    kind: &str,
    flags: &str,
) -> &'a mut Operation {
    let item = code.add("omp.map.info", addresses);
    item.segments(&[1, addresses.len() - 1, 0, 0])
        .with("var_type", kind);
    map_by_reference(item, flags);
    item
}

/// That also copies the bounds, whatever the object's own map type.
fn attach<'a>(code: &'a mut Builder, field: &Value, kind: &str) -> &'a mut Operation {
    let (_, data) = kind.split_once("<!fir.heap<").unwrap_or_default();
    let address = (code.add("fir.box_offset", &[field]))
        .with("field", "0 : i32")
        .giving(&format!("!fir.llvm_ptr<!fir.ref<{data}"));
    map_of(code, &[field, &address], kind, "always|attach")
}

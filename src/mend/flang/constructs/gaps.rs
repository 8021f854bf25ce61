//! Arrays and sections with gaps between their elements, such as `a(2:3, :)` or a pointer to `b(::2)`.
//!
//! flang takes each for as many contiguous bytes as its elements have. `target update` is made to
//! copy the pieces. OpenMP does not let such a thing be mapped, but it works as a view of an array
//! that is; otherwise the program stops with a message.

use anyhow::Result;

use super::derived_types::is_allocatable;
use super::operations::data::UPDATE;
use super::operations::{
    BYTES, bounds, descriptor_of, descriptor_read_by, empty_unless, map, map_flags, map_of_bytes,
    maps_descriptor, static_extents,
};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Definitions, Module, Operation, Value};

/// Constructs, with the segments of their `device`, `if` and `map` clauses.
const CONSTRUCTS: [(&str, [usize; 3]); 4] = [
    (UPDATE, [1, 2, 3]),
    ("omp.target_enter_data", [1, 2, 3]),
    ("omp.target_data", [0, 1, 2]),
    ("omp.target", [3, 6, 9]),
];

pub fn allow_for_gaps(module: &mut Module, _: &Compilation) -> Result<()> {
    let definitions = module.definitions();
    module.root.rewrite(&mut |mut construct, _| {
        let Some(&(_, [device, condition, maps])) = CONSTRUCTS.iter().find(|(name, _)| construct.is(name)) else {
            return vec![construct];
        };
        let mut code = Builder::at(&construct.location);
        let clauses = [device, condition].map(|clause| construct.segment(clause).first().cloned());
        let mut items = construct.segment(maps).to_vec();
        for item in &mut items {
            let Some((data, name)) = data_with_possible_gaps(item, &construct, &definitions) else {
                continue;
            };
            let Some(section) = Section::of(data, &definitions, &mut code) else {
                continue;
            };
            let has_gaps = section.has_gaps(&mut code);
            let mut special = Builder::at(&construct.location);
            if construct.is(UPDATE) {
                let piece = Piece { clauses: &clauses, name: &name, mapper: data.get("mapper_id") };
                section.for_each_run(&mut special, &section.base, section.dimensions.len(), &|code, start, bytes| {
                    piece.add(code, UPDATE, &map_flags(data).join("|"), start, bytes)
                });
                let (mut rest, yes) = (data.clone(), code.add("arith.constant", &[]).with("value", "true").giving("i1"));
                let is_contiguous = code.differ(&has_gaps, &yes);
                empty_unless(&mut code, &mut rest, &is_contiguous, &definitions);
                rest.results.clear();
                *item = code.operations.push_mut(rest).giving(&item.kind);
            } else {
                let name = format!("\"{}, which is not contiguous and so must be part of an array that is mapped,\"", name.trim_matches('"'));
                let piece = Piece { clauses: &clauses, name: &name, mapper: None };
                let (last, one) = (section.last_element(&mut special), special.constant(1, "index"));
                piece.add(&mut special, "omp.target_enter_data", "storage|present", &last, &one);
                piece.add(&mut special, "omp.target_exit_data", "storage", &last, &one);
            }
            code.when(&has_gaps, special.operations);
        }
        construct.set_segment(maps, items);
        code.operations.push(construct);
        code.operations
    });
    Ok(())
}

/// The map, and what the source calls it, if it is of a pointer's or an assumed-shape array's data
/// or of a section with several dimensions.
fn data_with_possible_gaps<'a>(
    item: &Value,
    construct: &Operation,
    definitions: &'a Definitions,
) -> Option<(&'a Operation, String)> {
    let data = definitions.of(item)?;
    let mut others = construct
        .operands
        .iter()
        .filter_map(|other| definitions.of(other));
    let descriptor =
        others.find(|other| maps_descriptor(other) && other.operands[0] == data.operands[0]);
    let name = [Some(data), descriptor]
        .into_iter()
        .find_map(|map| map?.get("name").filter(|name| *name != "\"\""))?;
    let is_view = descriptor_of(data, definitions).is_some_and(|it| !is_allocatable(&it.kind));
    let rank = data.segment(map::BOUNDS).len();
    (rank > 0
        && !map_flags(data).contains(&"attach")
        && (is_view || (rank > 1 && name.contains(':'))))
    .then(|| (data, name.into()))
}

struct Dimension {
    count: Value,
    /// In bytes.
    stride: Value,
}

/// All of its values have the type `index`.
struct Section {
    /// The address of the first element.
    base: Value,
    element_bytes: Value,
    dimensions: Vec<Dimension>,
}

impl Section {
    fn of(data: &Operation, definitions: &Definitions, code: &mut Builder) -> Option<Self> {
        let ranges = data
            .segment(map::BOUNDS)
            .iter()
            .map(|range| definitions.of(range));
        let ranges: Vec<_> = ranges.collect::<Option<_>>()?;
        let read = descriptor_read_by(ranges[0], definitions);
        let descriptor = match read {
            Some(read) => read.operands[0].clone(),
            None => {
                let array = &data.operands[0];
                let extents: Vec<_> = static_extents(array)?
                    .into_iter()
                    .map(|extent| code.constant(extent, "index"))
                    .collect();
                let shape = code
                    .add("fir.shape", &Vec::from_iter(&extents))
                    .giving(&format!("!fir.shape<{}>", extents.len()));
                let kind = array.kind.replacen("!fir.ref", "!fir.box", 1);
                code.add("fir.embox", &[array, &shape])
                    .segments(&[1, 1, 0, 0, 0])
                    .giving(&kind)
            }
        };
        let address = code
            .add("fir.box_addr", &[&descriptor])
            .giving("!fir.ref<i8>");
        let (mut base, one) = (code.convert(&address, "index"), code.constant(1, "index"));
        let mut dimensions = Vec::new();
        for (index, range) in ranges.into_iter().enumerate() {
            let [lower, upper] = [bounds::LOWER, bounds::UPPER]
                .map(|bound| code.convert(&range.operands[bound], "index"));
            let index = code.constant(index as i64, "index");
            let [_, _, stride] = code
                .add("fir.box_dims", &[&descriptor, &index])
                .giving_several("index");
            let distance = code.arithmetic("subi", &upper, &lower);
            base = code.advance(&base, &lower, &stride);
            dimensions.push(Dimension {
                count: code.arithmetic("addi", &distance, &one),
                stride,
            });
        }
        let element_bytes = code.add("fir.box_elesize", &[&descriptor]).giving("index");
        Some(Self {
            base,
            element_bytes,
            dimensions,
        })
    }

    fn has_gaps(&self, code: &mut Builder) -> Value {
        let [zero, one] = [0, 1].map(|value| code.constant(value, "index"));
        // An array that is not allocated or associated may have any bounds.
        let mut has_elements = code.differ(&self.base, &zero);
        let (mut has_gaps, mut bytes) = (code.differ(&zero, &zero), self.element_bytes.clone());
        for Dimension { count, stride } in &self.dimensions {
            let (is_several, is_apart) = (code.exceeds(count, &one), code.differ(stride, &bytes));
            let (is_gap, is_any) = (
                code.arithmetic("andi", &is_several, &is_apart),
                code.exceeds(count, &zero),
            );
            has_gaps = code.arithmetic("ori", &has_gaps, &is_gap);
            has_elements = code.arithmetic("andi", &has_elements, &is_any);
            bytes = code.arithmetic("muli", &bytes, count);
        }
        code.arithmetic("andi", &has_gaps, &has_elements)
    }

    fn last_element(&self, code: &mut Builder) -> Value {
        let one = code.constant(1, "index");
        self.dimensions
            .iter()
            .fold(self.base.clone(), |address, Dimension { count, stride }| {
                let last = code.arithmetic("subi", count, &one);
                code.advance(&address, &last, stride)
            })
    }

    /// Adds loops over the first `rank` dimensions. `visit` gets the address and size of each run of
    /// adjacent elements along the first.
    fn for_each_run(
        &self,
        code: &mut Builder,
        start: &Value,
        rank: usize,
        visit: &impl Fn(&mut Builder, &Value, &Value),
    ) {
        let Dimension { count, stride } = &self.dimensions[rank - 1];
        let [zero, mut step] = [0, 1].map(|value| code.constant(value, "index"));
        let last = code.arithmetic("subi", count, &step);
        let (index, mut body) = (Value::new("index"), code.nested());
        let address = body.advance(start, &index, stride);
        if rank > 1 {
            self.for_each_run(&mut body, &address, rank - 1, visit);
        } else {
            let is_apart = code.differ(stride, &self.element_bytes);
            step = code.select(&is_apart, &step, count);
            visit(
                &mut body,
                &address,
                &code.arithmetic("muli", &step, &self.element_bytes),
            );
        }
        code.repeat(&index, [&zero, &last, &step], body.operations);
    }
}

/// Some bytes of a list item.
struct Piece<'a> {
    /// The values of the construct's `device` and `if`.
    clauses: &'a [Option<Value>; 2],
    name: &'a str,
    mapper: Option<&'a str>,
}

impl Piece<'_> {
    /// Adds a `construct` with one map.
    fn add(&self, code: &mut Builder, construct: &str, flags: &str, start: &Value, bytes: &Value) {
        let address = code.convert(start, BYTES);
        let item = map_of_bytes(code, &address, bytes, flags).with("name", self.name);
        if let Some(mapper) = self.mapper {
            item.set("mapper_id", mapper);
        }
        let item = item.giving(BYTES);
        let operands: Vec<_> = self.clauses.iter().flatten().chain([&item]).collect();
        let [devices, conditions] = self.clauses.each_ref().map(|clause| clause.iter().len());
        code.add(construct, &operands)
            .segments(&[0, devices, conditions, 1]);
    }
}

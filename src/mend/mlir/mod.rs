//! flang's intermediate code, in which constructs, clauses and variables are still explicit.
//!
//! MLIR's library has no stable interface, but its generic syntax is the same for every operation.
//! That is read into a tree. Types and attributes stay as they are written.

mod build;
mod parse;
mod print;

use std::collections::HashMap;

pub use build::Builder;
pub use parse::unescape;

pub struct Module {
    /// The definitions of aliases, such as `#loc3`, that come before and after the operation.
    prologue: String,
    pub root: Operation,
    epilogue: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub name: String,
    pub kind: String,
}

#[derive(Clone, Debug, Default)]
pub struct Operation {
    pub name: String,
    pub results: Vec<Value>,
    pub operands: Vec<Value>,
    /// With its brackets.
    successors: String,
    properties: Dictionary,
    pub regions: Vec<Vec<Block>>,
    attributes: Dictionary,
    /// Like `loc(#loc3)`.
    pub location: String,
}

/// A flag has an empty value.
type Dictionary = Vec<(String, String)>;

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Like `^bb1`; an entry block may have none.
    label: String,
    /// Each with its location.
    pub arguments: Vec<(Value, String)>,
    pub operations: Vec<Operation>,
}

const SEGMENT_SIZES: &str = "operandSegmentSizes";

impl Value {
    /// `T`, if this is a `wrapper<T>`.
    pub fn inside(&self, wrapper: &str) -> Option<&str> {
        inside(&self.kind, wrapper)
    }
}

/// `T`, if `text` is `wrapper<T>`.
pub fn inside<'a>(text: &'a str, wrapper: &str) -> Option<&'a str> {
    text.strip_prefix(wrapper)?
        .strip_prefix('<')?
        .strip_suffix('>')
}

impl Operation {
    pub fn is(&self, name: &str) -> bool {
        self.name == name
    }

    /// A property or an attribute.
    pub fn get(&self, key: &str) -> Option<&str> {
        let mut entries = self.properties.iter().chain(&self.attributes);
        Some(&entries.find(|(name, _)| name == key)?.1)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        self.remove(key);
        self.properties.push((key.into(), value.into()));
    }

    pub fn remove(&mut self, key: &str) {
        self.properties.retain(|(name, _)| name != key);
        self.attributes.retain(|(name, _)| name != key);
    }

    /// The elements of a property like `[@a, @b]` or `array<i1: true, false>`.
    pub fn list(&self, key: &str) -> Vec<&str> {
        let text = self.get(key).unwrap_or_default();
        let elements = match inside(text, "array") {
            Some(array) => array.split_once(": ").unwrap_or_default().1,
            None => text.trim_matches(['[', ']']),
        };
        elements
            .split(", ")
            .filter(|element| !element.is_empty())
            .collect()
    }

    fn segment_sizes(&self) -> Vec<usize> {
        (self.list(SEGMENT_SIZES).into_iter().flat_map(str::parse)).collect()
    }

    /// The operands of one clause.
    pub fn segment(&self, index: usize) -> &[Value] {
        let sizes = self.segment_sizes();
        &self.operands[sizes[..index].iter().sum()..][..sizes[index]]
    }

    pub fn set_segment(&mut self, index: usize, values: Vec<Value>) {
        let mut sizes = self.segment_sizes();
        let start: usize = sizes[..index].iter().sum();
        let old = start..start + std::mem::replace(&mut sizes[index], values.len());
        self.operands.splice(old, values);
        let sizes: Vec<_> = sizes.iter().map(usize::to_string).collect();
        self.set(SEGMENT_SIZES, format!("array<i32: {}>", sizes.join(", ")));
    }

    /// The first block of the first region.
    pub fn body(&self) -> &Block {
        &self.regions[0][0]
    }

    pub fn body_mut(&mut self) -> &mut Block {
        &mut self.regions[0][0]
    }

    pub fn children(&self) -> impl Iterator<Item = &Operation> {
        (self.regions.iter().flatten()).flat_map(|block| &block.operations)
    }

    /// This operation and all inside it, in the order of the source.
    pub fn all(&self) -> Vec<&Operation> {
        let (mut found, mut pending) = (Vec::new(), vec![self]);
        while let Some(operation) = pending.pop() {
            found.push(operation);
            let first_child = pending.len();
            pending.extend(operation.children());
            pending[first_child..].reverse();
        }
        found
    }

    /// Visits this operation, and then all inside it.
    pub fn for_each(&mut self, visit: &mut impl FnMut(&mut Operation)) {
        visit(self);
        let blocks = self.regions.iter_mut().flatten();
        for child in blocks.flat_map(|block| &mut block.operations) {
            child.for_each(visit);
        }
    }

    /// Replaces each operation inside this one, inner ones first, with what `rewrite` makes of it.
    /// That also gets the name of the operation around it.
    pub fn rewrite(&mut self, rewrite: &mut impl FnMut(Operation, &str) -> Vec<Operation>) {
        for block in self.regions.iter_mut().flatten() {
            for mut child in std::mem::take(&mut block.operations) {
                child.rewrite(rewrite);
                block.operations.extend(rewrite(child, &self.name));
            }
        }
    }

    /// Here, and inside.
    pub fn replace_uses(&mut self, old: &Value, new: &Value) {
        self.for_each(&mut |operation| {
            let uses = operation
                .operands
                .iter_mut()
                .filter(|operand| operand.name == old.name);
            uses.for_each(|operand| operand.name.clone_from(&new.name));
        });
    }
}

/// The operations with no regions, by the names of their results.
pub struct Definitions(HashMap<String, Operation>);

impl Definitions {
    pub fn of(&self, value: &Value) -> Option<&Operation> {
        self.0.get(&value.name)
    }
}

impl Module {
    /// The printer gives each value in a module a name of its own.
    pub fn definitions(&self) -> Definitions {
        let simple = self
            .root
            .all()
            .into_iter()
            .filter(|operation| operation.regions.is_empty());
        let named = simple.flat_map(|operation| {
            (operation.results.iter()).map(|result| (result.name.clone(), operation.clone()))
        });
        Definitions(named.collect())
    }

    /// The file and line that a location stands for, for a message.
    pub fn place(&self, location: &str) -> Option<String> {
        place_in(self.without_alias(location)?)
    }

    /// The file, with the escapes of a string, the line and the column.
    pub fn written_place<'a>(&'a self, location: &'a str) -> Option<[&'a str; 3]> {
        parts_of_place(self.without_alias(location)?)
    }

    /// Whether a location is like `loc("name"(...))`.
    pub fn is_named(&self, location: &str) -> bool {
        self.alias_in(location).unwrap_or(location).contains("\"(")
    }

    fn without_alias<'a>(&'a self, location: &'a str) -> Option<&'a str> {
        match location.contains("#loc") {
            true => self.without_alias(self.alias_in(location)?),
            false => Some(location),
        }
    }

    /// What the first alias in `location` stands for.
    fn alias_in(&self, location: &str) -> Option<&str> {
        let (_, rest) = location.split_once("#loc")?;
        let number = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        let start = format!("#loc{number} = ");
        let mut aliases = self.prologue.lines().chain(self.epilogue.lines());
        aliases.find_map(|line| line.strip_prefix(&start))
    }
}

/// From the first `"file":line:column` in `text`.
fn parts_of_place(text: &str) -> Option<[&str; 3]> {
    let (before, numbers) = text.split_once("\":")?;
    let mut numbers = numbers.split(|c: char| !c.is_ascii_digit());
    Some([before.rsplit_once('"')?.1, numbers.next()?, numbers.next()?])
}

/// The file and line of the first location that is written out in `text`.
pub fn place_in(text: &str) -> Option<String> {
    let [file, line, _] = parts_of_place(text)?;
    Some(format!("{}:{line}", parse::unescape(file)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"#loc1 = loc("/a b/\C3\A9.f90":7:1)
"builtin.module"() ({
%0:2 = "x.pair"() <{flag, name = "a, \"}>", operandSegmentSizes = array<i32: 0, 0>}> : () -> (i32, (i1) -> i1) loc(#loc2)
"x.branches"(%0#0) ({
^bb0(%arg0: !t<{a:i1,b:i1}> loc(#loc1)):
"x.jump"(%arg0)[^bb1] : (!t<{a:i1,b:i1}>) -> () loc(#loc1)
^bb1:
%1 = "x.last"() {kind = (i32) -> i32} : () -> (i64) loc(unknown)
}, {
}) : (i32) -> () loc(#loc1)
}) : () -> () loc(#loc1)
#loc2 = loc("v"(#loc1))
"#;

    #[test]
    fn what_is_read_is_written_back() {
        let module = Module::parse(TEXT).unwrap();
        assert_eq!(module.to_string(), TEXT);
        let names: Vec<_> = module
            .root
            .all()
            .iter()
            .map(|found| &found.name[..])
            .collect();
        assert_eq!(
            names,
            ["builtin.module", "x.pair", "x.branches", "x.jump", "x.last"]
        );
        assert_eq!(module.place("loc(#loc2)").unwrap(), "/a b/é.f90:7");
        assert!(module.is_named("loc(#loc2)") && !module.is_named("loc(#loc1)"));
    }

    #[test]
    fn text_that_is_cut_short_is_an_error() {
        for length in 0..TEXT.find("}) : () -> ()").unwrap() {
            assert!(Module::parse(&TEXT[..length]).is_err());
        }
    }
}

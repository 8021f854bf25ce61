//! Makes operations. flang checks them when it reads the module back.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Block, Operation, SEGMENT_SIZES, Value};

fn new_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("%mend{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

impl Value {
    pub fn new(kind: &str) -> Self {
        Self {
            name: new_name(),
            kind: kind.into(),
        }
    }
}

impl Block {
    pub fn new(arguments: &[&Value], operations: Vec<Operation>) -> Self {
        let arguments = arguments
            .iter()
            .map(|&value| (value.clone(), String::new()));
        Self {
            label: String::new(),
            arguments: arguments.collect(),
            operations,
        }
    }
}

/// A sequence of operations that share a location.
pub struct Builder {
    location: String,
    pub operations: Vec<Operation>,
}

impl Builder {
    pub fn at(location: &str) -> Self {
        Self {
            location: location.into(),
            operations: Vec::new(),
        }
    }

    /// For the body of one of these operations.
    pub fn nested(&self) -> Self {
        Self::at(&self.location)
    }

    pub fn add(&mut self, name: &str, operands: &[&Value]) -> &mut Operation {
        self.operations.push_mut(Operation {
            name: name.into(),
            operands: operands.iter().copied().cloned().collect(),
            location: self.location.clone(),
            ..Operation::default()
        })
    }

    pub fn constant(&mut self, value: i64, kind: &str) -> Value {
        let constant = self.add("arith.constant", &[]);
        constant
            .with("value", format!("{value} : {kind}"))
            .giving(kind)
    }

    pub fn convert(&mut self, value: &Value, kind: &str) -> Value {
        self.add("fir.convert", &[value]).giving(kind)
    }

    /// The address of a new variable.
    pub fn variable(&mut self, kind: &str) -> Value {
        let variable = self.add("fir.alloca", &[]).segments(&[0, 0]);
        variable
            .with("in_type", kind)
            .giving(&format!("!fir.ref<{kind}>"))
    }

    pub fn load(&mut self, address: &Value) -> Value {
        let kind = address
            .inside("!fir.ref")
            .or(address.inside("!fir.llvm_ptr"));
        self.add("fir.load", &[address])
            .giving(kind.unwrap_or_default())
    }

    pub fn store(&mut self, value: &Value, address: &Value) {
        self.add("fir.store", &[value, address]);
    }

    /// `operation` is like `addi`.
    pub fn arithmetic(&mut self, operation: &str, left: &Value, right: &Value) -> Value {
        self.add(&format!("arith.{operation}"), &[left, right])
            .giving(&left.kind)
    }

    /// `start + count * step`
    pub fn advance(&mut self, start: &Value, count: &Value, step: &Value) -> Value {
        let distance = self.arithmetic("muli", count, step);
        self.arithmetic("addi", start, &distance)
    }

    pub fn differ(&mut self, left: &Value, right: &Value) -> Value {
        self.add("arith.cmpi", &[left, right])
            .with("predicate", "1 : i64")
            .giving("i1")
    }

    pub fn is_not_null(&mut self, address: &Value) -> Value {
        let (number, zero) = (self.convert(address, "index"), self.constant(0, "index"));
        self.differ(&number, &zero)
    }

    pub fn exceeds(&mut self, left: &Value, right: &Value) -> Value {
        self.add("arith.cmpi", &[left, right])
            .with("predicate", "4 : i64")
            .giving("i1")
    }

    pub fn select(&mut self, condition: &Value, then: &Value, otherwise: &Value) -> Value {
        self.add("arith.select", &[condition, then, otherwise])
            .giving(&then.kind)
    }

    pub fn when(&mut self, condition: &Value, body: Vec<Operation>) {
        let choice = self
            .add("fir.if", &[condition])
            .around(&[], body, "fir.result");
        choice.regions.push(Vec::new());
    }

    /// `range` has the first value of `index`, the last, and the step.
    pub fn repeat(&mut self, index: &Value, range: [&Value; 3], body: Vec<Operation>) {
        let repetition = self.add("fir.do_loop", &range).segments(&[1, 1, 1, 0, 0]);
        repetition.around(&[index], body, "fir.result");
    }

    /// Copies the operations of `block`, with `arguments` for its own. Gives what it yields.
    pub fn inline(&mut self, block: &Block, arguments: &[&Value]) -> Vec<Value> {
        let parameters = block.arguments.iter().map(|(value, _)| value.name.clone());
        let names = parameters
            .zip(arguments.iter().map(|value| value.name.clone()))
            .collect();
        let mut copy = Operation {
            regions: vec![vec![Block::new(&[], block.operations.clone())]],
            ..Operation::default()
        };
        copy.rename(names, &self.location);
        let operations = &mut copy.body_mut().operations;
        let yielded = operations.pop().unwrap_or_default().operands;
        self.operations.append(operations);
        yielded
    }
}

impl Operation {
    /// A copy that can stand in any module, of an operation that uses no value from outside.
    pub fn copy_at(&self, location: &str) -> Self {
        let mut copy = self.clone();
        copy.rename(HashMap::new(), location);
        copy
    }

    /// Gives all that is defined here new names and the location. `names` has those of other values.
    fn rename(&mut self, mut names: HashMap<String, String>, location: &str) {
        self.for_each(&mut |operation| {
            let blocks = operation.regions.iter_mut().flatten();
            let arguments = blocks
                .flat_map(|block| &mut block.arguments)
                .map(|(value, _)| value);
            for value in operation.results.iter_mut().chain(arguments) {
                let (group, index) = value
                    .name
                    .split_at(value.name.find('#').unwrap_or(value.name.len()));
                let renamed = format!(
                    "{}{index}",
                    names.entry(group.into()).or_insert_with(new_name)
                );
                names.insert(std::mem::replace(&mut value.name, renamed.clone()), renamed);
            }
        });
        self.for_each(&mut |operation| {
            operation.location = location.into();
            let blocks = operation.regions.iter_mut().flatten();
            (blocks.flat_map(|block| &mut block.arguments)).for_each(|(_, place)| place.clear());
            for operand in &mut operation.operands {
                operand.name = names.get(&operand.name).unwrap_or(&operand.name).clone();
            }
        });
    }

    pub fn with(&mut self, key: &str, value: impl Into<String>) -> &mut Self {
        self.set(key, value);
        self
    }

    /// Adds an attribute that is not among the operation's own properties.
    pub fn marked(&mut self, key: &str, value: &str) -> &mut Self {
        self.attributes.push((key.into(), value.into()));
        self
    }

    /// How many operands each clause has.
    pub fn segments(&mut self, sizes: &[usize]) -> &mut Self {
        let sizes: Vec<_> = sizes.iter().map(usize::to_string).collect();
        self.with(SEGMENT_SIZES, format!("array<i32: {}>", sizes.join(", ")))
    }

    /// Adds a region of one block, which ends in the operation that is named.
    pub fn around(
        &mut self,
        arguments: &[&Value],
        operations: Vec<Operation>,
        end: &str,
    ) -> &mut Self {
        let mut body = Builder::at(&self.location);
        body.operations = operations;
        body.add(end, &[]);
        self.regions
            .push(vec![Block::new(arguments, body.operations)]);
        self
    }

    pub fn giving_several<const COUNT: usize>(&mut self, kind: &str) -> [Value; COUNT] {
        let group = new_name();
        let results = std::array::from_fn(|index| Value {
            name: format!("{group}#{index}"),
            kind: kind.into(),
        });
        self.results = results.to_vec();
        results
    }

    pub fn giving(&mut self, kind: &str) -> Value {
        self.results.push_mut(Value::new(kind)).clone()
    }
}

//! Writes MLIR's generic syntax.

use std::fmt::{Display, Formatter, Result};

use super::{Block, Dictionary, Module, Operation};

fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

fn entries(dictionary: &Dictionary) -> String {
    joined(dictionary.iter().map(|(key, value)| match &value[..] {
        "" => key.clone(),
        _ => format!("{key} = {value}"),
    }))
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}{}{}", self.prologue, self.root, self.epilogue)
    }
}

impl Display for Operation {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if let Some(first) = self.results.first() {
            match first.name.split_once('#') {
                Some((group, _)) => write!(f, "{group}:{} = ", self.results.len())?,
                None => write!(f, "{} = ", first.name)?,
            }
        }
        let operands = joined(self.operands.iter().map(|operand| &operand.name));
        write!(f, "\"{}\"({operands}){}", self.name, self.successors)?;
        if !self.properties.is_empty() {
            write!(f, " <{{{}}}>", entries(&self.properties))?;
        }
        for (index, region) in self.regions.iter().enumerate() {
            f.write_str(if index == 0 { " ({\n" } else { ", {\n" })?;
            region.iter().try_for_each(|block| block.fmt(f))?;
            f.write_str(if index + 1 == self.regions.len() {
                "})"
            } else {
                "}"
            })?;
        }
        if !self.attributes.is_empty() {
            write!(f, " {{{}}}", entries(&self.attributes))?;
        }
        let [operands, results] = [&self.operands, &self.results]
            .map(|values| joined(values.iter().map(|value| &value.kind)));
        writeln!(f, " : ({operands}) -> ({results}) {}", self.location)
    }
}

impl Display for Block {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if !self.arguments.is_empty() {
            let label = if self.label.is_empty() {
                "^entry"
            } else {
                &self.label
            };
            let arguments = (self.arguments.iter())
                .map(|(value, location)| format!("{}: {} {location}", value.name, value.kind));
            writeln!(f, "{label}({}):", joined(arguments))?;
        } else if !self.label.is_empty() {
            writeln!(f, "{}:", self.label)?;
        }
        self.operations
            .iter()
            .try_for_each(|operation| operation.fmt(f))
    }
}

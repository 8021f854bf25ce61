//! Who may call whom in a module.

use std::collections::HashSet;

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::Dfs;

use super::llvm::{Module, Value};

/// A function, or `None` for whatever a pointer may lead to.
type Node = Option<Value>;

pub struct Calls(DiGraphMap<Node, ()>);

impl Calls {
    /// Only the runtime calls the bodies of regions, and those calls are left out.
    pub fn of(module: &Module) -> Self {
        let mut graph = DiGraphMap::new();
        for function in module.defined_functions() {
            graph.add_node(Some(function));
            let callees = function
                .instructions()
                .into_iter()
                .filter_map(Value::callee);
            for callee in callees.filter(|callee| !callee.is_inline_assembly()) {
                graph.add_edge(Some(function), callee.is_function().then_some(callee), ());
            }
            let has_address_taken = function.users().len() > function.calls().len();
            if has_address_taken && !is_outlined(function) {
                graph.add_edge(None, Some(function), ());
            }
        }
        Self(graph)
    }

    pub fn add(&mut self, caller: Value, callee: Value) {
        self.0.add_edge(Some(caller), Some(callee), ());
    }

    /// The functions that may call themselves.
    pub fn recursive(&self) -> impl Iterator<Item = Value> {
        let groups = kosaraju_scc(&self.0).into_iter();
        let cycles =
            groups.filter(|group| group.len() > 1 || self.0.contains_edge(group[0], group[0]));
        cycles.flatten().flatten()
    }

    /// The functions that may lead to one which the module does not define and `is_sought` accepts.
    pub fn reaching(&self, is_sought: impl Fn(&str) -> bool) -> HashSet<Value> {
        let outside = self
            .0
            .nodes()
            .flatten()
            .filter(|function| function.is_declaration());
        let mut pending: Vec<_> = outside
            .filter(|function| is_sought(&function.name()))
            .map(Some)
            .collect();
        let mut found = HashSet::new();
        while let Some(callee) = pending.pop() {
            let callers = self.0.neighbors_directed(callee, Incoming);
            pending.extend(callers.filter(|&caller| found.insert(caller)));
        }
        found.into_iter().flatten().collect()
    }

    /// `function`, and those that it may lead to.
    pub fn reached_from(&self, function: Value) -> Vec<Value> {
        let mut search = Dfs::new(&self.0, Some(function));
        std::iter::from_fn(|| search.next(&self.0))
            .flatten()
            .collect()
    }
}

/// Whether clang or flang made this function from the body of a construct.
pub fn is_outlined(function: Value) -> bool {
    let name = function.name();
    name.contains("omp_outlined") || name.contains("..omp_par")
}

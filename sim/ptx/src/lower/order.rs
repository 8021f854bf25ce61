//! Ranks instructions so that diverged lanes meet where hardware would join them.
//!
//! The order is topological with each loop kept together: both arms of a branch come before its
//! join, and a whole loop before its exit, however the compiler laid them out.

use crate::code::{Instruction, Op};

/// `start` is the position of the first instruction in the module.
pub fn rank(instructions: &mut [Instruction], start: u32) {
    let successors = |(index, instruction): (usize, &Instruction)| {
        let (targets, falls_through) = match &instruction.op {
            Op::Branch { target } => (std::slice::from_ref(target), false),
            Op::BranchTable { targets, .. } => (&targets[..], false),
            Op::Return | Op::Exit | Op::Trap => (&[][..], false),
            _ => (&[][..], true),
        };
        let next = (falls_through || instruction.guard.is_some()).then_some(index + 1);
        targets
            .iter()
            .map(|target| (target - start) as usize)
            .chain(next)
            .collect()
    };
    let mut graph = Graph {
        successors: instructions.iter().enumerate().map(successors).collect(),
        number: vec![UNSEEN; instructions.len()],
    };
    let mut pending = graph.components(&[0]);
    let mut rank = start;
    while let Some(component) = pending.pop() {
        // A loop's header goes first. Without the edges back to it, the rest splits further.
        let header = component[0];
        instructions[header].rank = rank;
        rank += 1;
        if component.len() > 1 {
            component[1..]
                .iter()
                .for_each(|&node| graph.number[node] = UNSEEN);
            pending.extend(graph.components(&graph.successors[header].clone()));
        }
    }
}

const UNSEEN: usize = 0;
const DONE: usize = usize::MAX;

struct Graph {
    successors: Vec<Vec<usize>>,
    /// `UNSEEN`, `DONE`, or the node's height on the search's stack.
    number: Vec<usize>,
}

impl Graph {
    /// The strongly connected components of the unseen nodes, by Tarjan's algorithm. They come
    /// in reverse topological order, each with the node by which it was entered first.
    fn components(&mut self, roots: &[usize]) -> Vec<Vec<usize>> {
        let (mut components, mut stack) = (Vec::new(), Vec::new());
        for &root in roots {
            // Each entry is a node, its next edge, and the lowest number that it reaches.
            let mut chain = Vec::new();
            let mut next = Some(root).filter(|&root| self.number[root] == UNSEEN);
            loop {
                if let Some(node) = next.take() {
                    stack.push(node);
                    self.number[node] = stack.len();
                    chain.push((node, 0, stack.len()));
                }
                let Some((node, edge, lowest)) = chain.last_mut() else {
                    break;
                };
                if let Some(&successor) = self.successors[*node].get(*edge) {
                    *edge += 1;
                    match self.number[successor] {
                        UNSEEN => next = Some(successor),
                        number => *lowest = number.min(*lowest),
                    }
                    continue;
                }
                let (node, lowest) = (*node, *lowest);
                chain.pop();
                if lowest == self.number[node] {
                    let component = stack.split_off(lowest - 1);
                    component.iter().for_each(|&node| self.number[node] = DONE);
                    components.push(component);
                } else if let Some(parent) = chain.last_mut() {
                    parent.2 = parent.2.min(lowest);
                }
            }
        }
        components
    }
}

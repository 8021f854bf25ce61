//! What `omptarget check` needs to know of each instruction.

use std::collections::HashSet;

use omptarget_sim_core::check::{Hooks, Purpose, Site, Sites};

use crate::code::{Code, Instruction, Op, Place, Register, Update};
use crate::syntax::Statement;

#[derive(Clone, Copy, Default)]
pub struct Position {
    /// `None` in a function that has no line of the program's own.
    pub site: Option<Site>,
    pub purpose: Purpose,
    pub observes: bool,
}

/// `ptxas` blanks the `.loc` directives of the PTX in a cubin, but keeps their labels.
pub fn shows_lines(statement: &Statement) -> bool {
    match statement {
        Statement::Location { .. } => true,
        Statement::Label(name) => name.starts_with("$L__tmp"),
        _ => false,
    }
}

/// Whether it is what a compiler makes of a branch that it removes.
pub fn is_choice(statement: &Statement) -> bool {
    let starts = ["selp.", "and.pred", "or.pred"];
    matches!(statement, Statement::Instruction(it) if starts.iter().any(|start| it.opcode.starts_with(start)))
}

/// Finds the instructions of a function that follow a `.loc`, or the blank line that is left of one.
#[derive(Default)]
pub struct LineStarts {
    /// The line of the PTX that the next statement is on, if nothing comes between.
    next: u32,
    /// A block whose first instruction has no position gets a `.loc` for line 0.
    is_block_start: bool,
}

impl LineStarts {
    pub fn is_at(&mut self, statement: &Statement) -> bool {
        match statement {
            Statement::Instruction(instruction) => {
                let follows_gap =
                    instruction.line > std::mem::replace(&mut self.next, instruction.line + 1);
                return !std::mem::take(&mut self.is_block_start) && follows_gap;
            }
            Statement::Location { .. } => return false,
            Statement::Label(name) => self.is_block_start |= name.starts_with("$L__BB"),
            _ => {}
        }
        self.next += 1;
        false
    }
}

pub fn of(code: &Code, hooks: &Hooks) -> Vec<Position> {
    let mut positions = vec![Position::default(); code.instructions.len()];
    let mut sites = Sites::default();
    for function in &code.functions {
        let range = function.instructions.start as usize..function.instructions.end as usize;
        // What has lost its position gets that of the region which it is inlined with.
        let is_barrier = |&pc: &usize| matches!(code.instructions[pc].op, Op::Barrier { .. });
        let first_line = code.sources[range.clone()].iter().flatten().next();
        let barriers = range
            .clone()
            .filter(is_barrier)
            .filter_map(|pc| code.sources[pc].as_ref());
        let directives: HashSet<_> = barriers.chain(first_line).collect();
        let is_moved = |pc: usize| {
            code.line_starts.binary_search(&(pc as u32)).is_err()
                || code.sources[pc].is_some_and(|source| directives.contains(&source))
        };
        // PTX does not say where a function was inlined, so a header's code takes the line before.
        let mut site = None;
        for pc in range.clone() {
            if let Some((file, line)) = code.sources[pc].filter(|_| function.has_lines)
                && let Some(path) = code.paths.get(&file)
            {
                site = sites.get(hooks, path, line).or(site);
            }
            let purpose = match &code.instructions[pc].op {
                Op::Load {
                    place,
                    polls: false,
                    ..
                } if is_swapped_next(place, &code.instructions[pc + 1..range.end]) => {
                    Purpose::Guess
                }
                Op::Atomic { place, kind, .. } if place.size == 4 && *kind != Update::Other => {
                    Purpose::Masked
                }
                _ if !function.has_lines => Purpose::Internal,
                &Op::Load { result, .. } if is_moved(pc) => match is_chosen(code, pc, result) {
                    true => Purpose::Chosen,
                    false => Purpose::Moved,
                },
                _ => Purpose::Ordinary,
            };
            let observes = match code.instructions[pc].op {
                Op::Atomic { result, .. } => {
                    (code.instructions[range.clone()].iter()).any(|it| it.op.may_read(result))
                }
                Op::Store { .. } => false,
                _ => true,
            };
            positions[pc] = Position {
                site,
                purpose,
                observes,
            };
        }
    }
    positions
}

/// Whether the loaded value, or one computed from it, reaches a choice before any branch.
fn is_chosen(code: &Code, load: usize, result: Register) -> bool {
    let mut holders = vec![result];
    for (instruction, pc) in code.instructions[load + 1..].iter().zip(load as u32 + 1..) {
        let is_use = holders
            .iter()
            .any(|&holder| instruction.op.may_read(holder));
        match instruction.op {
            Op::Compute { .. } if is_use && code.choices.binary_search(&pc).is_ok() => return true,
            Op::Compute { result, .. } if is_use => holders.push(result),
            Op::Compute { .. } | Op::Read { .. } | Op::Load { .. } | Op::Store { .. }
                if !is_use => {}
            _ => break,
        }
    }
    false
}

/// Whether the next access through the same register is a compare-and-swap.
fn is_swapped_next(loaded: &Place, following: &[Instruction]) -> bool {
    const LONGEST_UPDATE: usize = 64;
    let is_same = |place: &Place| (place.base, place.offset) == (loaded.base, loaded.offset);
    let mut following = following.iter().take(LONGEST_UPDATE);
    let next = following.find_map(|instruction| match &instruction.op {
        Op::Atomic { place, kind, .. } if is_same(place) => Some(*kind == Update::Swap),
        Op::Store { place, .. } if is_same(place) => Some(false),
        _ => None,
    });
    next == Some(true)
}

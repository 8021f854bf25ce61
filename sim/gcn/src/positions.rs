//! What `omptarget check` needs to know of each instruction.

use std::sync::Arc;

use omptarget_sim_core::check::{Operation, Purpose, Site};

use crate::Program;
use crate::instruction::{Access, Action, Control, Instruction, Operand, Space, Transfer};

/// What an image's line tables say of an instruction.
#[derive(Clone, Copy, Default)]
pub struct Position {
    /// `None` if neither it nor a call that it was inlined through is the program's own.
    pub site: Option<Site>,
    pub has_line: bool,
    /// Where the instructions that share its position start, unless that is a borrowed one.
    pub start: Option<u64>,
    /// The compiler's driver has marked it as an atomic load or store.
    pub is_atomic: bool,
}

/// The position of the instruction at an address.
pub type Positions = Arc<dyn Fn(u64) -> Position + Send + Sync>;

fn is_swap(instruction: &Instruction) -> bool {
    instruction.name.contains("cmpswap") || instruction.name.contains("cmpst")
}

pub(crate) fn classify(
    program: &Program,
    positions: &Positions,
    pc: u64,
    instruction: &Instruction,
) -> (Option<Site>, Operation, Purpose) {
    /// The bits that take a global or flat access past the caches: `glc` or `sc0`, and `sc1`.
    const COHERENT: u32 = 1 << 16 | 1 << 25;
    let position = positions(pc);
    let access = match &instruction.action {
        Action::Access(access) | Action::AccessPair([access, _]) => Some(access),
        _ => None,
    };
    let is_atomic = position.is_atomic
        || access.is_some_and(|it| !matches!(it.space, Space::Lds))
            && program.word(pc) & COHERENT != 0;
    let operation = match (access.map(|access| access.transfer), is_atomic) {
        (Some(Transfer::Atomic { .. }), _) => Operation::AtomicUpdate,
        (Some(Transfer::Store { .. }), true) => Operation::AtomicWrite,
        (Some(Transfer::Store { .. }), false) => Operation::Write,
        (_, true) => Operation::AtomicRead,
        (_, false) => Operation::Read,
    };
    let is_bitwise = ["_and", "_or", "_xor", "_mskor"]
        .iter()
        .any(|it| instruction.name.contains(it));
    // One instruction may come first, to put the address in a vector register.
    let is_moved = position
        .start
        .is_none_or(|start| pc - start > access.map_or(0, |_| 4));
    let purpose = match operation {
        Operation::Read if is_swapped_next(program, positions, pc, access) => Purpose::Guess,
        Operation::AtomicUpdate
            if (is_bitwise || is_swap(instruction)) && access.is_some_and(|it| it.size == 4) =>
        {
            Purpose::Masked
        }
        _ if !position.has_line => Purpose::Internal,
        Operation::Read if is_moved && is_chosen(program, pc, instruction) => Purpose::Chosen,
        Operation::Read if is_moved => Purpose::Moved,
        _ => Purpose::Ordinary,
    };
    (position.site, operation, purpose)
}

/// Whether a compare-and-swap soon follows the load at `pc`, on its line or through its registers.
/// `load` is `None` for a scalar one, whose address is in other registers in any case.
fn is_swapped_next(
    program: &Program,
    positions: &Positions,
    pc: u64,
    load: Option<&Access>,
) -> bool {
    for (next, instruction) in following(program, pc) {
        match &instruction.action {
            Action::Control(Control::End | Control::Barrier) => break,
            Action::Access(swap) if is_swap(instruction) => {
                let is_same = |load: &Access| {
                    load.size == swap.size
                        && ((load.address, load.offset) == (swap.address, swap.offset)
                            || positions(pc).site == positions(next).site)
                };
                if load.is_none_or(is_same) {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}

/// The instructions after the one at `pc`, as they lie in memory, with their addresses.
fn following(program: &Program, pc: u64) -> impl Iterator<Item = (u64, &Instruction)> {
    const FURTHEST: usize = 256;
    let at = |pc| Some((pc, program.fetch(pc)?));
    let all = std::iter::successors(at(pc), move |(pc, it)| at(pc + 4 * it.words as u64));
    all.skip(1).take(FURTHEST)
}

/// Whether the loaded value, or one computed from it, reaches a choice before any branch.
fn is_chosen(program: &Program, pc: u64, load: &Instruction) -> bool {
    let mut holders = match load.action {
        Action::ScalarLoad { to, .. } => vec![Operand::Sgpr(to)],
        Action::Access(Access {
            transfer: Transfer::Load { to, .. },
            ..
        }) => vec![Operand::Vgpr(to)],
        _ => return false,
    };
    for (_, next) in following(program, pc) {
        let is_held = |operand: &Operand| holders.contains(operand);
        let (is_use, result) = match &next.action {
            Action::Vector(vector) => {
                let result = match next.name.starts_with("v_cmp") {
                    true => Operand::Sgpr(vector.flags_to),
                    false => Operand::Vgpr(vector.to),
                };
                (vector.sources.iter().any(|it| is_held(&it.operand)), result)
            }
            Action::Scalar(scalar) => {
                (scalar.sources.iter().any(is_held), Operand::Sgpr(scalar.to))
            }
            Action::ReadLane { to, from, .. } => (is_held(from), Operand::Sgpr(*to)),
            Action::Control(control) if !matches!(control, Control::Nothing) => break,
            _ => continue,
        };
        let choices = ["v_cndmask", "s_cselect", "s_and_b64", "s_or_b64"];
        if is_use && choices.iter().any(|it| next.name.starts_with(it)) {
            return true;
        }
        holders.retain(|&holder| holder != result);
        holders.extend(is_use.then_some(result));
    }
    false
}

//! Applies instructions to a wavefront.

mod access;
mod control;
mod permute;
mod spaces;
mod vector;

pub(crate) use spaces::Spaces;
pub(crate) use vector::Workspace;

use crate::fault::{Cause, Outcome};
use crate::instruction::{Action, EXEC, Instruction, M0, Operand};
use crate::wave::Wave;
use crate::{LANES, Program};

/// Whether a wavefront goes on or gives way to the others.
#[derive(PartialEq, Eq)]
enum Flow {
    Continue,
    Yield,
}

/// Work done so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    pub instructions: u64,
    /// Each instruction counted once for every active lane.
    pub thread_instructions: u64,
}

/// Runs at most `budget` instructions. After a fault, `wave.pc` is the instruction at fault.
pub(crate) fn run(
    wave: &mut Wave,
    program: &Program,
    spaces: &mut Spaces<'_>,
    workspace: &mut Workspace,
    work: &mut Work,
    budget: u32,
) -> Outcome {
    let mut instruction = program.fetch(wave.pc).ok_or(Cause::BadJump(wave.pc))?;
    for _ in 0..budget {
        let pc = wave.pc;
        wave.pc += 4 * instruction.words as u64;
        work.instructions += 1;
        work.thread_instructions += u64::from(wave.exec().count_ones());
        let flow = step(wave, instruction, spaces, workspace).inspect_err(|_| wave.pc = pc)?;
        if flow == Flow::Yield {
            break;
        }
        let Some(next) = program.fetch(wave.pc) else {
            return Err(Cause::BadJump(std::mem::replace(&mut wave.pc, pc)).into());
        };
        instruction = next;
    }
    Ok(())
}

#[inline]
fn step(
    wave: &mut Wave,
    instruction: &Instruction,
    spaces: &mut Spaces<'_>,
    workspace: &mut Workspace,
) -> Outcome<Flow> {
    match instruction.action {
        Action::Scalar(ref scalar) => {
            let [a, b, c] = scalar.sources;
            let (value, flag) = (scalar.op.compute)([wave.read(a), wave.read(b), wave.read(c)]);
            if let Some(kind) = scalar.op.result {
                wave.set_scalar(scalar.to, value, kind.is_wide());
            }
            if scalar.op.sets_flag {
                wave.scc = flag;
            }
        }
        Action::SaveExec {
            op,
            source,
            saved,
            swapped,
        } => {
            let (source, old) = (wave.read(source), wave.exec());
            let (exec, any) = (op.compute)(if swapped {
                [old, source, 0]
            } else {
                [source, old, 0]
            });
            wave.set_pair(saved, old);
            wave.set_pair(EXEC, exec);
            wave.scc = any;
        }
        Action::MoveRelative {
            to,
            from,
            wide,
            indexes_source,
        } => {
            let index = wave.sgpr(M0) as u8;
            let (to, from) = match from {
                Operand::Sgpr(from) if indexes_source => {
                    (to, Operand::Sgpr(from.wrapping_add(index)))
                }
                _ => (to.wrapping_add(index), from),
            };
            wave.set_scalar(to, wave.read(from), wide);
        }
        Action::ScalarLoad {
            to,
            words,
            base,
            register,
            offset,
        } => {
            let address = wave
                .pair(base)
                .wrapping_add(wave.read(register) & 0xffff_ffff);
            access::scalar_load(
                wave,
                instruction,
                spaces,
                to,
                words,
                address.wrapping_add_signed(offset),
            )?;
        }
        Action::Control(ref control) => return control::execute(wave, control),
        Action::Vector(ref vector) => workspace.execute(wave, vector),
        Action::VectorPair(ref pair) => workspace.execute_pair(wave, pair),
        Action::ReadLane { to, from, lane } => {
            let lane = lane.map_or(wave.exec().trailing_zeros().into(), |lane| wave.read(lane));
            wave.set_sgpr(to, wave.read_in(from, lane as usize % LANES) as u32);
        }
        Action::WriteLane { to, from, lane } => {
            let (value, lane) = (wave.read(from) as u32, wave.read(lane) as usize % LANES);
            wave.row_mut(to)[lane] = value;
        }
        Action::Permute {
            to,
            from,
            ref pattern,
        } => permute::execute(wave, to, from, pattern)?,
        Action::Access(ref access) => access::execute(
            wave,
            instruction,
            spaces,
            workspace,
            std::slice::from_ref(access),
        )?,
        Action::AccessPair(ref pair) => {
            access::execute(wave, instruction, spaces, workspace, pair)?
        }
        Action::Unsupported => {
            return Err(Cause::Unsupported(format!("the instruction {}", instruction.name)).into());
        }
    }
    Ok(Flow::Continue)
}

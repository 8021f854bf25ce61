//! Branches, calls, barriers and hardware registers.

use std::sync::LazyLock;
use std::time::Instant;

use super::Flow;
use crate::fault::{Cause, Outcome};
use crate::instruction::{Control, M0, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::wave::{State, Wave};

const MODE: u32 = 1;
const HW_ID: u32 = 4;
const SH_MEM_BASES: u32 = 15;
const ROUNDING_BITS: u32 = 15;

/// The constant clock runs at 100 MHz.
const NANOSECONDS_PER_TICK: u128 = 10;
static CLOCK_START: LazyLock<Instant> = LazyLock::new(Instant::now);

#[inline]
pub(super) fn execute(wave: &mut Wave, control: &Control) -> Outcome<Flow> {
    match *control {
        Control::Nothing => {}
        Control::End => return Ok(stop(wave, State::Ended)),
        Control::Barrier => return Ok(stop(wave, State::AtBarrier)),
        Control::Sleep => return Ok(Flow::Yield),
        Control::Trap => return Err(Cause::Trap.into()),
        Control::Branch {
            condition,
            distance,
        } => {
            if wave.holds(condition) {
                wave.pc = wave.pc.wrapping_add_signed(distance);
            }
        }
        Control::Call { link, distance } => {
            jump(wave, Some(link), wave.pc.wrapping_add_signed(distance))
        }
        Control::Jump { link, target } => {
            jump(wave, link, target.map_or(wave.pc, |to| wave.read(to)))
        }
        Control::ReadClock { to } => {
            wave.set_pair(
                to,
                (CLOCK_START.elapsed().as_nanos() / NANOSECONDS_PER_TICK) as u64 + 1,
            );
        }
        Control::GetRegister { to, field } => {
            let value = match field.register {
                MODE => wave.mode,
                HW_ID => 0,
                SH_MEM_BASES => (SHARED_APERTURE | PRIVATE_APERTURE >> 16) as u32,
                other => return unsupported(format!("s_getreg_b32 of hardware register {other}")),
            };
            wave.set_sgpr(to, value >> field.shift & field.mask);
        }
        Control::SetRegister { from, field } => {
            if field.register != MODE {
                return unsupported(format!(
                    "s_setreg_b32 of hardware register {}",
                    field.register
                ));
            }
            let value = (wave.read(from) as u32 & field.mask) << field.shift;
            wave.mode = wave.mode & !(field.mask << field.shift) | value;
            if wave.mode & ROUNDING_BITS != 0 {
                return unsupported("rounding modes other than to nearest".to_owned());
            }
        }
        Control::IndexingOn { index, operands } => {
            let index = wave.read(index) as u32 & 0xff;
            wave.set_sgpr(M0, wave.sgpr(M0) & !0xf0ff | operands << 12 | index);
            wave.indexing = true;
        }
        Control::IndexingOff => wave.indexing = false,
    }
    Ok(Flow::Continue)
}

fn unsupported(what: String) -> Outcome<Flow> {
    Err(Cause::Unsupported(what).into())
}

fn stop(wave: &mut Wave, state: State) -> Flow {
    wave.state = state;
    Flow::Yield
}

fn jump(wave: &mut Wave, link: Option<u8>, target: u64) {
    match link {
        Some(link) => {
            wave.set_pair(link, wave.pc);
            if target != wave.pc {
                wave.calls.push(wave.pc);
            }
        }
        // Other jumps without a link are tail calls and long branches.
        None => _ = wave.calls.pop_if(|&mut caller| caller == target),
    }
    wave.pc = target;
}

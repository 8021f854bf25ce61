//! A processor that cannot step in user mode. Only a kernel's first use of each variable is seen.

use libc::ucontext_t;

use super::Operand;
use super::arena::Arena;

pub const CAN_STEP: bool = false;

pub fn instruction_address(context: &ucontext_t) -> usize {
    context.uc_mcontext.pc as usize
}

pub fn set_stepping(_: &mut ucontext_t, _: bool) {}

pub fn operand(_: &ucontext_t, _: usize, _: &Arena) -> Option<Operand> {
    None
}

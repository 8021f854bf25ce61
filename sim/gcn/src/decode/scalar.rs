//! The scalar formats: arithmetic and control flow.

use super::{Bits, Decoded, named};
use crate::instruction::{Action, Condition, Control, HardwareField, Operand, Scalar};
use crate::opcodes::scalar::{SOP1, SOP2, SOPC};
use crate::opcodes::{ScalarOp, find};
use crate::value::Type;

const SCC: Operand = Operand::Condition(Condition::Scc(true));

fn compute(op: &'static ScalarOp, to: u8, first: Operand, second: Operand) -> Action {
    Action::Scalar(Scalar {
        op,
        to,
        sources: [first, second, SCC],
    })
}

fn control(name: &str, control: Control) -> Decoded {
    named(name, Action::Control(control))
}

fn binary(bits: &mut Bits, op: &'static ScalarOp) -> Decoded {
    let (first, second) = (
        bits.operand(0, 8, op.sources[0]),
        bits.operand(8, 8, op.sources[1]),
    );
    named(op.name, compute(op, bits.sgpr(16), first, second))
}

pub fn sop2(bits: &mut Bits, code: u32) -> Decoded {
    binary(bits, find(SOP2, code)?)
}

pub fn sopc(bits: &mut Bits, code: u32) -> Decoded {
    if code == 17 {
        let (index, operands) = (bits.operand(0, 8, Type::U32), bits.field(8, 4));
        return control("s_set_gpr_idx_on", Control::IndexingOn { index, operands });
    }
    binary(bits, find(SOPC, code)?)
}

/// Opcode, name, the SOP2 operation, and whether EXEC is its first operand.
const SAVE_EXEC: [(u32, &str, u32, bool); 10] = [
    (32, "and", 13, false),
    (33, "or", 15, false),
    (34, "xor", 17, false),
    (35, "andn2", 19, false),
    (36, "orn2", 21, false),
    (37, "nand", 23, false),
    (38, "nor", 25, false),
    (39, "xnor", 27, false),
    (51, "andn1", 19, true),
    (52, "orn1", 21, true),
];

pub fn sop1(bits: &mut Bits, code: u32) -> Decoded {
    let to = bits.sgpr(16);
    if let Some(op) = find(SOP1, code) {
        let source = bits.operand(0, 8, op.sources[0]);
        return named(op.name, compute(op, to, source, Operand::Sgpr(to)));
    }
    if code == 28 {
        return control(
            "s_getpc_b64",
            Control::Jump {
                link: Some(to),
                target: None,
            },
        );
    }
    let source = bits.operand(0, 8, Type::U64);
    match code {
        29 => control(
            "s_setpc_b64",
            Control::Jump {
                link: None,
                target: Some(source),
            },
        ),
        30 => control(
            "s_swappc_b64",
            Control::Jump {
                link: Some(to),
                target: Some(source),
            },
        ),
        42..=45 => {
            let names = [
                "s_movrels_b32",
                "s_movrels_b64",
                "s_movreld_b32",
                "s_movreld_b64",
            ];
            let (wide, indexes_source) = (code % 2 == 1, code < 44);
            let from = bits.operand(0, 8, if wide { Type::U64 } else { Type::U32 });
            let action = Action::MoveRelative {
                to,
                from,
                wide,
                indexes_source,
            };
            named(names[code as usize - 42], action)
        }
        _ => {
            let &(_, name, op, swapped) = SAVE_EXEC.iter().find(|entry| entry.0 == code)?;
            let action = Action::SaveExec {
                op: find(SOP2, op)?,
                source,
                saved: to,
                swapped,
            };
            named(format!("s_{name}_saveexec_b64"), action)
        }
    }
}

pub fn sopk(bits: &mut Bits, code: u32) -> Decoded {
    let to = bits.sgpr(16);
    let old = Operand::Sgpr(to);
    let signed = Operand::Constant(bits.signed(0, 16) as u64);
    let field = HardwareField {
        register: bits.field(0, 6),
        shift: bits.field(6, 5),
        mask: u32::MAX >> (31 - bits.field(11, 5)),
    };
    match code {
        0 => named("s_movk_i32", compute(find(SOP1, 0)?, to, signed, old)),
        1 => named("s_cmovk_i32", compute(find(SOP1, 2)?, to, signed, old)),
        2..=13 => {
            let op = find(SOPC, code - 2)?;
            let unsigned = Operand::Constant(bits.field(0, 16).into());
            let constant = if op.sources[1] == Type::I32 {
                signed
            } else {
                unsigned
            };
            named(
                op.name.replace("cmp", "cmpk"),
                compute(op, to, old, constant),
            )
        }
        14 => named("s_addk_i32", compute(find(SOP2, 2)?, to, old, signed)),
        15 => named("s_mulk_i32", compute(find(SOP2, 36)?, to, old, signed)),
        17 => control("s_getreg_b32", Control::GetRegister { to, field }),
        18 => control("s_setreg_b32", Control::SetRegister { from: old, field }),
        20 => {
            let from = bits.literal(Type::U32);
            control("s_setreg_imm32_b32", Control::SetRegister { from, field })
        }
        21 => control(
            "s_call_b64",
            Control::Call {
                link: to,
                distance: 4 * bits.signed(0, 16),
            },
        ),
        _ => None,
    }
}

pub fn sopp(bits: &Bits, code: u32) -> Decoded {
    const DEBUG_TRAP: u32 = 3;
    let branch = |condition| Control::Branch {
        condition,
        distance: 4 * bits.signed(0, 16),
    };
    let (name, action) = match code {
        0 => ("s_nop", Control::Nothing),
        1 => ("s_endpgm", Control::End),
        2 => ("s_branch", branch(Condition::Always)),
        3 => ("s_wakeup", Control::Nothing),
        4 => ("s_cbranch_scc0", branch(Condition::Scc(false))),
        5 => ("s_cbranch_scc1", branch(Condition::Scc(true))),
        6 => ("s_cbranch_vccz", branch(Condition::VccIsZero(true))),
        7 => ("s_cbranch_vccnz", branch(Condition::VccIsZero(false))),
        8 => ("s_cbranch_execz", branch(Condition::ExecIsZero(true))),
        9 => ("s_cbranch_execnz", branch(Condition::ExecIsZero(false))),
        10 => ("s_barrier", Control::Barrier),
        12 => ("s_waitcnt", Control::Nothing),
        14 => ("s_sleep", Control::Sleep),
        15 => ("s_setprio", Control::Nothing),
        // Wakes the host, whose waits here poll anyway.
        16 => ("s_sendmsg", Control::Sleep),
        18 if bits.field(0, 8) == DEBUG_TRAP => ("s_trap", Control::Nothing),
        18 => ("s_trap", Control::Trap),
        19 => ("s_icache_inv", Control::Nothing),
        28 => ("s_set_gpr_idx_off", Control::IndexingOff),
        _ => return None,
    };
    control(name, action)
}

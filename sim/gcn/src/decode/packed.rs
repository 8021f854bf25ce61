//! The VOP3P format. A packed instruction is an ordinary operation on each half.

use super::vector::VOP3P;
use super::{Bits, Decoded, named};
use crate::instruction::{Action, FIRST_AGPR, Field, Operand, Rest, Source, Vector};
use crate::opcodes::{self, VectorOp};
use crate::value::Type;

/// Opcode, name, and the VOP3 opcode of the operation on one half.
const PAIRS: [(u32, &str, u32); 22] = [
    (0, "v_pk_mad_i16", 517),
    (1, "v_pk_mul_lo_u16", 297),
    (2, "v_pk_add_i16", 670),
    (3, "v_pk_sub_i16", 671),
    (4, "v_pk_lshlrev_b16", 298),
    (5, "v_pk_lshrrev_b16", 299),
    (6, "v_pk_ashrrev_i16", 300),
    (7, "v_pk_max_i16", 304),
    (8, "v_pk_min_i16", 306),
    (9, "v_pk_mad_u16", 516),
    (10, "v_pk_add_u16", 294),
    (11, "v_pk_sub_u16", 295),
    (12, "v_pk_max_u16", 303),
    (13, "v_pk_min_u16", 305),
    (14, "v_pk_fma_f16", 518),
    (15, "v_pk_add_f16", 287),
    (16, "v_pk_mul_f16", 290),
    (17, "v_pk_min_f16", 302),
    (18, "v_pk_max_f16", 301),
    (48, "v_pk_fma_f32", 459),
    (49, "v_pk_mul_f32", 261),
    (50, "v_pk_add_f32", 257),
];

/// For each source, the bit that says which half the low and the high result read, and the bit
/// that negates it.
const LOW_SELECT: [u32; 3] = [11, 12, 13];
const HIGH_SELECT: [u32; 3] = [59, 60, 14];
const LOW_NEGATE: [u32; 3] = [61, 62, 63];
const HIGH_NEGATE: [u32; 3] = [8, 9, 10];

pub fn decode(bits: &mut Bits, code: u32) -> Decoded {
    let to = bits.vgpr(0);
    match code - VOP3P {
        32..=34 => mixed_precision(bits, opcodes::vector(bits.processor, code)?),
        35..=43 => dot_product(bits, opcodes::vector(bits.processor, code)?),
        51 => {
            let mut half = |index: usize| {
                let from = word_of(
                    operand(bits, index, Type::U32),
                    bits.flag(LOW_SELECT[index]),
                );
                Vector::copy(to + index as u16, from)
            };
            named(
                "v_pk_mov_b32",
                Action::VectorPair(Box::new([half(0)?, half(1)?])),
            )
        }
        88 => {
            let from = Operand::Vgpr(FIRST_AGPR + bits.vgpr(32));
            named(
                "v_accvgpr_read_b32",
                Action::Vector(Vector::copy(to, from)?),
            )
        }
        89 => {
            let from = operand(bits, 0, Type::U32);
            named(
                "v_accvgpr_write_b32",
                Action::Vector(Vector::copy(FIRST_AGPR + to, from)?),
            )
        }
        code => {
            let &(_, name, op) = PAIRS.iter().find(|entry| entry.0 == code)?;
            let op = opcodes::vector(bits.processor, op)?;
            named(
                name,
                Action::VectorPair(Box::new([false, true].map(|high| half(bits, op, high)))),
            )
        }
    }
}

fn operand(bits: &mut Bits, index: usize, kind: Type) -> Operand {
    bits.operand(32 + 9 * index as u32, 9, kind)
}

/// One word of a 64-bit operand.
fn word_of(operand: Operand, high: bool) -> Operand {
    match operand {
        Operand::Sgpr(register) if high => Operand::Sgpr(register + 1),
        Operand::Vgpr(register) if high => Operand::Vgpr(register + 1),
        Operand::Constant(value) if high => Operand::Constant(value >> 32),
        _ => operand,
    }
}

fn half(bits: &mut Bits, op: &'static VectorOp, high: bool) -> Vector {
    let (select, negate) = if high {
        (HIGH_SELECT, HIGH_NEGATE)
    } else {
        (LOW_SELECT, LOW_NEGATE)
    };
    let words = op.result == Some(Type::F32);
    let mut vector = Vector::new(op, bits.vgpr(0) + u16::from(words && high));
    for (index, &kind) in op.sources.iter().enumerate() {
        let (whole, upper) = (operand(bits, index, kind), bits.flag(select[index]));
        vector.sources[index] = Source {
            field: (!words).then(|| Field::half(upper)),
            neg: bits.flag(negate[index]),
            ..word_of(whole, words && upper).into()
        };
    }
    vector.part = (!words).then(|| (Field::half(high), Rest::Kept));
    vector.clamp = bits.flag(15);
    vector
}

/// Here the bits for the high result mean "is an `f16`" and "take the absolute value".
fn mixed_precision(bits: &mut Bits, op: &'static VectorOp) -> Decoded {
    let mut vector = Vector::new(op, bits.vgpr(0));
    for index in 0..3 {
        let widen = bits.flag(HIGH_SELECT[index]);
        vector.sources[index] = Source {
            operand: operand(bits, index, if widen { Type::F16 } else { Type::F32 }),
            field: widen.then(|| Field::half(bits.flag(LOW_SELECT[index]))),
            sign_extend: false,
            widen,
            abs: bits.flag(HIGH_NEGATE[index]),
            neg: bits.flag(LOW_NEGATE[index]),
        };
    }
    vector.part = vector
        .part
        .map(|_| (Field::half(op.name.contains("mixhi")), Rest::Kept));
    vector.clamp = bits.flag(15);
    named(op.name, Action::Vector(vector))
}

fn dot_product(bits: &mut Bits, op: &'static VectorOp) -> Decoded {
    let mut vector = Vector::new(op, bits.vgpr(0));
    for (index, &kind) in op.sources.iter().enumerate() {
        vector.sources[index].operand = operand(bits, index, kind);
        let modifiers = [LOW_SELECT, LOW_NEGATE, HIGH_NEGATE];
        bits.bad_operand |= modifiers.iter().any(|places| bits.flag(places[index]));
    }
    bits.bad_operand |= !(bits.flag(HIGH_SELECT[0]) && bits.flag(HIGH_SELECT[1]));
    vector.clamp = bits.flag(15);
    named(op.name, Action::Vector(vector))
}

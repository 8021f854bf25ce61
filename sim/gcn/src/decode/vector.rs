//! The vector formats VOP1, VOP2, VOPC and VOP3, and the SDWA and DPP extensions.

use super::{Bits, Decoded, lanes, named, packed};
use crate::instruction::{Action, FIRST_AGPR, Field, Operand, Rest, Source, VCC, Vector};
use crate::opcodes::compare::comparison;
use crate::opcodes::integer::{self, MOVE};
use crate::opcodes::{self, VectorOp};
use crate::value::Type;

/// Where each format's opcodes start among VOP3's.
pub const VOP2: u32 = 256;
pub const VOP1: u32 = 320;
const VOP3: u32 = 448;
pub const VOP3P: u32 = 896;

/// From here on, 16-bit operations choose halves of registers and keep the other half.
const FIRST_WITH_HALVES: u32 = 497;

/// `v_madmk` and `v_madak` or their fused forms, whose third operand is a literal.
const WITH_LITERAL: [u32; 4] = [279, 280, 292, 293];

/// Values of the first source that announce a second word.
const SDWA: u32 = 249;
const DPP: u32 = 250;

impl Vector {
    /// `op` with no modifiers. Flags come from VCC and go there.
    pub(super) fn new(op: &'static VectorOp, to: u16) -> Self {
        Self {
            op,
            sources: [Operand::Sgpr(VCC).into(); 4],
            to,
            part: (op.result.map(Type::bits) == Some(16))
                .then_some((Field::half(false), Rest::Zero)),
            flags_to: VCC,
            also_sets_exec: false,
            clamp: false,
            scale: None,
            dpp: None,
        }
    }

    pub(super) fn copy(to: u16, from: Operand) -> Option<Self> {
        let mut copy = Self::new(opcodes::find(integer::OPS, MOVE)?, to);
        copy.sources[0] = from.into();
        Some(copy)
    }
}

pub fn decode(bits: &mut Bits, code: u32) -> Decoded {
    if code >= VOP3P {
        return packed::decode(bits, code);
    }
    let long = bits.words == 2;
    let to = bits.vgpr(if long { 0 } else { 17 });
    if let Some(decoded) = between_registers(bits, code, to) {
        return Some(decoded);
    }
    let (name, mut vector) = operation(bits, code, to)?;
    let third = vector.op.sources.get(2).copied();
    let mut encoded = vector.op.sources.len().min(3);
    match third {
        Some(Type::Lane) => encoded = 2,
        Some(_) if code < VOP2 => encoded = 2,
        Some(Type::Flag) | None => {}
        Some(kind) if code < VOP3 => {
            encoded = 2;
            let literal = WITH_LITERAL.contains(&code);
            vector.sources[2].operand = if literal {
                bits.literal(kind)
            } else {
                Operand::Vgpr(to)
            };
        }
        Some(_) => {}
    }
    match bits.field(0, 9) {
        _ if long => long_form(bits, &mut vector, encoded),
        SDWA => sub_word_form(bits, &mut vector),
        DPP => cross_lane_form(bits, &mut vector),
        _ => {
            vector.sources[0].operand = bits.operand(0, 9, vector.op.sources[0]);
            vector.sources[1].operand = Operand::Vgpr(bits.vgpr(9));
        }
    }
    named(name, Action::Vector(vector))
}

fn operation(bits: &Bits, code: u32, to: u16) -> Option<(String, Vector)> {
    if code >= VOP2 {
        let op = opcodes::vector(bits.processor, code)?;
        return Some((op.name.to_owned(), Vector::new(op, to)));
    }
    let comparison = comparison(code)?;
    let mut vector = Vector::new(comparison.op, to);
    vector.sources[2].operand = Operand::Constant(comparison.outcomes.into());
    vector.also_sets_exec = comparison.sets_exec;
    Some((comparison.name, vector))
}

/// Moves between register files and between lanes.
fn between_registers(bits: &mut Bits, code: u32, to: u16) -> Decoded {
    let first = if bits.words == 2 { 32 } else { 0 };
    match code {
        320 => named(
            "v_nop",
            Action::Control(crate::instruction::Control::Nothing),
        ),
        322 => {
            let from = bits.operand(first, 9, Type::U32);
            named(
                "v_readfirstlane_b32",
                Action::ReadLane {
                    to: to as u8,
                    from,
                    lane: None,
                },
            )
        }
        401 => {
            let other = bits.vgpr(first);
            let pair = [
                Vector::copy(to, Operand::Vgpr(other))?,
                Vector::copy(other, Operand::Vgpr(to))?,
            ];
            named("v_swap_b32", Action::VectorPair(Box::new(pair)))
        }
        402 => {
            let from = Operand::Vgpr(FIRST_AGPR + bits.vgpr(first));
            named(
                "v_accvgpr_mov_b32",
                Action::Vector(Vector::copy(FIRST_AGPR + to, from)?),
            )
        }
        649 => {
            let (from, lane) = (
                bits.operand(32, 9, Type::U32),
                bits.operand(41, 9, Type::U32),
            );
            named(
                "v_readlane_b32",
                Action::ReadLane {
                    to: to as u8,
                    from,
                    lane: Some(lane),
                },
            )
        }
        650 => {
            let (from, lane) = (
                bits.operand(32, 9, Type::U32),
                bits.operand(41, 9, Type::U32),
            );
            named("v_writelane_b32", Action::WriteLane { to, from, lane })
        }
        _ => None,
    }
}

fn scale(output_modifier: u32) -> Option<f64> {
    [None, Some(2.0), Some(4.0), Some(0.5)][output_modifier as usize]
}

fn long_form(bits: &mut Bits, vector: &mut Vector, encoded: usize) {
    let op = vector.op;
    // Operations with two results keep the second's register where others have modifiers.
    let two_results = op.sets_flag && op.result.is_some();
    let has_halves = op.code >= FIRST_WITH_HALVES;
    for (index, (source, &kind)) in (0..).zip(vector.sources.iter_mut().zip(&op.sources[..encoded]))
    {
        source.operand = bits.operand(32 + 9 * index, 9, kind);
        source.neg = bits.flag(61 + index);
        source.abs = !two_results && bits.flag(8 + index);
        if has_halves && kind.bits() == 16 {
            source.field = Some(Field::half(bits.flag(11 + index)));
        }
    }
    if has_halves && vector.part.is_some() {
        vector.part = Some((Field::half(bits.flag(14)), Rest::Kept));
    }
    vector.flags_to = bits.sgpr(if two_results { 8 } else { 0 });
    vector.clamp = bits.flag(15);
    vector.scale = scale(bits.field(59, 2));
}

fn sub_word_form(bits: &mut Bits, vector: &mut Vector) {
    let field = |selector| match selector {
        0..4 => Some(Field {
            shift: 8 * selector,
            bits: 8,
        }),
        4 | 5 => Some(Field::half(selector == 5)),
        _ => None,
    };
    bits.words = 2;
    let places = [(32, 48), (9, 56)];
    for ((source, &kind), (register, modifiers)) in
        vector.sources.iter_mut().zip(vector.op.sources).zip(places)
    {
        let is_scalar = bits.flag(modifiers + 7);
        *source = Source {
            operand: if is_scalar {
                bits.operand(register, 8, kind)
            } else {
                Operand::Vgpr(bits.vgpr(register))
            },
            field: field(bits.field(modifiers, 3)),
            sign_extend: bits.flag(modifiers + 3),
            widen: false,
            neg: bits.flag(modifiers + 4),
            abs: bits.flag(modifiers + 5),
        };
    }
    if vector.op.result.is_none() {
        if bits.flag(47) {
            vector.flags_to = bits.sgpr(40);
        }
        return;
    }
    let rest = [Rest::Zero, Rest::Sign, Rest::Kept, Rest::Kept][bits.field(43, 2) as usize];
    vector.part = field(bits.field(40, 3))
        .map(|field| (field, rest))
        .or(vector.part);
    vector.clamp = bits.flag(45);
    vector.scale = scale(bits.field(46, 2));
}

fn cross_lane_form(bits: &mut Bits, vector: &mut Vector) {
    bits.words = 2;
    for (source, (register, modifiers)) in vector.sources.iter_mut().zip([(32, 52), (9, 54)]) {
        source.operand = Operand::Vgpr(bits.vgpr(register));
        source.neg = bits.flag(modifiers);
        source.abs = bits.flag(modifiers + 1);
    }
    vector.dpp = Some(lanes::dpp(bits));
}

//! Vector comparisons.
//!
//! The low bits of an opcode are the set of outcomes for which it holds: 1 less, 2 equal,
//! 4 greater, 8 unordered. They reach the operation as a third operand.

use std::num::FpCategory;

use half::f16;

use super::{VectorOp, find};

pub struct Comparison {
    pub name: String,
    pub op: &'static VectorOp,
    pub outcomes: u32,
    pub sets_exec: bool,
}

const FLOAT_NAMES: [&str; 16] = [
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "tru",
];
const INTEGER_NAMES: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];

pub fn comparison(code: u32) -> Option<Comparison> {
    let (exec_bit, outcome_bits, names): (_, _, &[_]) = match code {
        ..0x20 => (1, 0, &["class"]),
        0x20..0x80 => (0x10, 15, &FLOAT_NAMES),
        _ => (0x10, 7, &INTEGER_NAMES),
    };
    let op = find(OPS, code & !(exec_bit | outcome_bits))?;
    let (outcomes, sets_exec) = (code & outcome_bits, code & exec_bit != 0);
    let stem = if sets_exec { "v_cmpx" } else { "v_cmp" };
    let name = format!("{stem}_{}_{}", names[outcomes as usize], op.name);
    Some(Comparison {
        name,
        op,
        outcomes,
        sets_exec,
    })
}

fn holds<T: PartialOrd>(a: T, b: T, outcomes: u32) -> bool {
    let outcome = u32::from(a < b) | u32::from(a == b) << 1 | u32::from(a > b) << 2;
    outcomes & if outcome == 0 { 8 } else { outcome } != 0
}

/// `classes` has a bit each for signalling and quiet NaNs, then for -∞ up to +∞.
fn is_among(classes: u32, category: FpCategory, negative: bool, quiet: bool) -> bool {
    let from_zero = match category {
        FpCategory::Nan => return classes >> u32::from(quiet) & 1 != 0,
        FpCategory::Zero => 0,
        FpCategory::Subnormal => 1,
        FpCategory::Normal => 2,
        FpCategory::Infinite => 3,
    };
    classes
        >> if negative {
            5 - from_zero
        } else {
            6 + from_zero
        }
        & 1
        != 0
}

static OPS: &[VectorOp] = table! { vector:
    0x10 f32(a: f32, b: u32) -> bool = is_among(b, a.classify(), a.is_sign_negative(), a.to_bits() >> 22 & 1 != 0);
    0x12 f64(a: f64, b: u32) -> bool = is_among(b, a.classify(), a.is_sign_negative(), a.to_bits() >> 51 & 1 != 0);
    0x14 f16(a: f16, b: u32) -> bool = is_among(b, a.classify(), a.is_sign_negative(), a.to_bits() >> 9 & 1 != 0);
    0x20 f16(a: f16, b: f16, outcomes: u32) -> bool = holds(a, b, outcomes);
    0x40 f32(a: f32, b: f32, outcomes: u32) -> bool = holds(a, b, outcomes);
    0x60 f64(a: f64, b: f64, outcomes: u32) -> bool = holds(a, b, outcomes);
    0xa0 i16(a: i16, b: i16, outcomes: u32) -> bool = holds(a, b, outcomes);
    0xa8 u16(a: u16, b: u16, outcomes: u32) -> bool = holds(a, b, outcomes);
    0xc0 i32(a: i32, b: i32, outcomes: u32) -> bool = holds(a, b, outcomes);
    0xc8 u32(a: u32, b: u32, outcomes: u32) -> bool = holds(a, b, outcomes);
    0xe0 i64(a: i64, b: i64, outcomes: u32) -> bool = holds(a, b, outcomes);
    0xe8 u64(a: u64, b: u64, outcomes: u32) -> bool = holds(a, b, outcomes);
};

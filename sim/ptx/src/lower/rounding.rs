//! Floating-point formats, and arithmetic in every IEEE rounding mode.
//!
//! This is software floating point. The usual forms, which round to nearest, bypass it.

use super::Opcode;
use crate::syntax::{Class, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

/// Expands `$body` for the format of `$ty`, with `$format` naming it.
macro_rules! per_format {
    ($ty:expr, $format:ident => $body:expr) => {
        per_format!($ty, $format => $body; ((Class::BrainFloat, _), BFloat) ((_, 16), Half) ((_, 32), Single) (_, Double))
    };
    ($ty:expr, $format:ident => $body:expr; $(($pattern:pat, $native:ty))*) => {
        match ($ty.class, $ty.bits) {
            $($pattern => {
                type $format = $native;
                $body
            })*
        }
    };
}

pub fn mode(opcode: &Opcode) -> Round {
    let modes = [
        ("rz", Round::TowardZero),
        ("rm", Round::TowardNegative),
        ("rp", Round::TowardPositive),
    ];
    opcode.pick(&modes).unwrap_or(Round::NearestTiesToEven)
}

#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    MultiplyAdd,
}

pub fn apply(operation: Operation, ty: Type, round: Round, operands: [u64; 3]) -> u64 {
    per_format!(ty, F => {
        let [a, b, c] = operands.map(|bits| F::from_bits(ty.extend(bits).into()));
        let result = match operation {
            Operation::Add => a.add_r(b, round),
            Operation::Subtract => a.sub_r(b, round),
            Operation::Multiply => a.mul_r(b, round),
            Operation::Divide => a.div_r(b, round),
            Operation::MultiplyAdd => a.mul_add_r(b, c, round),
        };
        result.value.to_bits() as u64
    })
}

/// The value of any format, which a double holds exactly.
#[inline]
pub fn widen(ty: Type, bits: u64) -> f64 {
    match ty.bits {
        64 => f64::from_bits(bits),
        32 => f32::from_bits(bits as u32).into(),
        _ => per_format!(ty, F => {
            let wide: Double = F::from_bits(ty.extend(bits).into()).convert(&mut false).value;
            f64::from_bits(wide.to_bits() as u64)
        }),
    }
}

#[inline]
pub fn narrow(ty: Type, round: Round, value: f64) -> u64 {
    match (ty.bits, round) {
        (64, _) => value.to_bits(),
        (32, Round::NearestTiesToEven) => (value as f32).to_bits().into(),
        _ => per_format!(ty, F => {
            let narrow: F = Double::from_bits(value.to_bits().into()).convert_r(round, &mut false).value;
            narrow.to_bits() as u64
        }),
    }
}

pub fn from_integer(ty: Type, round: Round, value: i128) -> u64 {
    per_format!(ty, F => F::from_i128_r(value, round).value.to_bits() as u64)
}

/// The square root as a double, in the given mode. Narrowing it in the same mode is exact too.
pub fn square_root(round: Round, value: f64) -> f64 {
    // Scaling by an even power of two keeps the residual from underflowing.
    let scale = if value < 1e-200 { 2f64.powi(200) } else { 1.0 };
    let scaled = value * scale * scale;
    let root = scaled.sqrt();
    let excess = root.mul_add(root, -scaled);
    let root = match round {
        Round::TowardZero | Round::TowardNegative if excess > 0.0 => root.next_down(),
        Round::TowardPositive if excess < 0.0 => root.next_up(),
        _ => root,
    };
    root / scale
}

/// Turns a subnormal into a zero of the same sign.
#[inline]
pub fn flush(ty: Type, bits: u64) -> u64 {
    let exponent: u64 = match (ty.class, ty.bits) {
        (Class::BrainFloat, _) => 0x7f80,
        (_, 16) => 0x7c00,
        (_, 32) => 0x7f80_0000,
        _ => 0x7ff << 52,
    };
    if bits & exponent == 0 {
        bits & 1 << (ty.bits - 1)
    } else {
        bits
    }
}

/// Clamps to [0, 1]. A NaN becomes 0.
pub fn saturate(ty: Type, bits: u64) -> u64 {
    let value = widen(ty, bits);
    narrow(
        ty,
        Round::NearestTiesToEven,
        if value > 0.0 { value.min(1.0) } else { 0.0 },
    )
}

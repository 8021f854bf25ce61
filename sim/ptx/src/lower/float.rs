//! Floating-point arithmetic.
//!
//! An `.approx` instruction gives the correctly rounded result, or nearly: that is within the
//! error that PTX allows, but is not bit for bit what a GPU gives.

use super::rounding::{self, Operation, flush, narrow, widen};
use super::{Lowered, Lowering, Opcode, Refusal};
use crate::code::{Alu, alu};
use crate::syntax::{Operand, Space, Type};
use rustc_apfloat::Round;

const NEAREST: Round = Round::NearestTiesToEven;

/// An operation on the host's own `f32` or `f64`, whichever `$ty` is.
macro_rules! native {
    ($ty:expr, |$a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {
        match $ty.bits {
            32 => alu(|a, b, c| {
                let read = |bits: u64| f32::from_bits(bits as u32);
                let ($a, $b, $c) = (read(a), read(b), read(c));
                $body.to_bits().into()
            }),
            _ => alu(|a, b, c| {
                let ($a, $b, $c) = (f64::from_bits(a), f64::from_bits(b), f64::from_bits(c));
                $body.to_bits()
            }),
        }
    };
}

fn arithmetic(operation: Operation, ty: Type, round: Round) -> Box<dyn Alu> {
    match operation {
        _ if round != NEAREST || ty.bits == 16 => {
            alu(move |a, b, c| rounding::apply(operation, ty, round, [a, b, c]))
        }
        Operation::Add => native!(ty, |a, b, _| a + b),
        Operation::Subtract => native!(ty, |a, b, _| a - b),
        Operation::Multiply => native!(ty, |a, b, _| a * b),
        Operation::Divide => native!(ty, |a, b, _| a / b),
        Operation::MultiplyAdd => native!(ty, |a, b, c| a.mul_add(b, c)),
    }
}

/// Adds the effects of `.ftz` and `.sat`.
fn qualified(inner: Box<dyn Alu>, ty: Type, flushes: bool, saturates: bool) -> Box<dyn Alu> {
    if !flushes && !saturates {
        return inner;
    }
    let flush = move |bits| if flushes { flush(ty, bits) } else { bits };
    alu(move |a, b, c| {
        let result = flush(inner.lane(flush(a), flush(b), flush(c)));
        if saturates {
            rounding::saturate(ty, result)
        } else {
            result
        }
    })
}

/// Single-precision atomic addition flushes subnormals, except in shared memory.
pub fn atomic_add(ty: Type, space: Space) -> Lowered<Box<dyn Alu>> {
    Ok(qualified(
        arithmetic(Operation::Add, ty, NEAREST),
        ty,
        ty.bits == 32 && space != Space::Shared,
        false,
    ))
}

/// `min` and `max` order -0 below +0, and pass over a NaN unless asked to keep it.
fn extreme(ty: Type, wanted: std::cmp::Ordering, keeps_nan: bool) -> Box<dyn Alu> {
    alu(move |a, b, _| {
        let (x, y) = (widen(ty, a), widen(ty, b));
        let takes_first = match (x.is_nan(), y.is_nan()) {
            (false, false) => x.total_cmp(&y) == wanted,
            (first_is_nan, _) => first_is_nan == keeps_nan,
        };
        if takes_first { a } else { b }
    })
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn float(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let (ty, round) = (opcode.ty()?, rounding::mode(opcode));
        let sign = 1u64 << (ty.bits - 1);
        let approximate = |function: fn(f64) -> f64| {
            alu(move |a, _, _| narrow(ty, NEAREST, function(widen(ty, a))))
        };
        // These two read and write only the upper half of a double.
        let coarse = ty.bits == 64 && opcode.has("approx") && opcode.has("ftz");
        let upper_half = |function: fn(f64) -> f64| {
            alu(move |a, _, _| function(f64::from_bits(a >> 32 << 32)).to_bits() >> 32 << 32)
        };
        let (arity, function) = match opcode.name {
            "add" => (2, arithmetic(Operation::Add, ty, round)),
            "sub" => (2, arithmetic(Operation::Subtract, ty, round)),
            "mul" => (2, arithmetic(Operation::Multiply, ty, round)),
            "div" => (2, arithmetic(Operation::Divide, ty, round)),
            "fma" | "mad" => (3, arithmetic(Operation::MultiplyAdd, ty, round)),
            "rcp" if coarse => (1, upper_half(f64::recip)),
            "rcp" => {
                let (one, divide) = (
                    narrow(ty, NEAREST, 1.0),
                    arithmetic(Operation::Divide, ty, round),
                );
                (1, alu(move |a, _, _| divide.lane(one, a, 0)))
            }
            "sqrt" if round == NEAREST => (1, native!(ty, |a, _, _| a.sqrt())),
            "sqrt" => (
                1,
                alu(move |a, _, _| narrow(ty, round, rounding::square_root(round, widen(ty, a)))),
            ),
            "rsqrt" if coarse => (1, upper_half(|x| x.sqrt().recip())),
            "rsqrt" => (1, approximate(|x| x.sqrt().recip())),
            "sin" => (1, approximate(f64::sin)),
            "cos" => (1, approximate(f64::cos)),
            "tanh" => (1, approximate(f64::tanh)),
            "lg2" => (1, approximate(f64::log2)),
            "ex2" => (1, approximate(f64::exp2)),
            "neg" => (1, alu(move |a, _, _| a ^ sign)),
            "abs" => (1, alu(move |a, _, _| a & !sign)),
            "copysign" => (2, alu(move |a, b, _| a & sign | b & !sign)),
            "min" => (2, extreme(ty, std::cmp::Ordering::Less, opcode.has("NaN"))),
            "max" => (
                2,
                extreme(ty, std::cmp::Ordering::Greater, opcode.has("NaN")),
            ),
            _ => return Err(Refusal::Unsupported),
        };
        self.plain(
            operands,
            ty,
            arity,
            qualified(function, ty, opcode.has("ftz"), opcode.has("sat")),
        )
    }
}

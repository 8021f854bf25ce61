//! `cvt`.

use super::integer::{exact, per_width};
use super::rounding::{self, flush, narrow, widen};
use super::{Lowered, Lowering, Opcode, Refusal};
use crate::code::{Alu, alu};
use crate::syntax::{Operand, Type};
use rustc_apfloat::Round;

fn clamp(ty: Type, value: i128) -> u64 {
    let limit = 1i128 << (ty.bits - u32::from(ty.is_signed()));
    value.clamp(if ty.is_signed() { -limit } else { 0 }, limit - 1) as u64
}

fn from_integer(opcode: &Opcode, to: Type, from: Type) -> Box<dyn Alu> {
    let round = rounding::mode(opcode);
    let native = match (to.is_float(), to.bits) {
        _ if opcode.has("sat") || round != Round::NearestTiesToEven => None,
        (true, 32) => per_width!(from, T => alu(|a, _, _| (a as T as f32).to_bits().into())),
        (true, 64) => per_width!(from, T => alu(|a, _, _| (a as T as f64).to_bits())),
        (true, _) => None,
        (false, 64) if from.bits > 8 => per_width!(from, T => alu(|a, _, _| a as T as u64)),
        (false, _) => Some(alu(move |a, _, _| to.extend(from.extend(a)))),
    };
    native.unwrap_or_else(|| match (to.is_float(), opcode.has("sat")) {
        (true, true) => {
            alu(move |a, _, _| rounding::from_integer(to, round, exact(from, a).clamp(0, 1)))
        }
        (true, false) => alu(move |a, _, _| rounding::from_integer(to, round, exact(from, a))),
        (false, _) => alu(move |a, _, _| clamp(to, exact(from, a))),
    })
}

fn from_float(opcode: &Opcode, to: Type, from: Type) -> Box<dyn Alu> {
    let whole = [
        ("rni", f64::round_ties_even as fn(f64) -> f64),
        ("rzi", f64::trunc),
        ("rmi", f64::floor),
        ("rpi", f64::ceil),
    ];
    let whole = opcode.pick(&whole);
    let (round, saturates, flushes) =
        (rounding::mode(opcode), opcode.has("sat"), opcode.has("ftz"));
    let flush = move |ty: Type, bits| {
        if flushes && ty.bits == 32 {
            flush(ty, bits)
        } else {
            bits
        }
    };
    let read = move |bits| {
        let value = widen(from, flush(from, bits));
        whole.map_or(value, |whole| whole(value))
    };
    if to.is_float() {
        return alu(move |a, _, _| {
            let result = flush(to, narrow(to, round, read(a)));
            if saturates {
                rounding::saturate(to, result)
            } else {
                result
            }
        });
    }
    // PTX turns a NaN into 0, unless either type is 64 bits wide.
    let nan = if from.bits == 64 || to.bits == 64 {
        to.extend(1 << (to.bits - 1))
    } else {
        0
    };
    alu(move |a, _, _| match read(a) {
        value if value.is_nan() => nan,
        value if value.abs() < 9e18 => clamp(to, (value as i64).into()),
        value => clamp(to, value as i128),
    })
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn convert(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let [to, from] = opcode.types[..] else {
            return Err(Refusal::Unsupported);
        };
        let function = if from.is_float() {
            from_float(opcode, to, from)
        } else {
            from_integer(opcode, to, from)
        };
        self.plain(operands, from, 1, function)
    }
}

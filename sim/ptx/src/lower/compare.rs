//! Comparisons and selections.

use super::integer::{binary, per_width};
use super::rounding::{flush, narrow, widen};
use super::{Lowered, Lowering, Opcode, Refusal};
use crate::code::{Alu, SINK, alu};
use crate::syntax::{Operand, Type};
use rustc_apfloat::Round;
use std::num::FpCategory;

fn integer_test(name: &str, ty: Type) -> Option<Box<dyn Alu>> {
    match name {
        "eq" => per_width!(ty, T => alu(|a, b, _| (a as T == b as T).into())),
        "ne" => per_width!(ty, T => alu(|a, b, _| (a as T != b as T).into())),
        "lt" | "lo" => per_width!(ty, T => alu(|a, b, _| ((a as T) < b as T).into())),
        "le" | "ls" => per_width!(ty, T => alu(|a, b, _| (a as T <= b as T).into())),
        "gt" | "hi" => per_width!(ty, T => alu(|a, b, _| (a as T > b as T).into())),
        "ge" | "hs" => per_width!(ty, T => alu(|a, b, _| (a as T >= b as T).into())),
        _ => None,
    }
}

fn float_test(name: &str, ty: Type, flushes: bool) -> Option<Box<dyn Alu>> {
    // The result when the first operand is less, equal or greater.
    let [less, equal, greater] = match name.trim_end_matches('u') {
        "eq" => [0, 1, 0],
        "ne" => [1, 0, 1],
        "lt" => [1, 0, 0],
        "le" => [1, 1, 0],
        "gt" => [0, 0, 1],
        "ge" => [0, 1, 1],
        "num" => [1, 1, 1],
        "nan" => [0, 0, 0],
        _ => return None,
    };
    let unordered = u64::from(name.ends_with('u') || name == "nan");
    let read = move |bits| widen(ty, if flushes { flush(ty, bits) } else { bits });
    Some(alu(move |a, b, _| {
        read(a).partial_cmp(&read(b)).map_or(unordered, |order| {
            [less, equal, greater][(order as i8 + 1) as usize]
        })
    }))
}

fn category_test(name: &str, ty: Type) -> Option<Box<dyn Alu>> {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    let accepted: &[FpCategory] = match name {
        "finite" => &[Zero, Subnormal, Normal],
        "infinite" => &[Infinite],
        "number" => &[Zero, Subnormal, Normal, Infinite],
        "notanumber" => &[Nan],
        "normal" => &[Zero, Normal],
        "subnormal" => &[Subnormal],
        _ => return None,
    };
    Some(match ty.bits {
        32 => alu(move |a, _, _| {
            accepted
                .contains(&f32::from_bits(a as u32).classify())
                .into()
        }),
        _ => alu(move |a, _, _| accepted.contains(&f64::from_bits(a).classify()).into()),
    })
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn compare(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let ty = opcode.ty()?;
        let test = |name| {
            let test = if ty.is_float() {
                float_test(name, ty, opcode.has("ftz"))
            } else {
                integer_test(name, ty)
            };
            test.ok_or(Refusal::Unsupported)
        };
        let (results, sources) = match (opcode.name, operands) {
            ("selp", _) => {
                return self.plain(
                    operands,
                    ty,
                    3,
                    alu(|a, b, c| if c & 1 != 0 { a } else { b }),
                );
            }
            ("slct", _) => {
                let at_least = test("ge")?;
                return self.plain(
                    operands,
                    opcode.types[0],
                    3,
                    alu(move |a, b, c| if at_least.lane(c, 0, 0) != 0 { a } else { b }),
                );
            }
            ("testp", _) => {
                return self.plain(
                    operands,
                    ty,
                    1,
                    category_test(opcode.modifier(0), ty).ok_or(Refusal::Unsupported)?,
                );
            }
            (_, [results, sources @ ..]) if matches!(sources.len(), 2 | 3) => {
                (results, self.sources(sources, ty)?)
            }
            _ => return Err(Refusal::Unsupported),
        };
        let (result, complement) = self.destination_pair(results)?;
        let test = test(opcode.modifier(0))?;
        if opcode.name == "setp" && sources.len() == 2 && complement == SINK {
            self.compute(result, &sources, test);
            return Ok(());
        }

        // The long forms combine the outcome with a predicate, and may give its complement too.
        let outcome = self.intermediate(&sources[..2], test);
        let other = sources
            .get(2)
            .map(|&other| self.intermediate(&[other], alu(|a, _, _| a)));
        let truth = match opcode.types[0] {
            to if opcode.name == "set" && to.is_float() => {
                narrow(to, Round::NearestTiesToEven, 1.0)
            }
            _ => u64::MAX,
        };
        for (result, flip) in [(result, 0), (complement, 1)] {
            let combine = match other {
                Some(_) => binary(opcode.modifier(1), ty).ok_or(Refusal::Unsupported)?,
                None => alu(|a, _, _| a),
            };
            let sources = [outcome, other.unwrap_or(outcome)];
            self.compute(
                result,
                &sources,
                alu(move |a, b, _| (combine.lane(a ^ flip, b, 0) & 1) * truth),
            );
        }
        Ok(())
    }
}

//! Integer, bit and predicate arithmetic.

use super::{Lowered, Lowering, Opcode, Refusal};
use crate::code::{Alu, CARRY, Source, ZERO, alu};
use crate::syntax::{Class, Operand, Type};

/// Expands `$body` once for each common integer type, with `$int` naming it, so that the loop
/// over the lanes is compiled for that width. Any other type gives `None`.
macro_rules! per_width {
    ($ty:expr, $int:ident => $body:expr) => {
        per_width!($ty, $int => $body; (true, 16, i16) (true, 32, i32) (true, 64, i64) (false, 16, u16) (false, 32, u32) (false, 64, u64))
    };
    ($ty:expr, $int:ident => $body:expr; $(($signed:literal, $bits:literal, $native:ty))*) => {
        match ($ty.is_signed(), $ty.bits) {
            $(#[allow(clippy::unnecessary_cast, reason = "only for one of the types")]
            ($signed, $bits) => {
                type $int = $native;
                Some($body)
            })*
            _ => None,
        }
    };
}
pub(super) use per_width;

pub fn exact(ty: Type, value: u64) -> i128 {
    if ty.is_signed() {
        (ty.extend(value) as i64).into()
    } else {
        ty.extend(value).into()
    }
}

/// The operations of two operands that take no modifier.
pub fn binary(name: &str, ty: Type) -> Option<Box<dyn Alu>> {
    match name {
        "add" => Some(alu(|a, b, _| a.wrapping_add(b))),
        "sub" => Some(alu(|a, b, _| a.wrapping_sub(b))),
        "and" => Some(alu(|a, b, _| a & b)),
        "or" => Some(alu(|a, b, _| a | b)),
        "xor" => Some(alu(|a, b, _| a ^ b)),
        "min" => per_width!(ty, T => alu(|a, b, _| (a as T).min(b as T) as u64)),
        "max" => per_width!(ty, T => alu(|a, b, _| (a as T).max(b as T) as u64)),
        // Division by zero gives an unspecified value and no fault.
        "div" => {
            per_width!(ty, T => alu(|a, b, _| if b as T == 0 { !0 } else { (a as T).wrapping_div(b as T) as u64 }))
        }
        "rem" => {
            per_width!(ty, T => alu(|a, b, _| if b as T == 0 { !0 } else { (a as T).wrapping_rem(b as T) as u64 }))
        }
        "shl" => Some(alu(|a, b, _| a.unbounded_shl(b as u32))),
        "shr" => per_width!(ty, T => alu(|a, b, _| (a as T).unbounded_shr(b as u32) as u64)),
        _ => None,
    }
}

fn unary(opcode: &Opcode, ty: Type) -> Option<Box<dyn Alu>> {
    let spare = 64 - ty.bits;
    Some(match opcode.name {
        "not" => alu(|a, _, _| !a),
        "cnot" => alu(move |a, _, _| (a << spare == 0).into()),
        "neg" => alu(|a, _, _| a.wrapping_neg()),
        "abs" => alu(move |a, _, _| (ty.extend(a) as i64).unsigned_abs()),
        "popc" => alu(move |a, _, _| (a << spare).count_ones().into()),
        "clz" => alu(move |a, _, _| (a << spare).leading_zeros().min(ty.bits).into()),
        "brev" => alu(move |a, _, _| (a << spare).reverse_bits()),
        "bfind" => {
            let as_shift = opcode.has("shiftamt");
            alu(move |a, _, _| {
                let value = exact(ty, a);
                match (if value < 0 { !value } else { value }).checked_ilog2() {
                    Some(bit) if as_shift => (ty.bits - 1 - bit).into(),
                    Some(bit) => bit.into(),
                    None => !0,
                }
            })
        }
        _ => return None,
    })
}

/// The product that `mul`, `mad` and their 24-bit forms ask for, plus the third operand.
fn multiply_add(opcode: &Opcode, ty: Type) -> Option<Box<dyn Alu>> {
    let narrow = opcode.name.ends_with("24");
    let factor = if narrow { Type { bits: 24, ..ty } } else { ty };
    let shift = match (opcode.has("hi"), narrow) {
        (true, true) => 16,
        (true, false) => ty.bits,
        (false, true) => 0,
        _ if opcode.has("lo") => return Some(alu(|a, b, c| a.wrapping_mul(b).wrapping_add(c))),
        _ => {
            return per_width!(ty, T => alu(|a, b, c| (a as T as u64).wrapping_mul(b as T as u64).wrapping_add(c)));
        }
    };
    Some(alu(move |a, b, c| {
        ((exact(factor, a).wrapping_mul(exact(factor, b)) >> shift) as u64).wrapping_add(c)
    }))
}

fn extract_field(ty: Type, value: u64, position: u64, length: u64) -> u64 {
    let (position, length) = (position as u8 as u32, length as u8 as u32);
    match length {
        0 => 0,
        _ => Type {
            bits: length.min(64),
            ..ty
        }
        .extend((exact(ty, value) >> position.min(64)) as u64),
    }
}

fn permute(low: u64, high: u64, selectors: u64) -> u64 {
    let bytes = (high << 32 | low as u32 as u64).to_le_bytes();
    let byte = |index: usize| {
        let selector = selectors >> (4 * index);
        let byte = bytes[selector as usize & 7];
        if selector & 8 == 0 {
            byte
        } else {
            (byte as i8 >> 7) as u8
        }
    };
    u32::from_le_bytes(std::array::from_fn(byte)).into()
}

fn ternary(opcode: &Opcode, ty: Type) -> Option<Box<dyn Alu>> {
    Some(match opcode.name {
        "sad" => alu(move |a, b, c| (exact(ty, a).abs_diff(exact(ty, b)) as u64).wrapping_add(c)),
        "bfe" => alu(move |a, b, c| extract_field(ty, a, b, c)),
        "prmt" => alu(permute),
        "shf" => {
            let (left, clamp) = (opcode.has("l"), opcode.has("clamp"));
            alu(move |low, high, count| {
                let count = if clamp {
                    (count as u32).min(32)
                } else {
                    count as u32 % 32
                };
                let both = high << 32 | low as u32 as u64;
                if left {
                    both << count >> 32
                } else {
                    both >> count
                }
            })
        }
        _ => return None,
    })
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn integer(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let ty = opcode.ty()?;
        if opcode.has("cc") || matches!(opcode.name, "addc" | "subc" | "madc") {
            return self.with_carry(opcode, operands);
        }
        let saturate = |value: i128| value.clamp(i32::MIN.into(), i32::MAX.into()) as u64;
        let (arity, function) = match (opcode.name, opcode.has("sat")) {
            ("add", true) => (
                2,
                Some(alu(move |a, b, _| saturate(exact(ty, a) + exact(ty, b)))),
            ),
            ("sub", true) => (
                2,
                Some(alu(move |a, b, _| saturate(exact(ty, a) - exact(ty, b)))),
            ),
            (_, true) => (0, None),
            ("bfi" | "lop3", _) => return self.four_operands(opcode, operands),
            ("mul" | "mul24", _) => (2, multiply_add(opcode, ty)),
            ("mad" | "mad24", _) => (3, multiply_add(opcode, ty)),
            _ if operands.len() == 2 => (1, unary(opcode, ty)),
            (name, _) if operands.len() == 3 => (2, binary(name, ty)),
            _ => (3, ternary(opcode, ty)),
        };
        self.plain(operands, ty, arity, function.ok_or(Refusal::Unsupported)?)
    }

    fn four_operands(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let (result, sources) = self.split(operands, opcode.ty()?, 4)?;
        match (opcode.name, &operands[4]) {
            ("bfi", _) => {
                let field = self.intermediate(
                    &sources[2..],
                    alu(|position, length, _| position & 0xff | length << 8),
                );
                let insert = |value: u64, into: u64, field: u64| {
                    let (position, length) = (field as u8 as u32, (field >> 8) as u8 as u32);
                    let mask = (!u64::MAX.unbounded_shl(length)).unbounded_shl(position);
                    into & !mask | value.unbounded_shl(position) & mask
                };
                self.compute(result, &[sources[0], sources[1], field], alu(insert));
            }
            (_, Operand::Number(table)) => {
                let table = table.bits(Type::B32);
                let look_up = move |a: u64, b: u64, c: u64| {
                    let pick = |value: u64, wanted: u32| if wanted != 0 { value } else { !value };
                    let rows = (0..8).filter(|row| table >> row & 1 != 0);
                    rows.fold(0, |all, row| {
                        all | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1)
                    })
                };
                self.compute(result, &sources[..3], alu(look_up));
            }
            _ => return Err(Refusal::Unsupported),
        }
        Ok(())
    }

    /// The extended-precision forms, which read or write the carry flag.
    fn with_carry(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let ty = opcode.ty()?;
        let multiplies = opcode.name.starts_with("mad");
        let (result, mut sources) = self.split(operands, ty, 2 + usize::from(multiplies))?;
        if multiplies {
            let product = multiply_add(opcode, ty).ok_or(Refusal::Unsupported)?;
            sources = vec![self.intermediate(&sources[..2], product), sources[2]];
        }
        sources.push(if opcode.name.ends_with('c') {
            Source::Register(CARRY)
        } else {
            ZERO
        });
        let unsigned = Type {
            class: Class::Unsigned,
            ..ty
        };
        let sign = if opcode.name.starts_with("sub") {
            -1
        } else {
            1
        };
        let total = move |a, b, carry: u64| {
            exact(unsigned, a) + sign * (exact(unsigned, b) + i128::from(carry & 1))
        };
        // The result may overwrite an operand that the flag depends on.
        let value = self.intermediate(&sources, alu(move |a, b, carry| total(a, b, carry) as u64));
        if opcode.has("cc") {
            self.compute(
                CARRY,
                &sources,
                alu(move |a, b, carry| (total(a, b, carry) >> ty.bits != 0).into()),
            );
        }
        self.compute(result, &[value], alu(|a, _, _| a));
        Ok(())
    }
}

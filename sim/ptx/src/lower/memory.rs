//! Moves, loads, stores, atomics and address spaces.

use super::{Binding, Lowered, Lowering, Opcode, Refusal, float};
use crate::code::{
    Alu, LOCAL_BASE, Op, Place, Register, SHARED_BASE, SINK, STACK_BASE, Source, Special, Update,
    ZERO, alu,
};
use crate::syntax::{Operand, Space, Type, Variable};
use std::ops::Range;

/// Where a state space's addresses appear among generic ones. A parameter whose address is taken
/// has been moved to the stack.
fn aperture(space: Space) -> u64 {
    match space {
        Space::Shared => SHARED_BASE,
        Space::Local | Space::Param => LOCAL_BASE,
        _ => 0,
    }
}

fn elements<'o, 'a>(operand: &'o Operand<'a>) -> Lowered<&'o [Operand<'a>]> {
    match operand {
        Operand::List(elements) if matches!(elements.len(), 1 | 2 | 4 | 8) => Ok(elements),
        Operand::List(_) => Err(Refusal::Unsupported),
        single => Ok(std::slice::from_ref(single)),
    }
}

/// The places of a vector's elements. The first checks the alignment of the whole.
fn element_places(first: Place, count: usize) -> impl Iterator<Item = Place> {
    (0..count as u8).map(move |index| Place {
        offset: first.offset.wrapping_add(u64::from(index * first.size)),
        alignment: if index == 0 {
            first.size * count as u8
        } else {
            first.size
        },
        ..first
    })
}

/// Replaces the field of type `ty` that starts `shift` bits into the first operand.
fn insert(ty: Type, shift: u32) -> Box<dyn Alu> {
    let field = u64::MAX >> (64 - ty.bits) << shift;
    alu(move |row, value, _| row & !field | value << shift & field)
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn mov(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let ty = opcode.ty()?;
        let part_type = |parts: &[Operand]| match parts.len() {
            count @ (2 | 4) if ty.bits >= 16 => Ok(Type {
                bits: ty.bits / count as u32,
                ..ty
            }),
            _ => Err(Refusal::Unsupported),
        };
        match operands {
            [Operand::List(parts), whole] => {
                let (part, whole) = (part_type(parts)?, self.source(whole, ty)?);
                for (operand, index) in parts.iter().zip(0..) {
                    let (result, shift) = (self.destination(operand)?, index * part.bits);
                    self.compute(result, &[whole], alu(move |a, _, _| a >> shift));
                }
            }
            [whole, Operand::List(parts)] => {
                let (part, result) = (part_type(parts)?, self.destination(whole)?);
                let sources = self.sources(parts, part)?;
                let mut packed = sources[0];
                for (&source, index) in sources[1..].iter().zip(1..) {
                    self.compute(result, &[packed, source], insert(part, index * part.bits));
                    packed = Source::Register(result);
                }
            }
            _ => self.plain(operands, ty, 1, alu(|a, _, _| a))?,
        }
        Ok(())
    }

    fn place(&mut self, opcode: &Opcode, address: &Operand<'a>) -> Lowered<Place> {
        let &Operand::Address(name, offset) = address else {
            return Err(Refusal::Unsupported);
        };
        let (base, start) = name.map_or(Ok((ZERO, 0)), |name| self.value(name))?;
        // A generic access that names a variable uses the variable's generic address.
        let space = match name.map(|name| (name, self.binding(name))) {
            Some((_, Some(Binding::Local(_)))) => Space::Local,
            Some((name, None)) if matches!(self.symbol(name), Ok(super::Symbol::Shared { .. })) => {
                Space::Shared
            }
            _ => opcode.space,
        };
        let size = opcode.ty()?.bytes() as u8;
        Ok(Place {
            base,
            offset: start.wrapping_add(offset),
            aperture: aperture(space),
            size,
            alignment: size,
        })
    }

    /// If `address` names a parameter that is held in rows: the row and shift of each element.
    fn parameter_fields(
        &mut self,
        address: &Operand<'a>,
        ty: Type,
        count: usize,
    ) -> Lowered<Option<Vec<(Register, u32)>>> {
        let &Operand::Address(Some(name), offset) = address else {
            return Ok(None);
        };
        let Some(Binding::Parameter(rows)) = self.binding(name) else {
            return Ok(None);
        };
        let field = |index| {
            let offset = offset.saturating_add(index * ty.bytes());
            match offset / 8 < rows.len() as u64 && offset % 8 + ty.bytes() <= 8 {
                true => Ok((rows.start + (offset / 8) as u32, (offset % 8 * 8) as u32)),
                false => Err(Refusal::Unsupported),
            }
        };
        (0..count as u64)
            .map(field)
            .collect::<Lowered<_>>()
            .map(Some)
    }

    pub(super) fn move_to_stack(&mut self, parameter: &Variable<'a>, rows: Range<Register>) {
        let start = self.stack_slot(8 * rows.len() as u64, parameter.alignment.max(8));
        for (row, offset) in rows.zip((start..).step_by(8)) {
            let place = Place {
                base: Source::Register(STACK_BASE),
                offset,
                aperture: LOCAL_BASE,
                size: 8,
                alignment: 8,
            };
            self.emit(Op::Store {
                value: Source::Register(row),
                place,
                signals: false,
            });
        }
        self.scope()
            .names
            .insert(parameter.name, Binding::Local(start));
    }

    pub(super) fn load(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let [results, address] = operands else {
            return Err(Refusal::Unsupported);
        };
        let results = elements(results)?
            .iter()
            .map(|result| self.destination(result))
            .collect::<Lowered<Vec<_>>>()?;
        let ty = opcode.ty()?;
        if let Some(fields) = self.parameter_fields(address, ty, results.len())? {
            for (result, (row, shift)) in results.into_iter().zip(fields) {
                self.compute(
                    result,
                    &[Source::Register(row)],
                    alu(move |a, _, _| ty.extend(a >> shift)),
                );
            }
            return Ok(());
        }
        let mut first = self.place(opcode, address)?;
        if results[..results.len() - 1]
            .iter()
            .any(|&result| first.base == Source::Register(result))
        {
            first.base = self.intermediate(&[first.base], alu(|a, _, _| a));
        }
        let polls = ["volatile", "relaxed", "acquire", "cv"]
            .iter()
            .any(|modifier| opcode.has(modifier));
        for (&result, place) in results.iter().zip(element_places(first, results.len())) {
            self.emit(Op::Load {
                result,
                place,
                signed: ty.is_signed(),
                polls,
            });
        }
        Ok(())
    }

    pub(super) fn store(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let [address, values] = operands else {
            return Err(Refusal::Unsupported);
        };
        let ty = opcode.ty()?;
        let values = self.sources(elements(values)?, ty)?;
        if let Some(fields) = self.parameter_fields(address, ty, values.len())? {
            for (value, (row, shift)) in values.into_iter().zip(fields) {
                self.compute(row, &[Source::Register(row), value], insert(ty, shift));
            }
            return Ok(());
        }
        let signals = ["volatile", "relaxed", "release"]
            .iter()
            .any(|modifier| opcode.has(modifier));
        for (&value, place) in values
            .iter()
            .zip(element_places(self.place(opcode, address)?, values.len()))
        {
            self.emit(Op::Store {
                value,
                place,
                signals,
            });
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let (result, address, values) = match (opcode.name, operands) {
            ("atom", [result, address, values @ ..]) => {
                (self.destination(result)?, address, values)
            }
            ("red", [address, values @ ..]) => (SINK, address, values),
            _ => return Err(Refusal::Unsupported),
        };
        let ty = opcode.ty()?;
        let operands = match self.sources(values, ty)?[..] {
            [value] => [value, ZERO],
            [expected, value] => [expected, value],
            _ => return Err(Refusal::Unsupported),
        };
        let name = [
            "add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas",
        ]
        .into_iter()
        .find(|name| opcode.has(name));
        let update = match name.ok_or(Refusal::Unsupported)? {
            "add" if ty.is_float() => float::atomic_add(ty, opcode.space)?,
            _ if ty.is_float() || ty.bits < 16 => return Err(Refusal::Unsupported),
            "exch" => alu(|_, value, _| value),
            "cas" => alu(move |old, expected, value| {
                if ty.extend(old) == ty.extend(expected) {
                    value
                } else {
                    old
                }
            }),
            "inc" => alu(move |old, limit, _| if old >= ty.extend(limit) { 0 } else { old + 1 }),
            "dec" => alu(move |old, limit, _| {
                if old == 0 || old > ty.extend(limit) {
                    limit
                } else {
                    old - 1
                }
            }),
            name => super::integer::binary(name, ty).ok_or(Refusal::Unsupported)?,
        };
        let place = self.place(opcode, address)?;
        self.emit(Op::Atomic {
            result,
            place,
            operands,
            update,
            kind: match name {
                Some("cas") => Update::Swap,
                Some("and" | "or" | "xor") => Update::Bitwise,
                _ => Update::Other,
            },
        });
        Ok(())
    }

    pub(super) fn address_space(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let base = aperture(opcode.space);
        let in_aperture = |address: u64, base: u64| address >> 32 == base >> 32;
        let function = match (opcode.name, opcode.space) {
            ("isspacep", Space::Global) => alu(move |a, _, _| {
                u64::from(!in_aperture(a, SHARED_BASE) && !in_aperture(a, LOCAL_BASE))
            }),
            ("isspacep", Space::Shared | Space::Local) => {
                alu(move |a, _, _| in_aperture(a, base).into())
            }
            ("isspacep", _) => return Err(Refusal::Unsupported),
            _ if base == 0 => alu(|a, _, _| a),
            _ if opcode.has("to") => alu(|a, _, _| a as u32 as u64),
            _ => alu(move |a, _, _| base + a as u32 as u64),
        };
        self.plain(operands, Type::B64, 1, function)
    }

    pub(super) fn stack(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let op = match (opcode.name, operands) {
            ("alloca", [result, size, rest @ ..]) => {
                self.uses.alloca = true;
                let alignment = match rest {
                    [Operand::Number(number)] => number.bits(Type::B32).clamp(8, 1 << 23),
                    _ => 8,
                };
                Op::Alloca {
                    result: self.destination(result)?,
                    size: self.source(size, Type::B64)?,
                    alignment,
                }
            }
            ("stacksave", [result]) => Op::Read {
                result: self.destination(result)?,
                special: Special::StackPointer,
            },
            ("stackrestore", [pointer]) => Op::RestoreStack {
                pointer: self.source(pointer, Type::B64)?,
            },
            _ => return Err(Refusal::Unsupported),
        };
        self.emit(op);
        Ok(())
    }
}

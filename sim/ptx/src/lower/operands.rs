//! Resolves the names in operands, and hands out rows.

use super::{Lowered, Lowering, Refusal, Symbol, undefined};
use crate::code::{LANES, Op, Register, SINK, STACK_BASE, Source, Special, alu};
use crate::syntax::{Operand, Type};
use std::collections::HashMap;
use std::ops::Range;

#[derive(Clone)]
pub enum Binding {
    Register(Register),
    Parameter(Range<Register>),
    /// An offset from `STACK_BASE`.
    Local(u64),
}

/// The declarations of one `{ }` block.
#[derive(Default)]
pub struct Scope<'a> {
    pub number: u32,
    pub names: HashMap<&'a str, Binding>,
    /// Prefixes of numbered registers. Each register gets its row when it is first used.
    pub families: Vec<&'a str>,
    rows: Vec<Register>,
}

impl Scope<'_> {
    pub fn numbered(number: u32) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the parser balances blocks")
    }

    pub(super) fn close_scope(&mut self) {
        self.spare_rows
            .extend(self.scopes.pop().into_iter().flat_map(|scope| scope.rows));
    }

    fn new_rows(&mut self, count: u32) -> Range<Register> {
        self.function.rows += count;
        self.function.rows - count..self.function.rows
    }

    fn short_lived_row(&mut self) -> Register {
        self.spare_rows
            .pop()
            .unwrap_or_else(|| self.new_rows(1).start)
    }

    /// Each call has a block for its arguments, so reusing those rows keeps frames small.
    pub(super) fn scoped_rows(&mut self, count: u32) -> Range<Register> {
        if count > 1 || self.scopes.len() == 1 {
            return self.new_rows(count.max(1));
        }
        let row = self.short_lived_row();
        self.scope().rows.push(row);
        row..row + 1
    }

    pub(super) fn temporary(&mut self) -> Register {
        let row = self.short_lived_row();
        self.temporaries.push(row);
        row
    }

    pub(super) fn stack_slot(&mut self, size: u64, alignment: u64) -> u64 {
        let offset = self.function.local_size.next_multiple_of(alignment);
        self.function.local_size = offset + size;
        self.function.local_alignment = self.function.local_alignment.max(alignment);
        offset
    }

    pub(super) fn constant(&mut self, value: u64) -> Source {
        Source::Constant(*self.constants.entry(value).or_insert_with(|| {
            self.code.constants.push([value; LANES]);
            self.code.constants.len() as u32 - 1
        }))
    }

    pub(super) fn binding(&mut self, name: &'a str) -> Option<Binding> {
        let family = name.trim_end_matches(|c: char| c.is_ascii_digit());
        for depth in (0..self.scopes.len()).rev() {
            if let Some(binding) = self.scopes[depth].names.get(name) {
                return Some(binding.clone());
            }
            if self.scopes[depth].families.contains(&family) {
                let binding = Binding::Register(self.new_rows(1).start);
                self.scopes[depth].names.insert(name, binding.clone());
                return Some(binding);
            }
        }
        None
    }

    pub(super) fn symbol(&self, name: &'a str) -> Lowered<Symbol> {
        let symbol = self
            .symbols
            .get(&(Some(self.index), name))
            .or_else(|| self.symbols.get(&(None, name)));
        symbol
            .copied()
            .ok_or_else(|| Refusal::Invalid(undefined(name)))
    }

    pub(super) fn register(&mut self, name: &'a str) -> Lowered<Register> {
        match self.binding(name) {
            Some(Binding::Register(register)) => Ok(register),
            None if name == "_" => Ok(SINK),
            _ => Err(Refusal::Unsupported),
        }
    }

    pub(super) fn destination(&mut self, operand: &Operand<'a>) -> Lowered<Register> {
        match operand {
            Operand::Name(name, 0) => self.register(name),
            _ => Err(Refusal::Unsupported),
        }
    }

    /// A destination `a` or `a|b`.
    pub(super) fn destination_pair(
        &mut self,
        operand: &Operand<'a>,
    ) -> Lowered<(Register, Register)> {
        match operand {
            Operand::List(pair) if pair.len() == 2 => {
                Ok((self.destination(&pair[0])?, self.destination(&pair[1])?))
            }
            single => Ok((self.destination(single)?, SINK)),
        }
    }

    pub(super) fn source(&mut self, operand: &Operand<'a>, ty: Type) -> Lowered<Source> {
        match *operand {
            Operand::Number(number) => Ok(self.constant(number.bits(ty))),
            Operand::Not(name) => {
                let predicate = Source::Register(self.register(name)?);
                Ok(self.intermediate(&[predicate], alu(|a, _, _| !a)))
            }
            Operand::Name(name, offset) => {
                let (base, start) = self.value(name)?;
                Ok(match start.wrapping_add(offset) {
                    0 => base,
                    offset => {
                        self.intermediate(&[base], alu(move |a, _, _| a.wrapping_add(offset)))
                    }
                })
            }
            _ => Err(Refusal::Unsupported),
        }
    }

    /// What a name stands for, as a source plus an offset. A variable gives its address in its
    /// own state space.
    pub(super) fn value(&mut self, name: &'a str) -> Lowered<(Source, u64)> {
        let constant = match self.binding(name) {
            Some(Binding::Register(register)) => return Ok((Source::Register(register), 0)),
            Some(Binding::Local(offset)) => return Ok((Source::Register(STACK_BASE), offset)),
            Some(Binding::Parameter(_)) => return Err(Refusal::Unsupported),
            None if name == "WARP_SZ" => LANES as u64,
            None if name.starts_with('%') => return Ok((self.special(name)?, 0)),
            None => match self.symbol(name)? {
                Symbol::Shared { offset, index } => {
                    self.uses.shared.extend(index);
                    offset
                }
                symbol => {
                    self.uses.addresses.extend(symbol.function());
                    symbol.generic_address()
                }
            },
        };
        Ok((self.constant(constant), 0))
    }

    fn special(&mut self, name: &str) -> Lowered<Source> {
        let (name, axis) = name.split_once('.').unwrap_or((name, "x"));
        let axis = ["x", "y", "z"]
            .iter()
            .position(|&known| known == axis)
            .ok_or(Refusal::Unsupported)?;
        let (special, derive) = match name {
            "%tid" => (Special::Thread(axis), None),
            "%ntid" => (Special::TeamSize(axis), None),
            "%ctaid" => (Special::Team(axis), None),
            "%nctaid" => (Special::GridSize(axis), None),
            "%laneid" => (Special::Lane, None),
            "%warpid" => (Special::Warp, None),
            "%nwarpid" => return Ok(self.constant(64)),
            "%smid" => (Special::Multiprocessor, None),
            "%nsmid" => (Special::Multiprocessors, None),
            "%dynamic_smem_size" => (Special::DynamicSharedSize, None),
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => {
                (Special::Nanoseconds, None)
            }
            "%globaltimer_hi" => (Special::Nanoseconds, Some(alu(|time, _, _| time >> 32))),
            "%lanemask_eq" => (Special::Lane, Some(alu(|lane, _, _| 1 << (lane % 32)))),
            "%lanemask_lt" => (
                Special::Lane,
                Some(alu(|lane, _, _| (1 << (lane % 32)) - 1)),
            ),
            "%lanemask_le" => (
                Special::Lane,
                Some(alu(|lane, _, _| (2 << (lane % 32)) - 1)),
            ),
            "%lanemask_ge" => (Special::Lane, Some(alu(|lane, _, _| !0 << (lane % 32)))),
            "%lanemask_gt" => (Special::Lane, Some(alu(|lane, _, _| !1 << (lane % 32)))),
            _ => return Err(Refusal::Unsupported),
        };
        let result = self.temporary();
        self.emit(Op::Read { result, special });
        if let Some(derive) = derive {
            self.compute(result, &[Source::Register(result)], derive);
        }
        Ok(Source::Register(result))
    }

    /// A destination and exactly `arity` sources.
    pub(super) fn split(
        &mut self,
        operands: &[Operand<'a>],
        ty: Type,
        arity: usize,
    ) -> Lowered<(Register, Vec<Source>)> {
        match operands {
            [result, sources @ ..] if sources.len() == arity => {
                Ok((self.destination(result)?, self.sources(sources, ty)?))
            }
            _ => Err(Refusal::Unsupported),
        }
    }

    pub(super) fn sources(&mut self, operands: &[Operand<'a>], ty: Type) -> Lowered<Vec<Source>> {
        operands
            .iter()
            .map(|operand| self.source(operand, ty))
            .collect()
    }
}

//! Branches, calls, barriers and the operations across a warp.

use super::{Binding, Jump, Lowered, Lowering, Opcode, Refusal};
use crate::code::{Call, Collective, Exchange, Op, Register, SINK, Special, ZERO, alu};
use crate::syntax::{Operand, Type};
use std::ops::Range;

impl<'a> Lowering<'a, '_> {
    pub(super) fn control(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let op = match (opcode.name, operands) {
            ("bra", &[Operand::Name(label, 0)]) => {
                self.jump_to(vec![label]);
                Op::Branch { target: 0 }
            }
            ("brx", [index, Operand::Name(table, 0)]) => {
                let index = self.source(index, Type::B32)?;
                self.jump_to(self.tables.get(table).ok_or(Refusal::Unsupported)?.clone());
                Op::BranchTable {
                    index,
                    targets: Vec::new(),
                }
            }
            ("ret", []) if !self.function.is_kernel => Op::Return,
            ("ret" | "exit", []) => Op::Exit,
            ("trap" | "brkpt", []) => Op::Trap,
            ("nanosleep", _) => Op::Sleep,
            // Simulated memory is sequentially consistent, and has no cache.
            ("membar" | "fence" | "prefetch" | "prefetchu", _) => Op::Nothing,
            _ => return Err(Refusal::Unsupported),
        };
        self.emit(op);
        Ok(())
    }

    /// Notes the labels of the branch that is emitted next.
    fn jump_to(&mut self, labels: Vec<&'a str>) {
        let blocks = self.scopes.iter().map(|scope| scope.number).collect();
        self.jumps.push(Jump {
            pc: self.code.instructions.len(),
            labels,
            blocks,
        });
    }

    pub(super) fn call(&mut self, operands: &[Operand<'a>]) -> Lowered {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        let (name, arguments) = match rest {
            [Operand::Name(name, 0), Operand::List(arguments), ..] => (*name, &arguments[..]),
            [Operand::Name(name, 0), ..] => (*name, &[][..]),
            _ => return Err(Refusal::Unsupported),
        };
        let target = if self.binding(name).is_some() {
            self.uses.calls_indirectly = true;
            self.value(name)?.0
        } else {
            let symbol = self.symbol(name)?;
            self.uses.calls.extend(symbol.function());
            self.constant(symbol.generic_address())
        };
        let mut rows = |operands: &[Operand<'a>]| {
            operands
                .iter()
                .map(|operand| self.passed_rows(operand))
                .collect::<Lowered<Vec<_>>>()
        };
        let call = Call {
            target,
            arguments: rows(arguments)?,
            results: rows(results)?,
            frame_rows: 0,
        };
        self.emit(Op::Call(Box::new(call)));
        Ok(())
    }

    fn passed_rows(&mut self, operand: &Operand<'a>) -> Lowered<Range<Register>> {
        let binding = match operand {
            Operand::Name(name, 0) => self.binding(name),
            _ => None,
        };
        let row = match binding {
            Some(Binding::Parameter(rows)) => return Ok(rows),
            Some(Binding::Register(row)) => row,
            _ => {
                let (value, row) = (self.source(operand, Type::B64)?, self.temporary());
                self.compute(row, &[value], alu(|a, _, _| a));
                row
            }
        };
        Ok(row..row + 1)
    }

    pub(super) fn barrier(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let op = match (opcode.has("warp"), &self.sources(operands, Type::B32)?[..]) {
            _ if !opcode.has("sync") => return Err(Refusal::Unsupported),
            (true, &[members]) => Op::Exchange(Box::new(Exchange {
                kind: Collective::Sync,
                result: SINK,
                in_range: SINK,
                operands: [ZERO; 3],
                members,
            })),
            (false, &[id]) => Op::Barrier { id, count: ZERO },
            (false, &[id, count]) => Op::Barrier { id, count },
            _ => return Err(Refusal::Unsupported),
        };
        self.emit(op);
        Ok(())
    }

    pub(super) fn collective(&mut self, opcode: &Opcode, operands: &[Operand<'a>]) -> Lowered {
        let (results, sources) = operands.split_first().ok_or(Refusal::Unsupported)?;
        let (result, in_range) = self.destination_pair(results)?;
        let kind = match opcode.name {
            "activemask" => {
                self.emit(Op::Read {
                    result,
                    special: Special::ActiveMask,
                });
                return Ok(());
            }
            _ if !opcode.has("sync") => None,
            "shfl" => opcode.pick(&[
                ("up", Collective::ShuffleUp),
                ("down", Collective::ShuffleDown),
                ("bfly", Collective::ShuffleButterfly),
                ("idx", Collective::ShuffleIndex),
            ]),
            "vote" => opcode.pick(&[
                ("all", Collective::All),
                ("any", Collective::Any),
                ("uni", Collective::Uniform),
                ("ballot", Collective::Ballot),
            ]),
            _ => opcode.pick(&[("any", Collective::MatchAny)]),
        };
        let kind = kind.ok_or(Refusal::Unsupported)?;
        // The type of a ballot is that of its result.
        let ty = if opcode.name == "vote" {
            Type::PREDICATE
        } else {
            opcode.ty()?
        };
        let (operands, members) = match self.sources(sources, ty)?[..] {
            [value, lane, bounds, members] => ([value, lane, bounds], members),
            [value, members] => (
                [
                    self.intermediate(&[value], alu(move |a, _, _| ty.extend(a))),
                    ZERO,
                    ZERO,
                ],
                members,
            ),
            _ => return Err(Refusal::Unsupported),
        };
        self.emit(Op::Exchange(Box::new(Exchange {
            kind,
            result,
            in_range,
            operands,
            members,
        })));
        Ok(())
    }
}

//! Turns parsed functions into `code`.
//!
//! This file walks a function. `operands` resolves names, and the other files each decode one
//! family of instructions.

mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod memory;
mod opcode;
mod operands;
mod order;
mod rounding;

use crate::code::{
    self, Alu, Builtin, Code, FIRST_FREE, Function, LANES, Op, Register, SHARED_BASE, Source, ZERO,
};
use crate::module::SourceLines;
use crate::positions;
use crate::syntax::{self, Operand, Space, Statement, Type, Variable};
use opcode::Opcode;
use operands::{Binding, Scope};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

#[derive(Clone, Copy)]
pub enum Symbol {
    Global(u64),
    /// Dynamic shared memory has no index in `Code::shared`.
    Shared {
        offset: u64,
        index: Option<usize>,
    },
    Function(usize),
}

impl Symbol {
    pub fn generic_address(self) -> u64 {
        match self {
            Self::Global(address) => address,
            Self::Shared { offset, .. } => SHARED_BASE + offset,
            Self::Function(index) => Code::function_address(index),
        }
    }

    pub fn function(self) -> Option<usize> {
        match self {
            Self::Function(index) => Some(index),
            _ => None,
        }
    }
}

/// Keyed by the function that declares the name, if one does, and the name.
pub type Symbols<'a> = HashMap<(Option<usize>, &'a str), Symbol>;

/// What one function refers to.
#[derive(Default)]
pub struct Uses {
    pub calls: BTreeSet<usize>,
    /// The functions whose address it takes.
    pub addresses: BTreeSet<usize>,
    pub shared: BTreeSet<usize>,
    pub calls_indirectly: bool,
    pub alloca: bool,
}

pub fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "vprintf" => Builtin::Vprintf,
        "malloc" => Builtin::Malloc,
        "free" => Builtin::Free,
        "__assertfail" => Builtin::AssertFail,
        _ => return None,
    })
}

pub fn undefined(name: &str) -> String {
    format!(
        "{name} is used but not defined; link the library or file that has it into the device code"
    )
}

enum Refusal {
    /// The simulator does not know this form of the instruction.
    Unsupported,
    /// A real driver would refuse the module too.
    Invalid(String),
}

type Lowered<T = ()> = Result<T, Refusal>;

const LARGEST_PARAMETER: u64 = 1 << 20;

pub fn functions(
    functions: &[&syntax::Function],
    symbols: &Symbols,
    lines: &SourceLines,
    code: &mut Code,
) -> Result<Vec<Uses>, String> {
    let mut constants = HashMap::from([(0, 0)]);
    code.constants.push([0; LANES]);
    let lower = |(index, function): (usize, &&syntax::Function)| {
        let lowering = Lowering {
            index,
            symbols,
            constants: &mut constants,
            function: Function {
                name: function.name.to_owned(),
                builtin: builtin(function.name).filter(|_| function.body.is_none()),
                is_kernel: function.is_kernel,
                instructions: code.instructions.len() as u32..0,
                rows: FIRST_FREE,
                local_alignment: 16,
                ..Function::default()
            },
            code,
            uses: Uses::default(),
            scopes: vec![Scope::default()],
            blocks_opened: 0,
            spare_rows: Vec::new(),
            temporaries: Vec::new(),
            labels: HashMap::new(),
            tables: HashMap::new(),
            jumps: Vec::new(),
            guard: None,
            source: None,
        };
        lowering
            .function(function, lines)
            .map_err(|message| format!("in {}: {message}", function.name))
    };
    functions.iter().enumerate().map(lower).collect()
}

/// A branch whose labels are resolved when the function ends.
struct Jump<'a> {
    pc: usize,
    labels: Vec<&'a str>,
    /// The blocks around it, outermost first.
    blocks: Vec<u32>,
}

struct Lowering<'a, 'm> {
    index: usize,
    symbols: &'m Symbols<'a>,
    constants: &'m mut HashMap<u64, u32>,
    code: &'m mut Code,
    function: Function,
    uses: Uses,
    scopes: Vec<Scope<'a>>,
    blocks_opened: u32,
    /// Rows whose block or instruction has ended.
    spare_rows: Vec<Register>,
    temporaries: Vec<Register>,
    /// Keyed by block and name.
    labels: HashMap<(u32, &'a str), u32>,
    tables: HashMap<&'a str, Vec<&'a str>>,
    jumps: Vec<Jump<'a>>,
    guard: Option<(Register, bool)>,
    source: Option<(u32, u32)>,
}

impl<'a> Lowering<'a, '_> {
    fn function(
        mut self,
        function: &syntax::Function<'a>,
        lines: &SourceLines,
    ) -> Result<Uses, String> {
        let body = function.body.as_deref().unwrap_or_default();
        self.signature(function, body)?;
        self.function.has_lines = body.iter().any(positions::shows_lines);
        let mut starts = positions::LineStarts::default();
        for statement in body {
            let pc = self.code.instructions.len() as u32;
            self.code
                .line_starts
                .extend(starts.is_at(statement).then_some(pc));
            self.code
                .choices
                .extend(positions::is_choice(statement).then_some(pc));
            match statement {
                Statement::Open => {
                    self.blocks_opened += 1;
                    self.scopes.push(Scope::numbered(self.blocks_opened));
                }
                Statement::Close => self.close_scope(),
                Statement::Declare(variable) => _ = self.declare(variable)?,
                Statement::Label(name) => {
                    let key = (self.scope().number, *name);
                    self.labels.insert(key, self.code.instructions.len() as u32);
                }
                Statement::BranchTargets(name, labels) => {
                    drop(self.tables.insert(name, labels.clone()))
                }
                // Line 0 marks code that several lines share. The last real line is a better guess.
                Statement::Location { line: 0, .. } => {}
                &Statement::Location { file, line } => self.source = Some((file, line)),
                Statement::Instruction(instruction) => {
                    self.source = lines.lines.get(&instruction.line).copied().or(self.source);
                    self.instruction(instruction)?;
                }
            }
        }
        self.guard = None;
        self.emit(if function.is_kernel {
            Op::Exit
        } else {
            Op::Return
        });
        self.finish()
    }

    fn signature(
        &mut self,
        function: &syntax::Function<'a>,
        body: &[Statement<'a>],
    ) -> Result<(), String> {
        let mut addressed = HashSet::new();
        for statement in body {
            if let Statement::Instruction(instruction) = statement
                && let [_, Operand::Name(name, _)] = instruction.operands[..]
                && !name.starts_with('%')
            {
                addressed.insert(name);
            }
        }
        for result in &function.results {
            let rows = self.declare(result)?;
            self.function.results.push(rows);
        }
        for parameter in &function.parameters {
            let rows = self.declare(parameter)?;
            self.function.parameters.push(rows.clone());
            if parameter.space == Space::Param && addressed.contains(parameter.name) {
                self.move_to_stack(parameter, rows);
            }
        }
        Ok(())
    }

    /// Gives the rows of a parameter or of a single register.
    fn declare(&mut self, variable: &Variable<'a>) -> Result<Range<Register>, String> {
        let mut rows = 0..0;
        let binding = match variable.space {
            Space::Reg if variable.family => {
                self.scope().families.push(variable.name);
                return Ok(rows);
            }
            Space::Reg | Space::Param if variable.size <= LARGEST_PARAMETER => {
                rows = self.scoped_rows(variable.size.div_ceil(8) as u32);
                match variable.space {
                    Space::Reg => Binding::Register(rows.start),
                    _ => Binding::Parameter(rows.clone()),
                }
            }
            Space::Local => Binding::Local(self.stack_slot(variable.size, variable.alignment)),
            Space::Shared => return Ok(rows),
            _ => return Err(format!("{} cannot be declared here", variable.name)),
        };
        self.scope().names.insert(variable.name, binding);
        Ok(rows)
    }

    fn instruction(&mut self, instruction: &syntax::Instruction<'a>) -> Result<(), String> {
        let first = self.code.instructions.len();
        match self.decode(instruction) {
            Ok(()) => {}
            Err(Refusal::Invalid(message)) => return Err(message),
            Err(Refusal::Unsupported) => {
                self.code.instructions.truncate(first);
                self.code.sources.truncate(first);
                self.emit(Op::Unsupported(format!(
                    "{} (line {} of the PTX)",
                    instruction.opcode, instruction.line
                )));
            }
        }
        if let Some(first) = self.code.instructions.get_mut(first) {
            first.counted = true;
        }
        self.spare_rows.append(&mut self.temporaries);
        Ok(())
    }

    fn decode(&mut self, instruction: &syntax::Instruction<'a>) -> Lowered {
        self.guard = None;
        self.guard = match instruction.guard {
            None => None,
            Some(Operand::Name(name, 0)) => Some((self.register(name)?, false)),
            Some(Operand::Not(name)) => Some((self.register(name)?, true)),
            Some(_) => return Err(Refusal::Unsupported),
        };
        let opcode = &Opcode::parse(instruction.opcode).ok_or(Refusal::Unsupported)?;
        let operands = &instruction.operands[..];
        match opcode.name {
            "ld" | "ldu" => self.load(opcode, operands),
            "st" => self.store(opcode, operands),
            "atom" | "red" => self.atomic(opcode, operands),
            "cvta" | "isspacep" => self.address_space(opcode, operands),
            "alloca" | "stacksave" | "stackrestore" => self.stack(opcode, operands),
            "mov" => self.mov(opcode, operands),
            "cvt" => self.convert(opcode, operands),
            "setp" | "set" | "selp" | "slct" | "testp" => self.compare(opcode, operands),
            "call" => self.call(operands),
            "shfl" | "vote" | "match" | "activemask" => self.collective(opcode, operands),
            "bar" | "barrier" => self.barrier(opcode, operands),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" | "membar"
            | "fence" | "prefetch" | "prefetchu" => self.control(opcode, operands),
            _ if opcode.ty()?.is_float() => self.float(opcode, operands),
            _ => self.integer(opcode, operands),
        }
    }

    fn emit(&mut self, op: Op) {
        self.code.instructions.push(code::Instruction {
            op,
            guard: self.guard,
            rank: 0,
            counted: false,
        });
        self.code.sources.push(self.source);
    }

    fn compute(&mut self, result: Register, sources: &[Source], alu: Box<dyn Alu>) {
        let operands = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(ZERO));
        self.emit(Op::Compute {
            result,
            operands,
            alu,
        });
    }

    /// Computes a value that lasts until the end of the PTX instruction.
    fn intermediate(&mut self, sources: &[Source], alu: Box<dyn Alu>) -> Source {
        let result = self.temporary();
        self.compute(result, sources, alu);
        Source::Register(result)
    }

    /// The usual form: a destination, and then `arity` operands of type `ty`.
    fn plain(
        &mut self,
        operands: &[Operand<'a>],
        ty: Type,
        arity: usize,
        alu: Box<dyn Alu>,
    ) -> Lowered {
        let (result, sources) = self.split(operands, ty, arity)?;
        self.compute(result, &sources, alu);
        Ok(())
    }

    fn finish(mut self) -> Result<Uses, String> {
        for jump in &self.jumps {
            let resolve = |label: &&str| {
                let found = jump
                    .blocks
                    .iter()
                    .rev()
                    .find_map(|&block| self.labels.get(&(block, *label)));
                found
                    .copied()
                    .ok_or_else(|| format!("there is no label {label}"))
            };
            let resolved = jump
                .labels
                .iter()
                .map(resolve)
                .collect::<Result<Vec<_>, _>>()?;
            match &mut self.code.instructions[jump.pc].op {
                Op::Branch { target } => *target = resolved[0],
                Op::BranchTable { targets, .. } => *targets = resolved,
                _ => unreachable!("only branches are recorded"),
            }
        }
        let start = self.function.instructions.start;
        self.function.instructions.end = self.code.instructions.len() as u32;
        let instructions = &mut self.code.instructions[start as usize..];
        for instruction in instructions.iter_mut() {
            if let Op::Call(call) = &mut instruction.op {
                call.frame_rows = self.function.rows;
            }
        }
        order::rank(instructions, start);
        self.code.functions.push(self.function);
        Ok(self.uses)
    }
}

//! The decoded form of a module: what `lower` makes and `exec` runs.
//!
//! Every register is a row of 32 lanes of 64 bits, whatever its PTX type. Parameters live in rows
//! too, eight bytes to a row.

use std::ops::Range;

pub const LANES: usize = 32;
pub type Row = [u64; LANES];
/// A bit for each lane.
pub type Mask = u32;

/// A row of the running function's frame.
pub type Register = u32;

/// The caller's position and frame.
pub const LINK: Register = 0;
/// Where the function's local variables start on the thread's stack.
pub const STACK_BASE: Register = 1;
pub const CARRY: Register = 2;
/// Takes the results that an instruction discards.
pub const SINK: Register = 3;
/// How much of the stack the callers use.
pub const CALLER_STACK: Register = 4;
pub const FIRST_FREE: Register = 5;

/// Where shared memory, stacks and functions appear among generic addresses.
pub const SHARED_BASE: u64 = 0xe100_0000_0000;
pub const LOCAL_BASE: u64 = 0xe200_0000_0000;
pub const CODE_BASE: u64 = 0xe300_0000_0000;
/// A local address has its thread above these bits, which exposes pointers passed between threads.
pub const STACK_BITS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Register(Register),
    /// An index into `Code::constants`.
    Constant(u32),
}

/// The first constant of every module.
pub const ZERO: Source = Source::Constant(0);

/// A pure function of up to three operands. It must accept any bits without panicking.
pub trait Alu: Send + Sync {
    fn lane(&self, a: u64, b: u64, c: u64) -> u64;
    fn row(&self, a: &Row, b: &Row, c: &Row, result: &mut Row);
}

impl<F: Fn(u64, u64, u64) -> u64 + Send + Sync> Alu for F {
    fn lane(&self, a: u64, b: u64, c: u64) -> u64 {
        self(a, b, c)
    }

    fn row(&self, a: &Row, b: &Row, c: &Row, result: &mut Row) {
        for lane in 0..LANES {
            result[lane] = self(a[lane], b[lane], c[lane]);
        }
    }
}

pub fn alu(function: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Box<dyn Alu> {
    Box::new(function)
}

/// The memory operand of an instruction.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Source,
    pub offset: u64,
    /// `SHARED_BASE` or `LOCAL_BASE` if the address is a 32-bit offset from there, else 0.
    pub aperture: u64,
    pub size: u8,
    /// More than `size` for the first element of a vector.
    pub alignment: u8,
}

impl Place {
    /// The generic address for a lane whose `base` holds this value.
    #[inline(always)]
    pub fn address(&self, base: u64) -> u64 {
        let kept = match self.aperture {
            0 => u64::MAX,
            _ => u32::MAX.into(),
        };
        self.aperture + (base.wrapping_add(self.offset) & kept)
    }
}

/// The atomic operations that compilers build others from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Swap,
    Bitwise,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub enum Special {
    Thread(usize),
    TeamSize(usize),
    Team(usize),
    GridSize(usize),
    Lane,
    Warp,
    Multiprocessor,
    Multiprocessors,
    ActiveMask,
    DynamicSharedSize,
    Nanoseconds,
    StackPointer,
}

/// What the lanes of a warp do once all those in a member mask have met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    Sync,
    ShuffleUp,
    ShuffleDown,
    ShuffleButterfly,
    ShuffleIndex,
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
}

pub struct Exchange {
    pub kind: Collective,
    pub result: Register,
    /// Whether a shuffle's source lane was in range.
    pub in_range: Register,
    pub operands: [Source; 3],
    pub members: Source,
}

pub struct Call {
    /// The function's address.
    pub target: Source,
    pub arguments: Vec<Range<Register>>,
    pub results: Vec<Range<Register>>,
    /// The rows of the calling function, which the callee's follow.
    pub frame_rows: u32,
}

pub enum Op {
    Compute {
        result: Register,
        operands: [Source; 3],
        alu: Box<dyn Alu>,
    },
    Read {
        result: Register,
        special: Special,
    },
    /// `polls` marks a load that may be waiting for another thread.
    Load {
        result: Register,
        place: Place,
        signed: bool,
        polls: bool,
    },
    /// `signals` marks a store that another thread may be waiting for.
    Store {
        value: Source,
        place: Place,
        signals: bool,
    },
    /// `update` takes the old value and the two operands.
    Atomic {
        result: Register,
        place: Place,
        operands: [Source; 2],
        update: Box<dyn Alu>,
        kind: Update,
    },
    Branch {
        target: u32,
    },
    BranchTable {
        index: Source,
        targets: Vec<u32>,
    },
    Call(Box<Call>),
    Return,
    Exit,
    /// A count of 0 means the whole team.
    Barrier {
        id: Source,
        count: Source,
    },
    Exchange(Box<Exchange>),
    Alloca {
        result: Register,
        size: Source,
        alignment: u64,
    },
    RestoreStack {
        pointer: Source,
    },
    Sleep,
    Nothing,
    Trap,
    /// Refused only if it runs, so that the rest of the module stays usable.
    Unsupported(String),
}

impl Op {
    /// Whether a value that was loaded into the register may be an operand of this.
    pub fn may_read(&self, register: Register) -> bool {
        let any = |sources: &[Source]| sources.contains(&Source::Register(register));
        match self {
            Self::Compute { operands, .. } => any(operands),
            Self::Load { place, .. } => any(&[place.base]),
            Self::Store { value, place, .. } => any(&[*value, place.base]),
            Self::Atomic {
                place, operands, ..
            } => any(&[place.base]) || any(operands),
            Self::BranchTable { index: source, .. } | Self::Alloca { size: source, .. } => {
                any(&[*source])
            }
            Self::Call(call) => {
                any(&[call.target]) || call.arguments.iter().any(|rows| rows.contains(&register))
            }
            Self::Exchange(exchange) => any(&exchange.operands) || any(&[exchange.members]),
            _ => false,
        }
    }
}

pub struct Instruction {
    pub op: Op,
    /// A predicate, and whether it is negated.
    pub guard: Option<(Register, bool)>,
    /// Among diverged lanes the lowest rank runs first, which makes them meet again.
    pub rank: u32,
    /// False for the further operations that one PTX instruction expands to.
    pub counted: bool,
}

/// The functions that the driver supplies to kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Vprintf,
    Malloc,
    Free,
    AssertFail,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub builtin: Option<Builtin>,
    pub is_kernel: bool,
    /// It was compiled with line tables, as the device runtime is not.
    pub has_lines: bool,
    pub instructions: Range<u32>,
    pub rows: u32,
    pub parameters: Vec<Range<Register>>,
    pub results: Vec<Range<Register>>,
    pub local_size: u64,
    pub local_alignment: u64,
}

impl Function {
    /// The stack that a call takes at most. Hardware keeps a return address there, so even a
    /// function without variables cannot recurse for ever.
    pub fn stack_size(&self) -> u64 {
        self.local_size.next_multiple_of(16) + self.local_alignment
    }
}

#[derive(Clone)]
pub struct SharedVariable {
    pub name: String,
    pub range: Range<u64>,
}

#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// For each instruction, an index into `files` and a line.
    pub sources: Vec<Option<(u32, u32)>>,
    pub files: std::collections::HashMap<u32, String>,
    /// The instructions that have a source position of their own, in order.
    pub line_starts: Vec<u32>,
    /// Those that select a value or combine predicates, in order.
    pub choices: Vec<u32>,
    /// As `files`, but always with their directories.
    pub paths: std::collections::HashMap<u32, String>,
    pub constants: Vec<Row>,
    pub functions: Vec<Function>,
    /// In order of address, with gaps between them.
    pub shared: Vec<SharedVariable>,
    /// The offset of dynamic shared memory, which follows the variables.
    pub dynamic_shared: u64,
}

impl Code {
    pub fn function_address(index: usize) -> u64 {
        CODE_BASE + 16 * index as u64
    }

    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let offset = address
            .checked_sub(CODE_BASE)
            .filter(|offset| offset % 16 == 0)?;
        self.functions.get((offset / 16) as usize)
    }

    pub fn function_holding(&self, pc: u32) -> &Function {
        &self.functions[self
            .functions
            .partition_point(|function| function.instructions.end <= pc)]
    }
}

/// The lanes of a mask, lowest first.
#[inline(always)]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

//! Decoded instructions.

use crate::opcodes::{ScalarOp, VectorOp};

/// Numbers of the special scalar registers.
pub(crate) const VCC: u8 = 106;
pub(crate) const M0: u8 = 124;
pub(crate) const EXEC: u8 = 126;

/// Accumulation registers follow the ordinary vector registers.
pub(crate) const FIRST_AGPR: u16 = 256;

/// The upper halves of flat addresses that mean LDS and scratch.
pub(crate) const SHARED_APERTURE: u64 = 0x1_0000;
pub(crate) const PRIVATE_APERTURE: u64 = 0x2_0000;

pub struct Instruction {
    /// The mnemonic, without a suffix for the encoding.
    pub name: String,
    /// The length in 32-bit words.
    pub words: usize,
    pub(crate) action: Action,
}

impl Instruction {
    pub fn is_supported(&self) -> bool {
        !matches!(self.action, Action::Unsupported)
    }
}

pub(crate) enum Action {
    Scalar(Scalar),
    /// Combines `source` with EXEC into EXEC, and keeps the old mask in `saved`.
    SaveExec {
        op: &'static ScalarOp,
        source: Operand,
        saved: u8,
        swapped: bool,
    },
    /// A scalar move that adds M0 to one of its register numbers.
    MoveRelative {
        to: u8,
        from: Operand,
        wide: bool,
        indexes_source: bool,
    },
    ScalarLoad {
        to: u8,
        words: usize,
        base: u8,
        register: Operand,
        offset: i64,
    },
    Control(Control),
    Vector(Vector),
    /// Two operations that both read before either writes.
    VectorPair(Box<[Vector; 2]>),
    /// With no `lane`, the first active one.
    ReadLane {
        to: u8,
        from: Operand,
        lane: Option<Operand>,
    },
    WriteLane {
        to: u16,
        from: Operand,
        lane: Operand,
    },
    Permute {
        to: u16,
        from: u16,
        pattern: Permutation,
    },
    Access(Access),
    /// Two accesses whose addresses are both read first.
    AccessPair([Access; 2]),
    Unsupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Constant(u64),
    Sgpr(u8),
    Vgpr(u16),
    Condition(Condition),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Always,
    Scc(bool),
    VccIsZero(bool),
    ExecIsZero(bool),
}

pub(crate) struct Scalar {
    pub op: &'static ScalarOp,
    pub to: u8,
    pub sources: [Operand; 3],
}

pub(crate) enum Control {
    Nothing,
    End,
    Barrier,
    Sleep,
    Trap,
    /// `distance` is in bytes from the next instruction.
    Branch {
        condition: Condition,
        distance: i64,
    },
    Call {
        link: u8,
        distance: i64,
    },
    /// Saves the next address in `link` and goes to `target`; either may be absent.
    Jump {
        link: Option<u8>,
        target: Option<Operand>,
    },
    ReadClock {
        to: u8,
    },
    GetRegister {
        to: u8,
        field: HardwareField,
    },
    SetRegister {
        from: Operand,
        field: HardwareField,
    },
    /// Starts adding `index` to the vector operands that `operands` has bits for.
    IndexingOn {
        index: Operand,
        operands: u32,
    },
    IndexingOff,
}

#[derive(Clone, Copy)]
pub(crate) struct HardwareField {
    pub register: u32,
    pub shift: u32,
    pub mask: u32,
}

pub(crate) struct Vector {
    pub op: &'static VectorOp,
    pub sources: [Source; 4],
    pub to: u16,
    /// The part of the register that takes the result, if not all of it.
    pub part: Option<(Field, Rest)>,
    /// The register pair that takes the lanes' flags.
    pub flags_to: u8,
    pub also_sets_exec: bool,
    pub clamp: bool,
    /// A factor for the result.
    pub scale: Option<f64>,
    pub dpp: Option<Dpp>,
}

#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub operand: Operand,
    pub field: Option<Field>,
    pub sign_extend: bool,
    /// The field is an `f16`, for an operation on `f32`.
    pub widen: bool,
    pub abs: bool,
    pub neg: bool,
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Self {
        Self {
            operand,
            field: None,
            sign_extend: false,
            widen: false,
            abs: false,
            neg: false,
        }
    }
}

/// A byte or half of a register.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    pub fn half(high: bool) -> Self {
        Self {
            shift: if high { 16 } else { 0 },
            bits: 16,
        }
    }

    pub fn mask(self) -> u32 {
        ((1 << self.bits) - 1) << self.shift
    }
}

/// What becomes of a register's other bits when a field is written.
#[derive(Clone, Copy)]
pub(crate) enum Rest {
    Zero,
    Sign,
    Kept,
}

/// Data-parallel primitives: the first source comes from another lane.
pub(crate) struct Dpp {
    /// For each lane, the lane it reads.
    pub origins: Vec<Option<u8>>,
    /// The lanes that may write.
    pub enabled: u64,
    /// A lane with no valid origin reads 0, where it would otherwise be switched off.
    pub zero_fill: bool,
}

pub(crate) enum Permutation {
    /// Each lane reads the lane whose byte address it holds.
    Gather {
        address: u16,
        offset: u32,
    },
    /// Each lane writes to that lane.
    Scatter {
        address: u16,
        offset: u32,
    },
    Swizzle(u32),
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub space: Space,
    /// The vector part of the address.
    pub address: Option<u16>,
    pub offset: i64,
    pub size: usize,
    pub transfer: Transfer,
}

#[derive(Clone, Copy)]
pub(crate) enum Space {
    Flat,
    /// With a `base`, the vector part has 32 bits.
    Global {
        base: Option<u8>,
    },
    Scratch {
        base: Option<u8>,
    },
    /// Through a buffer resource, which compilers use for scratch.
    Buffer {
        resource: u8,
        wave_offset: Operand,
    },
    Lds,
}

#[derive(Clone, Copy)]
pub(crate) enum Transfer {
    Load {
        to: u16,
        signed: bool,
        half: Option<Field>,
    },
    Store {
        from: u16,
        shift: u32,
    },
    Atomic {
        op: AtomicOp,
        data: u16,
        second: u16,
        to: Option<u16>,
    },
}

/// Gives the new contents from the old ones and the two data operands.
pub(crate) type AtomicOp = fn(u64, u64, u64) -> u64;

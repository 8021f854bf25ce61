//! PTX text as a tree. Instructions are not interpreted here.

mod parser;
mod tokens;

use std::collections::HashMap;
use std::fmt;

#[derive(Debug)]
pub struct SyntaxError {
    pub line: u32,
    pub message: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} of the PTX: {}", self.line, self.message)
    }
}

/// A parsed PTX file.
#[derive(Default)]
pub struct Program<'a> {
    /// The architecture it was written for, such as `sm_90`.
    pub target: &'a str,
    /// The PTX version, as major and minor.
    pub version: (u32, u32),
    pub(crate) variables: Vec<Variable<'a>>,
    pub(crate) functions: Vec<Function<'a>>,
    pub(crate) aliases: Vec<(&'a str, &'a str)>,
    pub(crate) files: HashMap<u32, String>,
}

impl<'a> Program<'a> {
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        parser::parse(text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    Param,
    Reg,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Const,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            "reg" => Self::Reg,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const PREDICATE: Self = Self {
        class: Class::Predicate,
        bits: 1,
    };
    pub const B32: Self = Self {
        class: Class::Bits,
        bits: 32,
    };
    pub const B64: Self = Self {
        class: Class::Bits,
        bits: 64,
    };

    pub fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name {
            "pred" => (Class::Predicate, 1),
            "bf16" => (Class::BrainFloat, 16),
            "b8" | "b16" | "b32" | "b64" => (Class::Bits, name[1..].parse().ok()?),
            "u8" | "u16" | "u32" | "u64" => (Class::Unsigned, name[1..].parse().ok()?),
            "s8" | "s16" | "s32" | "s64" => (Class::Signed, name[1..].parse().ok()?),
            "f16" | "f32" | "f64" => (Class::Float, name[1..].parse().ok()?),
            _ => return None,
        };
        Some(Self { class, bits })
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.bits.div_ceil(8))
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::BrainFloat)
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// The low bits of `value`, extended as the type asks. A register's other bits are junk.
    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        match self.is_signed() {
            true => ((value << spare) as i64 >> spare) as u64,
            false => value << spare >> spare,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(u64),
    F32(u32),
    F64(u64),
}

impl Number {
    /// The bits that stand for it in an operand or element of type `ty`.
    pub fn bits(self, ty: Type) -> u64 {
        match (self, ty.is_float(), ty.bits) {
            (Self::F64(bits), true, 32) => (f64::from_bits(bits) as f32).to_bits().into(),
            (Self::F32(bits), true, 64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::F32(bits), ..) => bits.into(),
            (Self::F64(bits) | Self::Integer(bits), ..) => bits,
        }
    }
}

/// One element of a variable's initial value.
pub(crate) enum Initial<'a> {
    Number(Number),
    /// The address of a symbol plus an offset, shifted right by `shift` bits.
    Address {
        symbol: &'a str,
        offset: u64,
        shift: u32,
    },
}

pub(crate) struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    pub ty: Type,
    pub size: u64,
    pub alignment: u64,
    pub external: bool,
    /// `%r<n>` declares a family of numbered registers.
    pub family: bool,
    pub initial: Vec<Initial<'a>>,
}

pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub max_threads: Option<u32>,
    pub body: Option<Vec<Statement<'a>>>,
}

pub(crate) enum Statement<'a> {
    Open,
    Close,
    Declare(Variable<'a>),
    Label(&'a str),
    BranchTargets(&'a str, Vec<&'a str>),
    Location { file: u32, line: u32 },
    Instruction(Instruction<'a>),
}

pub(crate) struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    /// With its modifiers, as in `ld.global.f64`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
    pub line: u32,
}

#[derive(Debug)]
pub(crate) enum Operand<'a> {
    /// A register, label or symbol, plus an offset.
    Name(&'a str, u64),
    Not(&'a str),
    Number(Number),
    /// `[base + offset]`
    Address(Option<&'a str>, u64),
    /// `{a, b}`, `(a, b)` or `a|b`
    List(Vec<Operand<'a>>),
}

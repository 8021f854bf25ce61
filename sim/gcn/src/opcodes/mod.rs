//! What each operation computes, in tables by opcode.

use std::ops::Range;

use crate::value::Type;
use crate::{LANES, Processor};

/// One operation, apart from where its operands are.
pub struct Op<Compute> {
    pub code: u32,
    pub name: &'static str,
    pub sources: &'static [Type],
    pub result: Option<Type>,
    pub sets_flag: bool,
    pub compute: Compute,
}

pub type ScalarOp = Op<fn([u64; 3]) -> (u64, bool)>;

/// Computes the results of a range of lanes, and returns their flags as a mask.
pub type VectorOp = Op<fn(&[Lanes; 4], &mut Lanes, Range<usize>) -> u64>;

pub type Lanes = [u64; LANES];

pub fn find<C>(table: &'static [Op<C>], code: u32) -> Option<&'static Op<C>> {
    table.iter().find(|op| op.code == code)
}

/// Builds a table from lines of the form `opcode name(operands) -> result = expression;`.
macro_rules! table {
    ($kind:ident: $($code:literal $name:ident($($arg:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {
        &[$($crate::opcodes::Op {
            code: $code,
            name: stringify!($name),
            sources: &[$(<$type as $crate::value::Value>::TYPE),*],
            result: <$result as $crate::value::Output>::VALUE,
            sets_flag: <$result as $crate::value::Output>::FLAG,
            compute: table!(@$kind ($($arg: $type),*) -> $result = $body),
        }),*]
    };
    (@scalar ($($arg:ident: $type:ty),*) -> $result:ty = $body:expr) => {
        |[$($arg,)* ..]| {
            $(let $arg = <$type as $crate::value::Value>::unpack($arg);)*
            <$result as $crate::value::Output>::split($body)
        }
    };
    (@vector ($($arg:ident: $type:ty),*) -> $result:ty = $body:expr) => {
        |[$($arg,)* ..], results, lanes| {
            let mut flags = 0;
            for lane in lanes.start..lanes.end.min($crate::LANES) {
                $(let $arg = <$type as $crate::value::Value>::unpack($arg[lane]);)*
                let (value, flag) = <$result as $crate::value::Output>::split($body);
                results[lane] = value;
                flags |= u64::from(flag) << lane;
            }
            flags
        }
    };
}

pub mod atomic;
mod by_processor;
pub mod compare;
pub mod float;
pub mod integer;
mod math;
pub mod scalar;
pub mod unsupported;

/// A vector operation by its VOP3 opcode. VOP2 opcodes start at 256 there, and VOP1 at 320.
pub fn vector(processor: Processor, code: u32) -> Option<&'static VectorOp> {
    let own = match processor {
        Processor::Gfx90a => by_processor::GFX90A,
        Processor::Gfx942 => by_processor::GFX942,
    };
    [own, integer::OPS, float::OPS]
        .into_iter()
        .find_map(|table| find(table, code))
}

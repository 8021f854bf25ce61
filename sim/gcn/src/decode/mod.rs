//! Turns machine words into instructions.

mod lanes;
mod memory;
mod packed;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;

use half::f16;

use crate::Processor;
use crate::instruction::{
    Action, Condition, Instruction, Operand, PRIVATE_APERTURE, SHARED_APERTURE,
};
use crate::opcodes::unsupported;
use crate::value::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    /// Any vector operation, numbered as in VOP3.
    Vop,
    Ds,
    Flat,
    Mubuf,
    Mtbuf,
    Mimg,
    Invalid,
}

/// A mnemonic and what it does, if the simulator knows it.
type Decoded = Option<(String, Action)>;

/// Decodes the instruction that starts `words`. One that the simulator cannot execute still gets
/// a name; executing it is the error.
pub fn decode(processor: Processor, words: &[u32]) -> Instruction {
    let word = |index| u64::from(words.get(index).copied().unwrap_or(0));
    let mut bits = Bits {
        processor,
        bits: word(0) | word(1) << 32,
        words: 1,
        bad_operand: false,
    };
    let (format, code) = bits.classify();
    let decoded = match format {
        Format::Sop1 => scalar::sop1(&mut bits, code),
        Format::Sop2 => scalar::sop2(&mut bits, code),
        Format::Sopc => scalar::sopc(&mut bits, code),
        Format::Sopk => scalar::sopk(&mut bits, code),
        Format::Sopp => scalar::sopp(&bits, code),
        Format::Smem => memory::smem(&bits, code),
        Format::Vop => vector::decode(&mut bits, code),
        Format::Ds => memory::ds(&bits, code),
        Format::Flat => memory::flat(&bits, code),
        Format::Mubuf => memory::mubuf(&mut bits, code),
        Format::Mtbuf | Format::Mimg | Format::Invalid => None,
    };
    let (name, action) = decoded.unwrap_or_else(|| {
        let number = || format!("{} opcode {code}", format!("{format:?}").to_uppercase());
        let name = unsupported::name(processor, format, code).map_or_else(number, str::to_owned);
        (name, Action::Unsupported)
    });
    let action = if bits.bad_operand {
        Action::Unsupported
    } else {
        action
    };
    Instruction {
        name,
        words: bits.words,
        action,
    }
}

/// The 64 bits at an instruction's address, and what has been learnt from them.
struct Bits {
    processor: Processor,
    bits: u64,
    words: usize,
    bad_operand: bool,
}

impl Bits {
    fn field(&self, first: u32, count: u32) -> u32 {
        (self.bits >> first & ((1 << count) - 1)) as u32
    }

    fn signed(&self, first: u32, count: u32) -> i64 {
        (self.bits << (64 - first - count)) as i64 >> (64 - count)
    }

    fn flag(&self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    fn sgpr(&self, first: u32) -> u8 {
        self.field(first, 7) as u8
    }

    fn vgpr(&self, first: u32) -> u16 {
        self.field(first, 8) as u16
    }

    fn classify(&mut self) -> (Format, u32) {
        if self.field(30, 2) == 3 {
            self.words = 2;
        }
        match self.field(23, 9) {
            0x000..0x0f8 => (Format::Vop, vector::VOP2 + self.field(25, 6)),
            0x0f8..0x0fc => (Format::Vop, self.field(17, 8)),
            0x0fc..0x100 => (Format::Vop, vector::VOP1 + self.field(9, 7)),
            0x100..0x160 => (Format::Sop2, self.field(23, 7)),
            0x160..0x17d => (Format::Sopk, self.field(23, 5)),
            0x17d => (Format::Sop1, self.field(8, 8)),
            0x17e => (Format::Sopc, self.field(16, 7)),
            0x17f => (Format::Sopp, self.field(16, 7)),
            0x180..0x188 => (Format::Smem, self.field(18, 8)),
            0x1a0..0x1a8 => (Format::Vop, self.field(16, 10)),
            0x1b0..0x1b8 => (Format::Ds, self.field(17, 8)),
            0x1b8..0x1c0 => (Format::Flat, self.field(18, 7)),
            0x1c0..0x1c8 => (Format::Mubuf, self.field(18, 7)),
            0x1d0..0x1d8 => (Format::Mtbuf, self.field(15, 4)),
            0x1e0..0x1e8 => (Format::Mimg, self.field(18, 7)),
            _ => (Format::Invalid, self.field(26, 6)),
        }
    }

    /// The source operand whose `count` bits start at `first`.
    fn operand(&mut self, first: u32, count: u32, kind: Type) -> Operand {
        let code = self.field(first, count);
        let aperture = |base: u64| Operand::Constant(base << 32);
        match code {
            0..128 => Operand::Sgpr(code as u8),
            128..=192 => Operand::Constant((code - 128).into()),
            193..=208 => Operand::Constant((192 - i64::from(code)) as u64),
            235 => aperture(SHARED_APERTURE),
            237 => aperture(PRIVATE_APERTURE),
            240..=248 => Operand::Constant(inline_float(code - 240, kind)),
            251 => Operand::Condition(Condition::VccIsZero(true)),
            252 => Operand::Condition(Condition::ExecIsZero(true)),
            253 => Operand::Condition(Condition::Scc(true)),
            255 => self.literal(kind),
            256.. => Operand::Vgpr((code - 256) as u16),
            _ => {
                self.bad_operand = true;
                Operand::Constant(0)
            }
        }
    }

    fn literal(&mut self, kind: Type) -> Operand {
        self.words = 2;
        Operand::Constant(match kind {
            Type::F64 => self.bits >> 32 << 32,
            Type::I64 => self.signed(32, 32) as u64,
            _ => self.bits >> 32,
        })
    }
}

fn inline_float(index: u32, kind: Type) -> u64 {
    /// The hardware's 1/(2π), which is one step below the nearest double.
    const INVERSE_TAU: f64 = f64::from_bits(0x3fc4_5f30_6dc9_c882);
    let value = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, INVERSE_TAU][index as usize];
    match kind {
        Type::F16 => f16::from_f64(value).pack(),
        _ if kind.is_wide() => value.pack(),
        _ => (value as f32).pack(),
    }
}

fn named(name: impl Into<String>, action: Action) -> Decoded {
    Some((name.into(), action))
}

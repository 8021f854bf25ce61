//! The memory formats: SMEM, FLAT, MUBUF and DS.

use super::{Bits, Decoded, named};
use crate::Processor;
use crate::instruction::{
    Access, Action, Control, FIRST_AGPR, Field, Operand, Permutation, Space, Transfer,
};
use crate::opcodes::atomic;
use crate::value::Type;

/// A load or store.
#[derive(Clone, Copy)]
enum Move {
    Load,
    LoadSigned,
    /// Into one half of the register.
    LoadHalf {
        signed: bool,
        high: bool,
    },
    Store,
    StoreHigh,
}

const LOW: Move = Move::LoadHalf {
    signed: false,
    high: false,
};
const HIGH: Move = Move::LoadHalf {
    signed: false,
    high: true,
};
const LOW_SIGNED: Move = Move::LoadHalf {
    signed: true,
    high: false,
};
const HIGH_SIGNED: Move = Move::LoadHalf {
    signed: true,
    high: true,
};

/// The opcode and name in vector memory, those in LDS, and the size.
const MOVES: [(u32, &str, u32, &str, usize, Move); 22] = [
    (16, "load_ubyte", 58, "read_u8", 1, Move::Load),
    (17, "load_sbyte", 57, "read_i8", 1, Move::LoadSigned),
    (18, "load_ushort", 60, "read_u16", 2, Move::Load),
    (19, "load_sshort", 59, "read_i16", 2, Move::LoadSigned),
    (20, "load_dword", 54, "read_b32", 4, Move::Load),
    (21, "load_dwordx2", 118, "read_b64", 8, Move::Load),
    (22, "load_dwordx3", 254, "read_b96", 12, Move::Load),
    (23, "load_dwordx4", 255, "read_b128", 16, Move::Load),
    (24, "store_byte", 30, "write_b8", 1, Move::Store),
    (
        25,
        "store_byte_d16_hi",
        84,
        "write_b8_d16_hi",
        1,
        Move::StoreHigh,
    ),
    (26, "store_short", 31, "write_b16", 2, Move::Store),
    (
        27,
        "store_short_d16_hi",
        85,
        "write_b16_d16_hi",
        2,
        Move::StoreHigh,
    ),
    (28, "store_dword", 13, "write_b32", 4, Move::Store),
    (29, "store_dwordx2", 77, "write_b64", 8, Move::Store),
    (30, "store_dwordx3", 222, "write_b96", 12, Move::Store),
    (31, "store_dwordx4", 223, "write_b128", 16, Move::Store),
    (32, "load_ubyte_d16", 86, "read_u8_d16", 1, LOW),
    (33, "load_ubyte_d16_hi", 87, "read_u8_d16_hi", 1, HIGH),
    (34, "load_sbyte_d16", 88, "read_i8_d16", 1, LOW_SIGNED),
    (
        35,
        "load_sbyte_d16_hi",
        89,
        "read_i8_d16_hi",
        1,
        HIGH_SIGNED,
    ),
    (36, "load_short_d16", 90, "read_u16_d16", 2, LOW),
    (37, "load_short_d16_hi", 91, "read_u16_d16_hi", 2, HIGH),
];

/// LDS moves of two elements: opcode, name, size, and elements per unit of offset.
const LDS_PAIRS: [(u32, &str, usize, i64, Move); 8] = [
    (14, "ds_write2_b32", 4, 1, Move::Store),
    (15, "ds_write2st64_b32", 4, 64, Move::Store),
    (55, "ds_read2_b32", 4, 1, Move::Load),
    (56, "ds_read2st64_b32", 4, 64, Move::Load),
    (78, "ds_write2_b64", 8, 1, Move::Store),
    (79, "ds_write2st64_b64", 8, 64, Move::Store),
    (119, "ds_read2_b64", 8, 1, Move::Load),
    (120, "ds_read2st64_b64", 8, 64, Move::Load),
];

impl Move {
    fn transfer(self, to: u16, from: u16) -> Transfer {
        match self {
            Self::Load => Transfer::Load {
                to,
                signed: false,
                half: None,
            },
            Self::LoadSigned => Transfer::Load {
                to,
                signed: true,
                half: None,
            },
            Self::LoadHalf { signed, high } => Transfer::Load {
                to,
                signed,
                half: Some(Field::half(high)),
            },
            Self::Store => Transfer::Store { from, shift: 0 },
            Self::StoreHigh => Transfer::Store { from, shift: 16 },
        }
    }
}

impl Bits {
    /// A data register, which the bit `accumulator` puts among the accumulation registers.
    fn data(&self, first: u32, accumulator: u32) -> u16 {
        self.vgpr(first)
            + if self.flag(accumulator) {
                FIRST_AGPR
            } else {
                0
            }
    }
}

/// Simulated memory has no caches.
fn cache_control(name: &str) -> Decoded {
    named(name, Action::Control(Control::Nothing))
}

pub fn smem(bits: &Bits, code: u32) -> Decoded {
    let to = bits.sgpr(6);
    match code {
        0..=4 => {
            let (immediate, extra_register) = (bits.flag(17), bits.flag(14));
            let register = match (immediate, extra_register) {
                (_, true) => Operand::Sgpr(bits.sgpr(57)),
                (false, false) => Operand::Sgpr(bits.sgpr(32)),
                (true, false) => Operand::Constant(0),
            };
            let offset = if immediate { bits.signed(32, 21) } else { 0 };
            let base = 2 * bits.field(0, 6) as u8;
            let suffix = ["", "x2", "x4", "x8", "x16"][code as usize];
            let action = Action::ScalarLoad {
                to,
                words: 1 << code,
                base,
                register,
                offset,
            };
            named(format!("s_load_dword{suffix}"), action)
        }
        32 => cache_control("s_dcache_inv"),
        33 => cache_control("s_dcache_wb"),
        34 => cache_control("s_dcache_inv_vol"),
        35 => cache_control("s_dcache_wb_vol"),
        36 => named("s_memtime", Action::Control(Control::ReadClock { to })),
        37 => named("s_memrealtime", Action::Control(Control::ReadClock { to })),
        _ => None,
    }
}

/// The operation that FLAT and MUBUF share for `code`: its name, size and transfer.
fn vector_memory(
    code: u32,
    to: u16,
    data: u16,
    returns: bool,
) -> Option<(String, usize, Transfer)> {
    if let Some(&(_, name, _, _, size, kind)) = MOVES.iter().find(|entry| entry.0 == code) {
        return Some((name.to_owned(), size, kind.transfer(to, data)));
    }
    let atomic = atomic::MEMORY.iter().find(|atomic| atomic.code == code)?;
    let second = data + atomic.size as u16 / 4;
    let transfer = Transfer::Atomic {
        op: atomic.op,
        data,
        second,
        to: returns.then_some(to),
    };
    Some((format!("atomic_{}", atomic.name), atomic.size, transfer))
}

/// Of gfx942.
const FLAT_NOT_EXECUTED: [(u32, &str); 6] = [
    (38, "load_lds_ubyte"),
    (39, "load_lds_sbyte"),
    (40, "load_lds_ushort"),
    (41, "load_lds_sshort"),
    (42, "load_lds_dword"),
    (82, "atomic_pk_add_bf16"),
];

pub fn flat(bits: &Bits, code: u32) -> Decoded {
    const NO_BASE: u8 = 0x7f;
    let base = Some(bits.sgpr(48)).filter(|&base| base != NO_BASE);
    let address = Some(bits.vgpr(32));
    // Bit 13 sends gfx90a's data to LDS. On gfx942 it gives scratch a vector address.
    let (into_lds, scratch_is_per_lane) = match bits.processor {
        Processor::Gfx90a => (bits.flag(13), base.is_none()),
        Processor::Gfx942 => (false, bits.flag(13)),
    };
    let (prefix, space, address, offset) = match bits.field(14, 2) {
        // gfx90a has these two floating-point additions only for global memory.
        0 if matches!(code, 77 | 78) && bits.processor == Processor::Gfx90a => return None,
        0 => ("flat", Space::Flat, address, bits.field(0, 12).into()),
        1 => (
            "scratch",
            Space::Scratch { base },
            address.filter(|_| scratch_is_per_lane),
            bits.signed(0, 13),
        ),
        2 => (
            "global",
            Space::Global { base },
            address,
            bits.signed(0, 13),
        ),
        _ => return None,
    };
    if bits.processor == Processor::Gfx942
        && let Some((_, name)) = FLAT_NOT_EXECUTED.iter().find(|entry| entry.0 == code)
    {
        return named(format!("{prefix}_{name}"), Action::Unsupported);
    }
    let (name, size, transfer) =
        vector_memory(code, bits.data(56, 55), bits.data(40, 55), bits.flag(16))?;
    let access = Access {
        space,
        address,
        offset,
        size,
        transfer,
    };
    named(
        format!("{prefix}_{name}"),
        if into_lds {
            Action::Unsupported
        } else {
            Action::Access(access)
        },
    )
}

pub fn mubuf(bits: &mut Bits, code: u32) -> Decoded {
    match (code, bits.processor) {
        (40, _) => return cache_control("buffer_wbl2"),
        (41, Processor::Gfx90a) => return cache_control("buffer_invl2"),
        (41, Processor::Gfx942) => return cache_control("buffer_inv"),
        (62, Processor::Gfx90a) => return cache_control("buffer_wbinvl1"),
        (63, Processor::Gfx90a) => return cache_control("buffer_wbinvl1_vol"),
        _ => {}
    }
    let data = bits.data(40, 55);
    let (name, size, transfer) = vector_memory(code, data, data, bits.flag(14))?;
    let (indexed, into_lds) = (bits.flag(13), bits.flag(16));
    bits.bad_operand |= indexed || into_lds;
    let resource = 4 * bits.field(48, 5) as u8;
    let access = Access {
        space: Space::Buffer {
            resource,
            wave_offset: bits.operand(56, 8, Type::U32),
        },
        address: bits.flag(12).then(|| bits.vgpr(32)),
        offset: bits.field(0, 12).into(),
        size,
        transfer,
    };
    named(format!("buffer_{name}"), Action::Access(access))
}

pub fn ds(bits: &Bits, code: u32) -> Decoded {
    let (address, offset) = (bits.vgpr(32), bits.field(0, 16));
    let [data, second, to] = [40, 48, 56].map(|first| bits.data(first, 25));
    let access = |offset, size, transfer| Access {
        space: Space::Lds,
        address: Some(address),
        offset,
        size,
        transfer,
    };
    let permute = |name, from, pattern| named(name, Action::Permute { to, from, pattern });

    if let Some(&(_, _, _, name, size, kind)) = MOVES.iter().find(|entry| entry.2 == code) {
        let access = access(offset.into(), size, kind.transfer(to, data));
        return named(format!("ds_{name}"), Action::Access(access));
    }
    if let Some(&(_, name, size, stride, kind)) = LDS_PAIRS.iter().find(|entry| entry.0 == code) {
        let offset = |first| i64::from(bits.field(first, 8)) * stride * size as i64;
        let pair = [
            access(offset(0), size, kind.transfer(to, data)),
            access(offset(8), size, kind.transfer(to + size as u16 / 4, second)),
        ];
        return named(name, Action::AccessPair(pair));
    }
    match code {
        20 => named("ds_nop", Action::Control(Control::Nothing)),
        61 => permute("ds_swizzle_b32", address, Permutation::Swizzle(offset)),
        62 => permute(
            "ds_permute_b32",
            data,
            Permutation::Scatter { address, offset },
        ),
        63 => permute(
            "ds_bpermute_b32",
            data,
            Permutation::Gather { address, offset },
        ),
        _ => {
            let returns = code & 32 != 0;
            let atomic = atomic::LDS
                .iter()
                .find(|atomic| atomic.code == code & !32)?;
            let name = atomic
                .name
                .replace('_', if returns { "_rtn_" } else { "_" });
            let transfer = Transfer::Atomic {
                op: atomic.op,
                data,
                second,
                to: returns.then_some(to),
            };
            named(
                format!("ds_{name}"),
                Action::Access(access(offset.into(), atomic.size, transfer)),
            )
        }
    }
}

//! Which lane each lane reads under a DPP control word. A row has 16 lanes, and a bank 4.

use super::Bits;
use crate::LANES;
use crate::instruction::Dpp;

pub fn dpp(bits: &Bits) -> Dpp {
    let lanes = 0..LANES as u32;
    let enabled = |lane: &u32| bits.flag(60 + lane / 16) && bits.flag(56 + lane / 4 % 4);
    let control = bits.field(40, 9);
    Dpp {
        origins: lanes
            .clone()
            .map(|lane| origin(control, lane).map(|lane| lane as u8))
            .collect(),
        enabled: lanes.filter(enabled).map(|lane| 1 << lane).sum(),
        zero_fill: bits.flag(51),
    }
}

fn origin(control: u32, lane: u32) -> Option<u32> {
    let (row, column, count) = (lane & !15, lane & 15, control & 15);
    match control {
        0x000..=0x0ff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3), // quad_perm
        0x101..=0x10f => (column + count < 16).then(|| lane + count),       // row_shl
        0x111..=0x11f => (column >= count).then(|| lane - count),           // row_shr
        0x121..=0x12f => Some(row + (column + 16 - count) % 16),            // row_ror
        0x130 => (lane < 63).then(|| lane + 1),                             // wave_shl
        0x134 => Some((lane + 1) % 64),                                     // wave_rol
        0x138 => lane.checked_sub(1),                                       // wave_shr
        0x13c => Some((lane + 63) % 64),                                    // wave_ror
        0x140 => Some(lane ^ 15),                                           // row_mirror
        0x141 => Some(lane ^ 7),                                            // row_half_mirror
        0x142 => row.checked_sub(1),                                        // row_bcast:15
        0x143 => (lane >= 32).then_some(31),                                // row_bcast:31
        0x150..=0x15f => Some(row + count),                                 // row_newbcast
        _ => None,
    }
}

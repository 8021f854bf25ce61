//! Vector operations on integers and bits, by VOP3 opcode.

use super::VectorOp;
use super::math::{leading_sign_bits, median, or_none, signed_field, unsigned_field};
use crate::value::{Exact, Flag, Lane, exact};

pub const MOVE: u32 = 321;

fn wide(value: impl Into<i64>) -> i64 {
    value.into()
}

fn i24(value: u32) -> i64 {
    signed_field(value.into(), 0, 24)
}

fn u24(value: u32) -> i64 {
    (value & 0xff_ffff).into()
}

fn carrying(value: i64) -> (Exact<u32>, bool) {
    (exact(value), value >> 32 != 0)
}

fn joined(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn permute_bytes(bytes: u64, selectors: u32) -> u32 {
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match selector {
        0..8 => (bytes >> (8 * selector)) as u8,
        8..12 => signed_field(bytes as i64, 16 * u32::from(selector - 8) + 15, 1) as u8,
        12 => 0,
        _ => 0xff,
    }))
}

/// Sums `term` over the pairs of `bits`-wide fields of `a` and `b`.
fn sum_fields(a: u32, b: u32, bits: u32, signed: bool, term: fn(i64, i64) -> i64) -> i64 {
    let field = |value: u32, shift| match signed {
        true => signed_field(value.into(), shift, bits),
        false => unsigned_field(value.into(), shift, bits) as i64,
    };
    (0..32)
        .step_by(bits as usize)
        .map(|shift| term(field(a, shift), field(b, shift)))
        .sum()
}

fn dot(a: u32, b: u32, bits: u32, signed: bool) -> i64 {
    sum_fields(a, b, bits, signed, |a, b| a * b)
}

fn distance(a: u32, b: u32, bits: u32) -> i64 {
    sum_fields(a, b, bits, false, |a, b| (a - b).abs())
}

fn lanes_below(lane: Lane) -> u64 {
    (1 << lane.0) - 1
}

fn pack_halves(low: i64, high: i64) -> u32 {
    low as u32 & 0xffff | (high as u32) << 16
}

pub static OPS: &[VectorOp] = table! { vector:
    256 v_cndmask_b32(a: u32, b: u32, c: Flag) -> u32 = if c.0 { b } else { a };
    262 v_mul_i32_i24(a: u32, b: u32) -> Exact<i32> = exact(i24(a) * i24(b));
    263 v_mul_hi_i32_i24(a: u32, b: u32) -> i32 = ((i24(a) * i24(b)) >> 32) as i32;
    264 v_mul_u32_u24(a: u32, b: u32) -> Exact<u32> = exact(u24(a) * u24(b));
    265 v_mul_hi_u32_u24(a: u32, b: u32) -> u32 = ((u24(a) * u24(b)) >> 32) as u32;
    268 v_min_i32(a: i32, b: i32) -> i32 = a.min(b);
    269 v_max_i32(a: i32, b: i32) -> i32 = a.max(b);
    270 v_min_u32(a: u32, b: u32) -> u32 = a.min(b);
    271 v_max_u32(a: u32, b: u32) -> u32 = a.max(b);
    272 v_lshrrev_b32(a: u32, b: u32) -> u32 = b.wrapping_shr(a);
    273 v_ashrrev_i32(a: u32, b: i32) -> i32 = b.wrapping_shr(a);
    274 v_lshlrev_b32(a: u32, b: u32) -> u32 = b.wrapping_shl(a);
    275 v_and_b32(a: u32, b: u32) -> u32 = a & b;
    276 v_or_b32(a: u32, b: u32) -> u32 = a | b;
    277 v_xor_b32(a: u32, b: u32) -> u32 = a ^ b;
    281 v_add_co_u32(a: u32, b: u32) -> (Exact<u32>, bool) = carrying(wide(a) + wide(b));
    282 v_sub_co_u32(a: u32, b: u32) -> (Exact<u32>, bool) = carrying(wide(a) - wide(b));
    283 v_subrev_co_u32(a: u32, b: u32) -> (Exact<u32>, bool) = carrying(wide(b) - wide(a));
    284 v_addc_co_u32(a: u32, b: u32, c: Flag) -> (Exact<u32>, bool) = carrying(wide(a) + wide(b) + wide(c.0));
    285 v_subb_co_u32(a: u32, b: u32, c: Flag) -> (Exact<u32>, bool) = carrying(wide(a) - wide(b) - wide(c.0));
    286 v_subbrev_co_u32(a: u32, b: u32, c: Flag) -> (Exact<u32>, bool) = carrying(wide(b) - wide(a) - wide(c.0));
    294 v_add_u16(a: u16, b: u16) -> Exact<u16> = exact(wide(a) + wide(b));
    295 v_sub_u16(a: u16, b: u16) -> Exact<u16> = exact(wide(a) - wide(b));
    296 v_subrev_u16(a: u16, b: u16) -> Exact<u16> = exact(wide(b) - wide(a));
    297 v_mul_lo_u16(a: u16, b: u16) -> u16 = a.wrapping_mul(b);
    298 v_lshlrev_b16(a: u16, b: u16) -> u16 = b.wrapping_shl(a.into());
    299 v_lshrrev_b16(a: u16, b: u16) -> u16 = b.wrapping_shr(a.into());
    300 v_ashrrev_i16(a: u16, b: i16) -> i16 = b.wrapping_shr(a.into());
    303 v_max_u16(a: u16, b: u16) -> u16 = a.max(b);
    304 v_max_i16(a: i16, b: i16) -> i16 = a.max(b);
    305 v_min_u16(a: u16, b: u16) -> u16 = a.min(b);
    306 v_min_i16(a: i16, b: i16) -> i16 = a.min(b);
    308 v_add_u32(a: u32, b: u32) -> Exact<u32> = exact(wide(a) + wide(b));
    309 v_sub_u32(a: u32, b: u32) -> Exact<u32> = exact(wide(a) - wide(b));
    310 v_subrev_u32(a: u32, b: u32) -> Exact<u32> = exact(wide(b) - wide(a));
    312 v_dot2c_i32_i16(a: u32, b: u32, c: i32) -> Exact<i32> = exact(dot(a, b, 16, true) + wide(c));
    313 v_dot4c_i32_i8(a: u32, b: u32, c: i32) -> Exact<i32> = exact(dot(a, b, 8, true) + wide(c));
    314 v_dot8c_i32_i4(a: u32, b: u32, c: i32) -> Exact<i32> = exact(dot(a, b, 4, true) + wide(c));
    317 v_xnor_b32(a: u32, b: u32) -> u32 = !(a ^ b);

    321 v_mov_b32(a: u32) -> u32 = a;
    363 v_not_b32(a: u32) -> u32 = !a;
    364 v_bfrev_b32(a: u32) -> u32 = a.reverse_bits();
    365 v_ffbh_u32(a: u32) -> u32 = or_none(a.leading_zeros(), 32);
    366 v_ffbl_b32(a: u32) -> u32 = or_none(a.trailing_zeros(), 32);
    367 v_ffbh_i32(a: i32) -> u32 = or_none(leading_sign_bits(a.into()) - 32, 32);
    399 v_sat_pk_u8_i16(a: i32) -> u16 = ((a as i16).clamp(0, 255) as u16) | ((a >> 16).clamp(0, 255) as u16) << 8;

    450 v_mad_i32_i24(a: u32, b: u32, c: i32) -> Exact<i32> = exact(i24(a) * i24(b) + wide(c));
    451 v_mad_u32_u24(a: u32, b: u32, c: u32) -> Exact<u32> = exact(u24(a) * u24(b) + wide(c));
    456 v_bfe_u32(a: u32, b: u32, c: u32) -> u32 = unsigned_field(a.into(), b & 31, c & 31) as u32;
    457 v_bfe_i32(a: i32, b: u32, c: u32) -> i32 = signed_field(a.into(), b & 31, c & 31) as i32;
    458 v_bfi_b32(a: u32, b: u32, c: u32) -> u32 = a & b | !a & c;
    462 v_alignbit_b32(a: u32, b: u32, c: u32) -> u32 = (joined(a, b) >> (c & 31)) as u32;
    463 v_alignbyte_b32(a: u32, b: u32, c: u32) -> u32 = (joined(a, b) >> (8 * (c & 3))) as u32;
    465 v_min3_i32(a: i32, b: i32, c: i32) -> i32 = a.min(b).min(c);
    466 v_min3_u32(a: u32, b: u32, c: u32) -> u32 = a.min(b).min(c);
    468 v_max3_i32(a: i32, b: i32, c: i32) -> i32 = a.max(b).max(c);
    469 v_max3_u32(a: u32, b: u32, c: u32) -> u32 = a.max(b).max(c);
    471 v_med3_i32(a: i32, b: i32, c: i32) -> i32 = median(a, b, c);
    472 v_med3_u32(a: u32, b: u32, c: u32) -> u32 = median(a, b, c);
    473 v_sad_u8(a: u32, b: u32, c: u32) -> Exact<u32> = exact(distance(a, b, 8) + wide(c));
    474 v_sad_hi_u8(a: u32, b: u32, c: u32) -> Exact<u32> = exact((distance(a, b, 8) << 16) + wide(c));
    475 v_sad_u16(a: u32, b: u32, c: u32) -> Exact<u32> = exact(distance(a, b, 16) + wide(c));
    476 v_sad_u32(a: u32, b: u32, c: u32) -> Exact<u32> = exact(distance(a, b, 32) + wide(c));
    488 v_mad_u64_u32(a: u32, b: u32, c: u64) -> (u64, bool) = (u64::from(a) * u64::from(b)).overflowing_add(c);
    489 v_mad_i64_i32(a: i32, b: i32, c: i64) -> (i64, bool) = (wide(a) * wide(b)).overflowing_add(c);
    491 v_mad_legacy_u16(a: u16, b: u16, c: u16) -> Exact<u16> = exact(wide(a) * wide(b) + wide(c));
    492 v_mad_legacy_i16(a: i16, b: i16, c: i16) -> Exact<i16> = exact(wide(a) * wide(b) + wide(c));
    493 v_perm_b32(a: u32, b: u32, c: u32) -> u32 = permute_bytes(joined(a, b), c);
    497 v_mad_u32_u16(a: u16, b: u16, c: u32) -> Exact<u32> = exact(wide(a) * wide(b) + wide(c));
    498 v_mad_i32_i16(a: i16, b: i16, c: i32) -> Exact<i32> = exact(wide(a) * wide(b) + wide(c));
    499 v_xad_u32(a: u32, b: u32, c: u32) -> u32 = (a ^ b).wrapping_add(c);
    501 v_min3_i16(a: i16, b: i16, c: i16) -> i16 = a.min(b).min(c);
    502 v_min3_u16(a: u16, b: u16, c: u16) -> u16 = a.min(b).min(c);
    504 v_max3_i16(a: i16, b: i16, c: i16) -> i16 = a.max(b).max(c);
    505 v_max3_u16(a: u16, b: u16, c: u16) -> u16 = a.max(b).max(c);
    507 v_med3_i16(a: i16, b: i16, c: i16) -> i16 = median(a, b, c);
    508 v_med3_u16(a: u16, b: u16, c: u16) -> u16 = median(a, b, c);
    509 v_lshl_add_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_shl(b).wrapping_add(c);
    510 v_add_lshl_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_shl(c);
    511 v_add3_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_add(c);
    512 v_lshl_or_b32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_shl(b) | c;
    513 v_and_or_b32(a: u32, b: u32, c: u32) -> u32 = a & b | c;
    514 v_or3_b32(a: u32, b: u32, c: u32) -> u32 = a | b | c;
    516 v_mad_u16(a: u16, b: u16, c: u16) -> Exact<u16> = exact(wide(a) * wide(b) + wide(c));
    517 v_mad_i16(a: i16, b: i16, c: i16) -> Exact<i16> = exact(wide(a) * wide(b) + wide(c));
    645 v_mul_lo_u32(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    646 v_mul_hi_u32(a: u32, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32;
    647 v_mul_hi_i32(a: i32, b: i32) -> i32 = ((wide(a) * wide(b)) >> 32) as i32;
    651 v_bcnt_u32_b32(a: u32, b: u32) -> u32 = a.count_ones().wrapping_add(b);
    652 v_mbcnt_lo_u32_b32(a: u32, b: u32, lane: Lane) -> u32 = (joined(0, a) & lanes_below(lane)).count_ones().wrapping_add(b);
    653 v_mbcnt_hi_u32_b32(a: u32, b: u32, lane: Lane) -> u32 = (joined(a, 0) & lanes_below(lane)).count_ones().wrapping_add(b);
    655 v_lshlrev_b64(a: u32, b: u64) -> u64 = b.wrapping_shl(a);
    656 v_lshrrev_b64(a: u32, b: u64) -> u64 = b.wrapping_shr(a);
    657 v_ashrrev_i64(a: u32, b: i64) -> i64 = b.wrapping_shr(a);
    659 v_bfm_b32(a: u32, b: u32) -> u32 = (1u32.wrapping_shl(a) - 1).wrapping_shl(b);
    663 v_cvt_pk_u16_u32(a: u32, b: u32) -> u32 = pack_halves(wide(a).min(0xffff), wide(b).min(0xffff));
    664 v_cvt_pk_i16_i32(a: i32, b: i32) -> u32 = pack_halves(wide(a).clamp(-0x8000, 0x7fff), wide(b).clamp(-0x8000, 0x7fff));
    668 v_add_i32(a: i32, b: i32) -> Exact<i32> = exact(wide(a) + wide(b));
    669 v_sub_i32(a: i32, b: i32) -> Exact<i32> = exact(wide(a) - wide(b));
    670 v_add_i16(a: i16, b: i16) -> Exact<i16> = exact(wide(a) + wide(b));
    671 v_sub_i16(a: i16, b: i16) -> Exact<i16> = exact(wide(a) - wide(b));

    934 v_dot2_i32_i16(a: u32, b: u32, c: i32) -> Exact<i32> = exact(dot(a, b, 16, true) + wide(c));
    935 v_dot2_u32_u16(a: u32, b: u32, c: u32) -> Exact<u32> = exact(dot(a, b, 16, false) + wide(c));
    936 v_dot4_i32_i8(a: u32, b: u32, c: i32) -> Exact<i32> = exact(dot(a, b, 8, true) + wide(c));
    937 v_dot4_u32_u8(a: u32, b: u32, c: u32) -> Exact<u32> = exact(dot(a, b, 8, false) + wide(c));
    938 v_dot8_i32_i4(a: u32, b: u32, c: i32) -> Exact<i32> = exact(dot(a, b, 4, true) + wide(c));
    939 v_dot8_u32_u4(a: u32, b: u32, c: u32) -> Exact<u32> = exact(dot(a, b, 4, false) + wide(c));
};

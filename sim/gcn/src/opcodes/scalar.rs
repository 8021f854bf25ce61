//! Scalar operations. A `Flag` operand and a `bool` result are SCC.

use super::ScalarOp;
use super::math::{leading_sign_bits, or_none, signed_field, unsigned_field};
use crate::value::Flag;

fn nonzero<T: Copy + Default + PartialEq>(value: T) -> (T, bool) {
    (value, value != T::default())
}

fn carrying(sum: u64) -> (u32, bool) {
    (sum as u32, sum >> 32 != 0)
}

fn width(field: u32) -> u32 {
    field >> 16 & 127
}

pub static SOP2: &[ScalarOp] = table! { scalar:
    0 s_add_u32(a: u32, b: u32) -> (u32, bool) = a.overflowing_add(b);
    1 s_sub_u32(a: u32, b: u32) -> (u32, bool) = a.overflowing_sub(b);
    2 s_add_i32(a: i32, b: i32) -> (i32, bool) = a.overflowing_add(b);
    3 s_sub_i32(a: i32, b: i32) -> (i32, bool) = a.overflowing_sub(b);
    4 s_addc_u32(a: u32, b: u32, c: Flag) -> (u32, bool) = a.carrying_add(b, c.0);
    5 s_subb_u32(a: u32, b: u32, c: Flag) -> (u32, bool) = a.borrowing_sub(b, c.0);
    6 s_min_i32(a: i32, b: i32) -> (i32, bool) = (a.min(b), a < b);
    7 s_min_u32(a: u32, b: u32) -> (u32, bool) = (a.min(b), a < b);
    8 s_max_i32(a: i32, b: i32) -> (i32, bool) = (a.max(b), a > b);
    9 s_max_u32(a: u32, b: u32) -> (u32, bool) = (a.max(b), a > b);
    10 s_cselect_b32(a: u32, b: u32, c: Flag) -> u32 = if c.0 { a } else { b };
    11 s_cselect_b64(a: u64, b: u64, c: Flag) -> u64 = if c.0 { a } else { b };
    12 s_and_b32(a: u32, b: u32) -> (u32, bool) = nonzero(a & b);
    13 s_and_b64(a: u64, b: u64) -> (u64, bool) = nonzero(a & b);
    14 s_or_b32(a: u32, b: u32) -> (u32, bool) = nonzero(a | b);
    15 s_or_b64(a: u64, b: u64) -> (u64, bool) = nonzero(a | b);
    16 s_xor_b32(a: u32, b: u32) -> (u32, bool) = nonzero(a ^ b);
    17 s_xor_b64(a: u64, b: u64) -> (u64, bool) = nonzero(a ^ b);
    18 s_andn2_b32(a: u32, b: u32) -> (u32, bool) = nonzero(a & !b);
    19 s_andn2_b64(a: u64, b: u64) -> (u64, bool) = nonzero(a & !b);
    20 s_orn2_b32(a: u32, b: u32) -> (u32, bool) = nonzero(a | !b);
    21 s_orn2_b64(a: u64, b: u64) -> (u64, bool) = nonzero(a | !b);
    22 s_nand_b32(a: u32, b: u32) -> (u32, bool) = nonzero(!(a & b));
    23 s_nand_b64(a: u64, b: u64) -> (u64, bool) = nonzero(!(a & b));
    24 s_nor_b32(a: u32, b: u32) -> (u32, bool) = nonzero(!(a | b));
    25 s_nor_b64(a: u64, b: u64) -> (u64, bool) = nonzero(!(a | b));
    26 s_xnor_b32(a: u32, b: u32) -> (u32, bool) = nonzero(!(a ^ b));
    27 s_xnor_b64(a: u64, b: u64) -> (u64, bool) = nonzero(!(a ^ b));
    28 s_lshl_b32(a: u32, b: u32) -> (u32, bool) = nonzero(a.wrapping_shl(b));
    29 s_lshl_b64(a: u64, b: u32) -> (u64, bool) = nonzero(a.wrapping_shl(b));
    30 s_lshr_b32(a: u32, b: u32) -> (u32, bool) = nonzero(a.wrapping_shr(b));
    31 s_lshr_b64(a: u64, b: u32) -> (u64, bool) = nonzero(a.wrapping_shr(b));
    32 s_ashr_i32(a: i32, b: u32) -> (i32, bool) = nonzero(a.wrapping_shr(b));
    33 s_ashr_i64(a: i64, b: u32) -> (i64, bool) = nonzero(a.wrapping_shr(b));
    34 s_bfm_b32(a: u32, b: u32) -> u32 = (1u32.wrapping_shl(a) - 1).wrapping_shl(b);
    35 s_bfm_b64(a: u32, b: u32) -> u64 = (1u64.wrapping_shl(a) - 1).wrapping_shl(b);
    36 s_mul_i32(a: i32, b: i32) -> i32 = a.wrapping_mul(b);
    37 s_bfe_u32(a: u32, b: u32) -> (u32, bool) = nonzero(unsigned_field(a.into(), b & 31, width(b)) as u32);
    38 s_bfe_i32(a: i32, b: u32) -> (i32, bool) = nonzero(signed_field(a.into(), b & 31, width(b)) as i32);
    39 s_bfe_u64(a: u64, b: u32) -> (u64, bool) = nonzero(unsigned_field(a, b & 63, width(b)));
    40 s_bfe_i64(a: i64, b: u32) -> (i64, bool) = nonzero(signed_field(a, b & 63, width(b)));
    42 s_absdiff_i32(a: i32, b: i32) -> (i32, bool) = nonzero(a.wrapping_sub(b).wrapping_abs());
    44 s_mul_hi_u32(a: u32, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32;
    45 s_mul_hi_i32(a: i32, b: i32) -> i32 = ((i64::from(a) * i64::from(b)) >> 32) as i32;
    46 s_lshl1_add_u32(a: u32, b: u32) -> (u32, bool) = carrying((u64::from(a) << 1) + u64::from(b));
    47 s_lshl2_add_u32(a: u32, b: u32) -> (u32, bool) = carrying((u64::from(a) << 2) + u64::from(b));
    48 s_lshl3_add_u32(a: u32, b: u32) -> (u32, bool) = carrying((u64::from(a) << 3) + u64::from(b));
    49 s_lshl4_add_u32(a: u32, b: u32) -> (u32, bool) = carrying((u64::from(a) << 4) + u64::from(b));
    50 s_pack_ll_b32_b16(a: u32, b: u32) -> u32 = a & 0xffff | b << 16;
    51 s_pack_lh_b32_b16(a: u32, b: u32) -> u32 = a & 0xffff | b & 0xffff_0000;
    52 s_pack_hh_b32_b16(a: u32, b: u32) -> u32 = a >> 16 | b & 0xffff_0000;
};

/// A second operand is the destination's old value.
pub static SOP1: &[ScalarOp] = table! { scalar:
    0 s_mov_b32(a: u32) -> u32 = a;
    1 s_mov_b64(a: u64) -> u64 = a;
    2 s_cmov_b32(a: u32, old: u32, c: Flag) -> u32 = if c.0 { a } else { old };
    3 s_cmov_b64(a: u64, old: u64, c: Flag) -> u64 = if c.0 { a } else { old };
    4 s_not_b32(a: u32) -> (u32, bool) = nonzero(!a);
    5 s_not_b64(a: u64) -> (u64, bool) = nonzero(!a);
    8 s_brev_b32(a: u32) -> u32 = a.reverse_bits();
    9 s_brev_b64(a: u64) -> u64 = a.reverse_bits();
    10 s_bcnt0_i32_b32(a: u32) -> (u32, bool) = nonzero(a.count_zeros());
    11 s_bcnt0_i32_b64(a: u64) -> (u32, bool) = nonzero(a.count_zeros());
    12 s_bcnt1_i32_b32(a: u32) -> (u32, bool) = nonzero(a.count_ones());
    13 s_bcnt1_i32_b64(a: u64) -> (u32, bool) = nonzero(a.count_ones());
    14 s_ff0_i32_b32(a: u32) -> u32 = or_none(a.trailing_ones(), 32);
    15 s_ff0_i32_b64(a: u64) -> u32 = or_none(a.trailing_ones(), 64);
    16 s_ff1_i32_b32(a: u32) -> u32 = or_none(a.trailing_zeros(), 32);
    17 s_ff1_i32_b64(a: u64) -> u32 = or_none(a.trailing_zeros(), 64);
    18 s_flbit_i32_b32(a: u32) -> u32 = or_none(a.leading_zeros(), 32);
    19 s_flbit_i32_b64(a: u64) -> u32 = or_none(a.leading_zeros(), 64);
    20 s_flbit_i32(a: i32) -> u32 = or_none(leading_sign_bits(a.into()) - 32, 32);
    21 s_flbit_i32_i64(a: i64) -> u32 = or_none(leading_sign_bits(a), 64);
    22 s_sext_i32_i8(a: u32) -> i32 = (a as i8).into();
    23 s_sext_i32_i16(a: u32) -> i32 = (a as i16).into();
    24 s_bitset0_b32(a: u32, old: u32) -> u32 = old & !1u32.wrapping_shl(a);
    25 s_bitset0_b64(a: u32, old: u64) -> u64 = old & !1u64.wrapping_shl(a);
    26 s_bitset1_b32(a: u32, old: u32) -> u32 = old | 1u32.wrapping_shl(a);
    27 s_bitset1_b64(a: u32, old: u64) -> u64 = old | 1u64.wrapping_shl(a);
    48 s_abs_i32(a: i32) -> (i32, bool) = nonzero(a.wrapping_abs());
};

pub static SOPC: &[ScalarOp] = table! { scalar:
    0 s_cmp_eq_i32(a: i32, b: i32) -> bool = a == b;
    1 s_cmp_lg_i32(a: i32, b: i32) -> bool = a != b;
    2 s_cmp_gt_i32(a: i32, b: i32) -> bool = a > b;
    3 s_cmp_ge_i32(a: i32, b: i32) -> bool = a >= b;
    4 s_cmp_lt_i32(a: i32, b: i32) -> bool = a < b;
    5 s_cmp_le_i32(a: i32, b: i32) -> bool = a <= b;
    6 s_cmp_eq_u32(a: u32, b: u32) -> bool = a == b;
    7 s_cmp_lg_u32(a: u32, b: u32) -> bool = a != b;
    8 s_cmp_gt_u32(a: u32, b: u32) -> bool = a > b;
    9 s_cmp_ge_u32(a: u32, b: u32) -> bool = a >= b;
    10 s_cmp_lt_u32(a: u32, b: u32) -> bool = a < b;
    11 s_cmp_le_u32(a: u32, b: u32) -> bool = a <= b;
    12 s_bitcmp0_b32(a: u32, b: u32) -> bool = a.wrapping_shr(b) & 1 == 0;
    13 s_bitcmp1_b32(a: u32, b: u32) -> bool = a.wrapping_shr(b) & 1 == 1;
    14 s_bitcmp0_b64(a: u64, b: u32) -> bool = a.wrapping_shr(b) & 1 == 0;
    15 s_bitcmp1_b64(a: u64, b: u32) -> bool = a.wrapping_shr(b) & 1 == 1;
    18 s_cmp_eq_u64(a: u64, b: u64) -> bool = a == b;
    19 s_cmp_lg_u64(a: u64, b: u64) -> bool = a != b;
};

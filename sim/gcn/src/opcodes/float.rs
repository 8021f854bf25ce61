//! Vector operations on floating point, by VOP3 opcode.
//!
//! Operations that hardware approximates (`rcp`, `rsq`, `exp`, ...) are computed to full precision.
//! A division is a fixed sequence from `div_scale` to `div_fixup`, whose scaling only protects the
//! steps in between. So nothing is scaled here, and the last step gives the exact quotient.

use std::f64::consts::TAU;

use half::f16;

use super::VectorOp;
use super::math::{
    exponent, fraction, half_toward_zero, mantissa, max, median_float, min, two_over_pi_segment,
};
use crate::value::Flag;

fn double(value: impl Into<f64>) -> f64 {
    value.into()
}

fn half(value: f64) -> f16 {
    f16::from_f64(value)
}

fn fma_half(a: f16, b: f16, c: f16) -> f16 {
    half(double(a) * double(b) + double(c))
}

/// A product in which zero wins even over infinity and NaN.
pub(super) fn legacy_product(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

fn pack(low: f16, high: f16) -> u32 {
    u32::from(low.to_bits()) | u32::from(high.to_bits()) << 16
}

fn dot(a: u32, b: u32, c: f32) -> f32 {
    let part = |pair: u32, shift: u32| double(f16::from_bits((pair >> shift) as u16));
    (part(a, 0) * part(b, 0) + part(a, 16) * part(b, 16) + double(c)) as f32
}

pub static OPS: &[VectorOp] = table! { vector:
    257 v_add_f32(a: f32, b: f32) -> f32 = a + b;
    258 v_sub_f32(a: f32, b: f32) -> f32 = a - b;
    259 v_subrev_f32(a: f32, b: f32) -> f32 = b - a;
    260 v_fmac_f64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);
    261 v_mul_f32(a: f32, b: f32) -> f32 = a * b;
    266 v_min_f32(a: f32, b: f32) -> f32 = min(a, b) as f32;
    267 v_max_f32(a: f32, b: f32) -> f32 = max(a, b) as f32;
    287 v_add_f16(a: f16, b: f16) -> f16 = a + b;
    288 v_sub_f16(a: f16, b: f16) -> f16 = a - b;
    289 v_subrev_f16(a: f16, b: f16) -> f16 = b - a;
    290 v_mul_f16(a: f16, b: f16) -> f16 = a * b;
    291 v_mac_f16(a: f16, b: f16, c: f16) -> f16 = a * b + c;
    292 v_madmk_f16(a: f16, b: f16, c: f16) -> f16 = a * c + b;
    293 v_madak_f16(a: f16, b: f16, c: f16) -> f16 = a * b + c;
    301 v_max_f16(a: f16, b: f16) -> f16 = half(max(a, b));
    302 v_min_f16(a: f16, b: f16) -> f16 = half(min(a, b));
    307 v_ldexp_f16(a: f16, b: i16) -> f16 = half(libm::scalbn(double(a), b.into()));
    311 v_dot2c_f32_f16(a: u32, b: u32, c: f32) -> f32 = dot(a, b, c);
    315 v_fmac_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);

    323 v_cvt_i32_f64(a: f64) -> i32 = a as i32;
    324 v_cvt_f64_i32(a: i32) -> f64 = a.into();
    325 v_cvt_f32_i32(a: i32) -> f32 = a as f32;
    326 v_cvt_f32_u32(a: u32) -> f32 = a as f32;
    327 v_cvt_u32_f32(a: f32) -> u32 = a as u32;
    328 v_cvt_i32_f32(a: f32) -> i32 = a as i32;
    330 v_cvt_f16_f32(a: f32) -> f16 = f16::from_f32(a);
    331 v_cvt_f32_f16(a: f16) -> f32 = a.into();
    332 v_cvt_rpi_i32_f32(a: f32) -> i32 = (double(a) + 0.5).floor() as i32;
    333 v_cvt_flr_i32_f32(a: f32) -> i32 = a.floor() as i32;
    334 v_cvt_off_f32_i4(a: i32) -> f32 = (a << 28 >> 28) as f32 / 16.0;
    335 v_cvt_f32_f64(a: f64) -> f32 = a as f32;
    336 v_cvt_f64_f32(a: f32) -> f64 = a.into();
    337 v_cvt_f32_ubyte0(a: u32) -> f32 = a.to_le_bytes()[0].into();
    338 v_cvt_f32_ubyte1(a: u32) -> f32 = a.to_le_bytes()[1].into();
    339 v_cvt_f32_ubyte2(a: u32) -> f32 = a.to_le_bytes()[2].into();
    340 v_cvt_f32_ubyte3(a: u32) -> f32 = a.to_le_bytes()[3].into();
    341 v_cvt_u32_f64(a: f64) -> u32 = a as u32;
    342 v_cvt_f64_u32(a: u32) -> f64 = a.into();
    343 v_trunc_f64(a: f64) -> f64 = a.trunc();
    344 v_ceil_f64(a: f64) -> f64 = a.ceil();
    345 v_rndne_f64(a: f64) -> f64 = a.round_ties_even();
    346 v_floor_f64(a: f64) -> f64 = a.floor();
    347 v_fract_f32(a: f32) -> f32 = fraction(a, f32::MANTISSA_DIGITS) as f32;
    348 v_trunc_f32(a: f32) -> f32 = a.trunc();
    349 v_ceil_f32(a: f32) -> f32 = a.ceil();
    350 v_rndne_f32(a: f32) -> f32 = a.round_ties_even();
    351 v_floor_f32(a: f32) -> f32 = a.floor();
    352 v_exp_f32(a: f32) -> f32 = double(a).exp2() as f32;
    353 v_log_f32(a: f32) -> f32 = double(a).log2() as f32;
    354 v_rcp_f32(a: f32) -> f32 = a.recip();
    355 v_rcp_iflag_f32(a: f32) -> f32 = a.recip();
    356 v_rsq_f32(a: f32) -> f32 = double(a).sqrt().recip() as f32;
    357 v_rcp_f64(a: f64) -> f64 = a.recip();
    358 v_rsq_f64(a: f64) -> f64 = a.sqrt().recip();
    359 v_sqrt_f32(a: f32) -> f32 = a.sqrt();
    360 v_sqrt_f64(a: f64) -> f64 = a.sqrt();
    361 v_sin_f32(a: f32) -> f32 = (double(a).fract() * TAU).sin() as f32;
    362 v_cos_f32(a: f32) -> f32 = (double(a).fract() * TAU).cos() as f32;
    368 v_frexp_exp_i32_f64(a: f64) -> i32 = exponent(a);
    369 v_frexp_mant_f64(a: f64) -> f64 = mantissa(a);
    370 v_fract_f64(a: f64) -> f64 = fraction(a, f64::MANTISSA_DIGITS);
    371 v_frexp_exp_i32_f32(a: f32) -> i32 = exponent(a);
    372 v_frexp_mant_f32(a: f32) -> f32 = mantissa(a) as f32;
    377 v_cvt_f16_u16(a: u16) -> f16 = half(a.into());
    378 v_cvt_f16_i16(a: i16) -> f16 = half(a.into());
    379 v_cvt_u16_f16(a: f16) -> u16 = double(a) as u16;
    380 v_cvt_i16_f16(a: f16) -> i16 = double(a) as i16;
    381 v_rcp_f16(a: f16) -> f16 = half(double(a).recip());
    382 v_sqrt_f16(a: f16) -> f16 = half(double(a).sqrt());
    383 v_rsq_f16(a: f16) -> f16 = half(double(a).sqrt().recip());
    384 v_log_f16(a: f16) -> f16 = half(double(a).log2());
    385 v_exp_f16(a: f16) -> f16 = half(double(a).exp2());
    386 v_frexp_mant_f16(a: f16) -> f16 = half(mantissa(a));
    387 v_frexp_exp_i16_f16(a: f16) -> i16 = exponent(a) as i16;
    388 v_floor_f16(a: f16) -> f16 = half(double(a).floor());
    389 v_ceil_f16(a: f16) -> f16 = half(double(a).ceil());
    390 v_trunc_f16(a: f16) -> f16 = half(double(a).trunc());
    391 v_rndne_f16(a: f16) -> f16 = half(double(a).round_ties_even());
    392 v_fract_f16(a: f16) -> f16 = half(fraction(a, f16::MANTISSA_DIGITS));
    393 v_sin_f16(a: f16) -> f16 = half((double(a).fract() * TAU).sin());
    394 v_cos_f16(a: f16) -> f16 = half((double(a).fract() * TAU).cos());

    459 v_fma_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    460 v_fma_f64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);
    464 v_min3_f32(a: f32, b: f32, c: f32) -> f32 = min(min(a, b), c) as f32;
    467 v_max3_f32(a: f32, b: f32, c: f32) -> f32 = max(max(a, b), c) as f32;
    470 v_med3_f32(a: f32, b: f32, c: f32) -> f32 = median_float([a, b, c]) as f32;
    478 v_div_fixup_f32(_estimate: f32, divisor: f32, dividend: f32) -> f32 = dividend / divisor;
    479 v_div_fixup_f64(_estimate: f64, divisor: f64, dividend: f64) -> f64 = dividend / divisor;
    480 v_div_scale_f32(a: f32, _divisor: f32, _dividend: f32) -> (f32, bool) = (a, false);
    481 v_div_scale_f64(a: f64, _divisor: f64, _dividend: f64) -> (f64, bool) = (a, false);
    482 v_div_fmas_f32(a: f32, b: f32, c: f32, _scaled: Flag) -> f32 = a.mul_add(b, c);
    483 v_div_fmas_f64(a: f64, b: f64, c: f64, _scaled: Flag) -> f64 = a.mul_add(b, c);
    490 v_mad_legacy_f16(a: f16, b: f16, c: f16) -> f16 = a * b + c;
    494 v_fma_legacy_f16(a: f16, b: f16, c: f16) -> f16 = fma_half(a, b, c);
    495 v_div_fixup_legacy_f16(_estimate: f16, divisor: f16, dividend: f16) -> f16 = dividend / divisor;
    500 v_min3_f16(a: f16, b: f16, c: f16) -> f16 = half(min(min(a, b), c));
    503 v_max3_f16(a: f16, b: f16, c: f16) -> f16 = half(max(max(a, b), c));
    506 v_med3_f16(a: f16, b: f16, c: f16) -> f16 = half(median_float([a, b, c]));
    515 v_mad_f16(a: f16, b: f16, c: f16) -> f16 = a * b + c;
    518 v_fma_f16(a: f16, b: f16, c: f16) -> f16 = fma_half(a, b, c);
    519 v_div_fixup_f16(_estimate: f16, divisor: f16, dividend: f16) -> f16 = dividend / divisor;
    640 v_add_f64(a: f64, b: f64) -> f64 = a + b;
    641 v_mul_f64(a: f64, b: f64) -> f64 = a * b;
    642 v_min_f64(a: f64, b: f64) -> f64 = min(a, b);
    643 v_max_f64(a: f64, b: f64) -> f64 = max(a, b);
    644 v_ldexp_f64(a: f64, b: i32) -> f64 = libm::scalbn(a, b);
    648 v_ldexp_f32(a: f32, b: i32) -> f32 = libm::scalbnf(a, b);
    658 v_trig_preop_f64(a: f64, b: u32) -> f64 = two_over_pi_segment(a, b & 31);
    662 v_cvt_pkrtz_f16_f32(a: f32, b: f32) -> u32 = pack(half_toward_zero(a), half_toward_zero(b));
    672 v_pack_b32_f16(a: f16, b: f16) -> u32 = pack(a, b);
    673 v_mul_legacy_f32(a: f32, b: f32) -> f32 = legacy_product(a, b);

    928 v_fma_mix_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    929 v_fma_mixlo_f16(a: f32, b: f32, c: f32) -> f16 = f16::from_f32(a.mul_add(b, c));
    930 v_fma_mixhi_f16(a: f32, b: f32, c: f32) -> f16 = f16::from_f32(a.mul_add(b, c));
    931 v_dot2_f32_f16(a: u32, b: u32, c: f32) -> f32 = dot(a, b, c);
};

//! Arithmetic that several operations share.

use half::f16;

pub fn unsigned_field(value: u64, shift: u32, bits: u32) -> u64 {
    value >> shift & !u64::MAX.unbounded_shl(bits)
}

pub fn signed_field(value: i64, shift: u32, bits: u32) -> i64 {
    let unused = 64 - bits.min(64);
    (value >> shift).unbounded_shl(unused).unbounded_shr(unused)
}

/// A bit position, or all ones if the search passed all `bits`.
pub fn or_none(position: u32, bits: u32) -> u32 {
    if position == bits { u32::MAX } else { position }
}

pub fn leading_sign_bits(value: i64) -> u32 {
    (value ^ value >> 63).leading_zeros()
}

pub fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    c.clamp(a.min(b), a.max(b))
}

/// The smaller number, where a NaN loses and -0 is below +0.
pub fn min(a: impl Into<f64>, b: impl Into<f64>) -> f64 {
    let (a, b) = (a.into(), b.into());
    if a == b && a.is_sign_negative() || a < b || b.is_nan() {
        a
    } else {
        b
    }
}

pub fn max(a: impl Into<f64>, b: impl Into<f64>) -> f64 {
    -min(-a.into(), -b.into())
}

pub fn median_float(values: [impl Into<f64>; 3]) -> f64 {
    let [a, b, c] = values.map(Into::into);
    if a.is_nan() || b.is_nan() || c.is_nan() {
        return min(min(a, b), c);
    }
    max(min(a, b), min(max(a, b), c))
}

/// The distance above the floor, kept below 1 in a format of `digits` binary digits.
pub fn fraction(value: impl Into<f64>, digits: u32) -> f64 {
    let value = value.into();
    (value - value.floor()).clamp(0.0, 1.0 - libm::scalbn(1.0, -(digits as i32)))
}

pub fn mantissa(value: impl Into<f64>) -> f64 {
    libm::frexp(value.into()).0
}

pub fn exponent(value: impl Into<f64>) -> i32 {
    libm::frexp(value.into()).1
}

pub fn half_toward_zero(value: f32) -> f16 {
    let nearest = f16::from_f32(value);
    let rounded_away = nearest.to_f32().abs() > value.abs();
    f16::from_bits(nearest.to_bits() - u16::from(rounded_away))
}

/// The first 1201 bits of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b0000,
];

/// The `segment`th 53 bits of 2/π among those that matter for reducing `angle`.
pub fn two_over_pi_segment(angle: f64, segment: u32) -> f64 {
    let biased_exponent = unsigned_field(angle.to_bits(), 52, 11) as u32;
    let skipped = segment * 53 + biased_exponent.saturating_sub(1077);
    let word = |index: u32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    // The largest angles are scaled down by the caller, so that these bits do not underflow.
    let boost = if biased_exponent >= 1968 { 128 } else { 0 };
    libm::scalbn((window >> 75) as f64, boost - 53 - skipped as i32)
}

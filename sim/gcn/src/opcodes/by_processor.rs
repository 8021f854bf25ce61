//! Vector operations that only one processor has, by VOP3 opcode.

use super::VectorOp;
use super::float::legacy_product;

/// Multiplies and adds with two roundings, and without denormals.
fn mad(a: f32, b: f32, c: f32) -> f32 {
    let flush = |value: f32| {
        if value.is_subnormal() {
            0f32.copysign(value)
        } else {
            value
        }
    };
    flush(flush(flush(a) * flush(b)) + flush(c))
}

pub static GFX90A: &[VectorOp] = table! { vector:
    278 v_mac_f32(a: f32, b: f32, c: f32) -> f32 = mad(a, b, c);
    279 v_madmk_f32(a: f32, b: f32, c: f32) -> f32 = mad(a, c, b);
    280 v_madak_f32(a: f32, b: f32, c: f32) -> f32 = mad(a, b, c);
    448 v_mad_legacy_f32(a: f32, b: f32, c: f32) -> f32 = legacy_product(a, b) + c;
    449 v_mad_f32(a: f32, b: f32, c: f32) -> f32 = mad(a, b, c);
};

pub static GFX942: &[VectorOp] = table! { vector:
    279 v_fmamk_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(c, b);
    280 v_fmaak_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    376 v_mov_b64(a: u64) -> u64 = a;
    520 v_lshl_add_u64(a: u64, b: u32, c: u64) -> u64 = (a << (b & 7)).wrapping_add(c);
};

//! Atomic updates, which LDS and vector memory number differently.

use half::f16;

use super::math::{max, min};
use crate::instruction::AtomicOp;
use crate::value::Value;

pub struct Atomic {
    pub code: u32,
    /// The mnemonic without its prefix.
    pub name: &'static str,
    pub size: usize,
    pub op: AtomicOp,
}

macro_rules! atomics {
    ($($code:literal $name:ident<$type:ty>($($arg:ident),*) = $body:expr;)*) => {
        &[$(Atomic {
            code: $code,
            name: stringify!($name),
            size: size_of::<$type>(),
            op: |old, data, second| {
                let [$($arg,)* ..] = [old, data, second].map(<$type>::unpack);
                <$type>::pack($body)
            },
        }),*]
    };
}

fn add_halves(a: u32, b: u32) -> u32 {
    let sum = |shift: u32| f16::unpack((a >> shift).into()) + f16::unpack((b >> shift).into());
    (sum(0).pack() | sum(16).pack() << 16) as u32
}

/// Flat and global atomics.
pub static MEMORY: &[Atomic] = atomics! {
    64 swap<u32>(_old, a) = a;
    65 cmpswap<u32>(old, a, expected) = if old == expected { a } else { old };
    66 add<u32>(old, a) = old.wrapping_add(a);
    67 sub<u32>(old, a) = old.wrapping_sub(a);
    68 smin<i32>(old, a) = old.min(a);
    69 umin<u32>(old, a) = old.min(a);
    70 smax<i32>(old, a) = old.max(a);
    71 umax<u32>(old, a) = old.max(a);
    72 and<u32>(old, a) = old & a;
    73 or<u32>(old, a) = old | a;
    74 xor<u32>(old, a) = old ^ a;
    75 inc<u32>(old, a) = if old >= a { 0 } else { old + 1 };
    76 dec<u32>(old, a) = old.wrapping_sub(1).min(a);
    77 add_f32<f32>(old, a) = old + a;
    78 pk_add_f16<u32>(old, a) = add_halves(old, a);
    79 add_f64<f64>(old, a) = old + a;
    80 min_f64<f64>(old, a) = min(old, a);
    81 max_f64<f64>(old, a) = max(old, a);
    96 swap_x2<u64>(_old, a) = a;
    97 cmpswap_x2<u64>(old, a, expected) = if old == expected { a } else { old };
    98 add_x2<u64>(old, a) = old.wrapping_add(a);
    99 sub_x2<u64>(old, a) = old.wrapping_sub(a);
    100 smin_x2<i64>(old, a) = old.min(a);
    101 umin_x2<u64>(old, a) = old.min(a);
    102 smax_x2<i64>(old, a) = old.max(a);
    103 umax_x2<u64>(old, a) = old.max(a);
    104 and_x2<u64>(old, a) = old & a;
    105 or_x2<u64>(old, a) = old | a;
    106 xor_x2<u64>(old, a) = old ^ a;
    107 inc_x2<u64>(old, a) = if old >= a { 0 } else { old + 1 };
    108 dec_x2<u64>(old, a) = old.wrapping_sub(1).min(a);
};

/// LDS atomics. Adding 32 to the opcode gives the form that returns the old value.
pub static LDS: &[Atomic] = atomics! {
    0 add_u32<u32>(old, a) = old.wrapping_add(a);
    1 sub_u32<u32>(old, a) = old.wrapping_sub(a);
    2 rsub_u32<u32>(old, a) = a.wrapping_sub(old);
    3 inc_u32<u32>(old, a) = if old >= a { 0 } else { old + 1 };
    4 dec_u32<u32>(old, a) = old.wrapping_sub(1).min(a);
    5 min_i32<i32>(old, a) = old.min(a);
    6 max_i32<i32>(old, a) = old.max(a);
    7 min_u32<u32>(old, a) = old.min(a);
    8 max_u32<u32>(old, a) = old.max(a);
    9 and_b32<u32>(old, a) = old & a;
    10 or_b32<u32>(old, a) = old | a;
    11 xor_b32<u32>(old, a) = old ^ a;
    12 mskor_b32<u32>(old, mask, a) = old & !mask | a;
    13 wrxchg_b32<u32>(_old, a) = a;
    16 cmpst_b32<u32>(old, expected, a) = if old == expected { a } else { old };
    17 cmpst_f32<f32>(old, expected, a) = if old == expected { a } else { old };
    18 min_f32<f32>(old, a) = min(old, a) as f32;
    19 max_f32<f32>(old, a) = max(old, a) as f32;
    21 add_f32<f32>(old, a) = old + a;
    64 add_u64<u64>(old, a) = old.wrapping_add(a);
    65 sub_u64<u64>(old, a) = old.wrapping_sub(a);
    66 rsub_u64<u64>(old, a) = a.wrapping_sub(old);
    67 inc_u64<u64>(old, a) = if old >= a { 0 } else { old + 1 };
    68 dec_u64<u64>(old, a) = old.wrapping_sub(1).min(a);
    69 min_i64<i64>(old, a) = old.min(a);
    70 max_i64<i64>(old, a) = old.max(a);
    71 min_u64<u64>(old, a) = old.min(a);
    72 max_u64<u64>(old, a) = old.max(a);
    73 and_b64<u64>(old, a) = old & a;
    74 or_b64<u64>(old, a) = old | a;
    75 xor_b64<u64>(old, a) = old ^ a;
    76 mskor_b64<u64>(old, mask, a) = old & !mask | a;
    77 wrxchg_b64<u64>(_old, a) = a;
    80 cmpst_b64<u64>(old, expected, a) = if old == expected { a } else { old };
    81 cmpst_f64<f64>(old, expected, a) = if old == expected { a } else { old };
    82 min_f64<f64>(old, a) = min(old, a);
    83 max_f64<f64>(old, a) = max(old, a);
    92 add_f64<f64>(old, a) = old + a;
};

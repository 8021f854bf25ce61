//! Single instructions. The expected values are worked out from the PTX manual.

#[allow(dead_code, reason = "other tests use the rest")]
mod common;

use omptarget_sim_core::Rng;

/// Runs `code` in one thread for each set of operands, which it finds in `%d1` to `%d3`. It leaves
/// its result in `%d0`.
fn evaluate(code: &str, operands: &[[u64; 3]]) -> Vec<u64> {
    let body = format!(
        "mad.wide.u32 %mine, %id, 24, %data;
        ld.u64 %d1, [%mine]; ld.u64 %d2, [%mine+8]; ld.u64 %d3, [%mine+16];
        {code}; st.u64 [%mine], %d0;"
    );
    let shape = if operands.len() == 1 {
        [1, 1]
    } else {
        [operands.len() as u32 / 32, 32]
    };
    let finished = common::run(
        &common::module("", &body),
        shape,
        0,
        operands.as_flattened(),
    );
    finished
        .unwrap_or_else(|fault| panic!("{code}: {fault}"))
        .data
        .into_iter()
        .step_by(3)
        .collect()
}

/// Each case is an opcode, its sources, and its result, of which the low `bits` count.
fn check(bits: u32, cases: &[(&str, &str, u64)]) {
    for (opcode, sources, expected) in cases {
        let result = evaluate(&format!("{opcode} %d0, {sources}"), &[[0; 3]])[0];
        assert_eq!(
            result << (64 - bits),
            expected << (64 - bits),
            "{opcode} {sources} gave {result:#x}"
        );
    }
}

#[test]
fn integers() {
    check(
        32,
        &[
            ("mul.hi.s32", "-2, 3", 0xffff_ffff),
            ("mul.hi.u32", "-2, 3", 2),
            ("mad.hi.u32", "-1, -1, 3", 1),
            ("mul24.lo.s32", "0x1ffffff, 5", -5i64 as u64),
            ("mul24.hi.u32", "0x800000, 4", 0x200),
            ("div.s32", "-7, 2", -3i64 as u64),
            ("div.s32", "0x80000000, -1", 0x8000_0000),
            ("rem.s32", "-7, 2", !0),
            ("rem.u32", "-7, 10", 9),
            ("shl.b32", "1, 32", 0),
            ("shr.s32", "0x80000000, 99", !0),
            ("shr.u32", "-1, 28", 15),
            ("min.s32", "0xffffffff, 1", !0),
            ("min.u32", "-1, 1", 1),
            ("abs.s32", "0xfffffffb", 5),
            ("add.sat.s32", "0x7fffffff, 9", 0x7fff_ffff),
            ("sad.s32", "-3, 4, 10", 17),
            ("clz.b32", "0", 32),
            ("clz.b64", "1", 63),
            ("popc.b32", "-1", 32),
            ("brev.b32", "1", 0x8000_0000),
            ("bfind.s32", "-8", 2),
            ("bfind.u32", "0", !0),
            ("bfind.shiftamt.u32", "0x100", 23),
            ("bfe.u32", "0xabcd, 4, 8", 0xbc),
            ("bfe.s32", "0xabcd, 4, 8", 0xffff_ffbc),
            ("bfe.s32", "0x80000000, 28, 8", 0xffff_fff8),
            ("bfe.s32", "-1, 4, 0", 0),
            ("bfi.b32", "0x12, 0xffffffff, 8, 8", 0xffff_12ff),
            ("prmt.b32", "0x332211f0, 0x77665544, 0x8714", 0xff77_1144),
            ("shf.l.wrap.b32", "0x80000000, 1, 33", 3),
            ("shf.r.clamp.b32", "5, 7, 40", 7),
            ("lop3.b32", "0xf0, 0xcc, 0xaa, 0x96", 0x96),
            ("cvt.s32.s8", "0x80", 0xffff_ff80),
            ("cvt.sat.u8.s32", "300", 255),
            ("set.lt.u32.s32", "-1, 0", !0),
            ("slct.b32.s32", "1, 2, -1", 2),
        ],
    );
    check(
        64,
        &[
            ("mul.wide.s32", "0xffffffff, 2", -2i64 as u64),
            ("mul.wide.u32", "-1, 2", 0x1_ffff_fffe),
            ("mul.hi.u64", "-1, -1", -2i64 as u64),
            ("mul.hi.s64", "-1, -1", 0),
            ("cvt.s64.s32", "0x80000000", 0xffff_ffff_8000_0000),
            ("cvt.u64.u32", "-1", 0xffff_ffff),
            ("mov.b64", "{-1, 2}", 0x2_ffff_ffff),
        ],
    );
}

#[test]
fn floats_at_the_edges() {
    check(
        32,
        &[
            ("min.f32", "0f7FC00000, 1.0", 0x3f80_0000),
            ("min.NaN.f32", "1.0, 0f7FC00000", 0x7fc0_0000),
            ("min.f32", "0.0, -0.0", 0x8000_0000),
            ("max.f32", "-0.0, 0.0", 0),
            ("add.rm.f32", "1.0, -1.0", 0x8000_0000),
            ("mul.rz.f32", "0f7F7FFFFF, 2.0", 0x7f7f_ffff),
            ("mul.rp.f32", "0f00000001, 0.25", 1),
            ("mul.ftz.f32", "0f80000001, 4.0", 0x8000_0000),
            ("add.sat.f32", "0.75, 0.75", 0x3f80_0000),
            ("copysign.f32", "-2.0, 1.0", 0xbf80_0000),
            ("cvt.rni.s32.f32", "2.5", 2),
            ("cvt.rmi.s32.f32", "-0.5", !0),
            ("cvt.rzi.u32.f32", "-3.0", 0),
            ("cvt.rzi.s32.f64", "10000000000.0", 0x7fff_ffff),
            ("cvt.rzi.s32.f32", "0f7FC00000", 0),
            ("cvt.rzi.s32.f64", "0d7FF8000000000000", 0x8000_0000),
            ("cvt.rz.f32.u32", "-1", 0x4f7f_ffff),
            ("cvt.rn.f32.u32", "-1", 0x4f80_0000),
            ("cvt.rp.f32.f64", "0d3FF0000000000001", 0x3f80_0001),
            ("cvt.f32.f16", "0xc100", 0xc020_0000),
        ],
    );
    check(
        16,
        &[
            ("cvt.rn.f16.f32", "65520.0", 0x7c00),
            ("cvt.rz.f16.f32", "65520.0", 0x7bff),
            ("add.f16", "0x3c00, 0x3c00", 0x4000),
        ],
    );
    check(
        1,
        &[
            ("setp.ne.f32", "0f7FC00000, 1.0", 0),
            ("setp.neu.f32", "0f7FC00000, 1.0", 1),
            ("setp.equ.f64", "1.0, 2.0", 0),
            ("setp.num.f64", "1.0, 2.0", 1),
            ("setp.eq.ftz.f32", "0f00000001, 0.0", 1),
            ("setp.lt.and.s32", "1, 2, !%d1", 1),
            ("testp.subnormal.f32", "0f00000001", 1),
        ],
    );
}

#[test]
fn carries_chain_into_wide_arithmetic() {
    let mut rng = Rng::new(1);
    let operands: Vec<_> = (0..256).map(|_| [rng.bits(), rng.bits(), 0]).collect();
    let check = |code: &str, expected: fn(u64, u64) -> u64| {
        let code = format!(
            "mov.b64 {{%r2,%r3}}, %d1; mov.b64 {{%r4,%r5}}, %d2; {code}; mov.b64 %d0, {{%r2,%r3}}"
        );
        assert!(
            evaluate(&code, &operands)
                .into_iter()
                .eq(operands.iter().map(|&[a, b, _]| expected(a, b))),
            "{code}"
        );
    };
    check(
        "add.cc.u32 %r2, %r2, %r4; addc.u32 %r3, %r3, %r5",
        u64::wrapping_add,
    );
    check(
        "sub.cc.u32 %r2, %r2, %r4; subc.u32 %r3, %r3, %r5",
        u64::wrapping_sub,
    );
    check(
        "mad.lo.cc.u32 %r2, %r4, %r5, %r2; madc.hi.u32 %r3, %r4, %r5, %r3",
        |a, b| a.wrapping_add((b >> 32) * (b & 0xffff_ffff)),
    );
}

/// Rounding down and up give neighbours with the nearest result among them, and which of the two
/// that is follows from the sign of its exact error.
#[test]
fn directed_rounding_brackets_the_exact_result() {
    let mut rng = Rng::new(2);
    let mut number = || (rng.bits() as i64 as f64) / (1u64 << rng.below(64)) as f64;
    let operands: Vec<_> = (0..1024)
        .map(|_| [number(), number().abs(), number()])
        .collect();
    let bits: Vec<_> = operands
        .iter()
        .map(|operands| operands.map(f64::to_bits))
        .collect();
    // The nearest result, and a number with the sign of the exact result minus that.
    type Reference = fn([f64; 3]) -> (f64, f64);
    let operations: [(&str, &str, Reference); 6] = [
        ("add", "%d1, %d2", |[a, b, _]| {
            (
                a + b,
                if a.abs() > b {
                    b - (a + b - a)
                } else {
                    a - (a + b - b)
                },
            )
        }),
        ("mul", "%d1, %d2", |[a, b, _]| {
            (a * b, a.mul_add(b, -(a * b)))
        }),
        ("fma", "%d1, %d2, 0.0", |[a, b, _]| {
            (a * b, a.mul_add(b, -(a * b)))
        }),
        ("div", "%d1, %d2", |[a, b, _]| {
            (a / b, (-a / b).mul_add(b, a))
        }),
        ("rcp", "%d2", |[_, b, _]| {
            (1.0 / b, (-1.0 / b).mul_add(b, 1.0))
        }),
        ("sqrt", "%d2", |[_, b, _]| {
            (b.sqrt(), (-b.sqrt()).mul_add(b.sqrt(), b))
        }),
    ];
    for (name, sources, reference) in operations {
        let [nearest, down, up, to_zero] = ["rn", "rm", "rp", "rz"]
            .map(|mode| evaluate(&format!("{name}.{mode}.f64 %d0, {sources}"), &bits));
        for (index, &operands) in operands.iter().enumerate() {
            let (result, error) = reference(operands);
            let below = if error < 0.0 {
                result.next_down()
            } else {
                result
            };
            let above = if error > 0.0 {
                result.next_up()
            } else {
                result
            };
            let got =
                [&nearest, &down, &up, &to_zero].map(|results| f64::from_bits(results[index]));
            assert_eq!(
                got,
                [
                    result,
                    below,
                    above,
                    if result > 0.0 { below } else { above }
                ],
                "{name} {operands:?}"
            );
        }
    }
}

#[test]
fn shuffles_and_votes() {
    let lanes: Vec<_> = (0..32).map(|lane| [lane, lane % 3, 0]).collect();
    let check = |code: &str, expected: fn(u64) -> u64| {
        assert_eq!(
            evaluate(code, &lanes),
            (0..32).map(expected).collect::<Vec<_>>(),
            "{code}"
        );
    };
    check("shfl.sync.down.b32 %d0, %d1, 3, 31, -1", |lane| {
        if lane < 29 { lane + 3 } else { lane }
    });
    check("shfl.sync.down.b32 %d0, %d1, 3, 0x181f, -1", |lane| {
        if lane % 8 < 5 { lane + 3 } else { lane }
    });
    check("shfl.sync.up.b32 %d0, %d1, 2, 0, -1", |lane| {
        if lane >= 2 { lane - 2 } else { lane }
    });
    check("shfl.sync.bfly.b32 %d0, %d1, 5, 31, -1", |lane| lane ^ 5);
    check("shfl.sync.idx.b32 %d0, %d1, 1, 0x101f, -1", |lane| {
        lane / 16 * 16 + 1
    });
    check("shfl.sync.up.b32 %d1|%d0, %d1, 2, 0, -1", |lane| {
        (lane >= 2).into()
    });
    check(
        "setp.eq.u32 %p0, %d2, 0; vote.sync.ballot.b32 %d0, %p0, -1",
        |_| 0x4924_9249,
    );
    check(
        "setp.eq.u32 %p0, %d2, 0; vote.sync.all.pred %d0, !%p0, -1",
        |_| 0,
    );
    check("match.any.sync.b32 %d0, %d2, -1", |lane| {
        0x4924_9249 << (lane % 3) & 0xffff_ffff
    });
    check("vote.sync.ballot.b32 %d0, -1, -1", |_| 0xffff_ffff);
    check(
        "setp.eq.u32 %p0, %d2, 0; not.pred %p0, %p0; vote.sync.ballot.b32 %d0, %p0, -1",
        |_| 0xb6db_6db6,
    );
    // Every lane is true, though only some came by it through `not`.
    let all_true = "setp.eq.u32 %p1, %d2, 0; setp.ne.u32 %p0, %d2, 0; @%p1 not.pred %p0, %p0";
    check(
        &format!("{all_true}; vote.sync.uni.pred %d0, %p0, -1"),
        |_| 1,
    );
    check(
        &format!("{all_true}; vote.sync.uni.pred %d0, !%p0, -1"),
        |_| 1,
    );
    check(
        &format!("{all_true}; vote.sync.uni.pred %d0, %p1, -1"),
        |_| 0,
    );
}

//! Thread-instructions a second, with every access checked.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/common/mod.rs"]
mod common;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// `y[i] += a * x[i]` as a grid-stride loop, in the form that clang gives it, run 16 times over.
const AXPY: &str = "
    mov.u32 %r2, %nctaid.x; mul.lo.s32 %r2, %r2, %r0; mov.u32 %r5, 0;
again:
    mov.u32 %r3, %id;
next:
    mul.wide.s32 %d0, %r3, 8; add.s64 %d1, %data, %d0;
    ld.global.f64 %d2, [%d1]; ld.global.f64 %d3, [%d1+262144];
    fma.rn.f64 %d4, %d2, 0d4000000000000000, %d3;
    st.global.f64 [%d1+262144], %d4;
    add.s32 %r3, %r3, %r2; setp.lt.s32 %p0, %r3, 32768; @%p0 bra next;
    add.s32 %r5, %r5, 1; setp.lt.s32 %p1, %r5, 16; @%p1 bra again;";

fn throughput(criterion: &mut Criterion) {
    let (ptx, data) = (common::module("", AXPY), vec![0; 2 * 32768]);
    let mut group = criterion.benchmark_group("simulated_axpy");
    for (name, shape) in [("full_warps", [16, 128]), ("one_thread", [1, 1])] {
        let run = || common::run(&ptx, shape, 0, &data).unwrap().instructions;
        group
            .sample_size(20)
            .throughput(Throughput::Elements(run()));
        group.bench_function(name, |bencher| bencher.iter(run));
    }
}

criterion_group!(benches, throughput);
criterion_main!(benches);

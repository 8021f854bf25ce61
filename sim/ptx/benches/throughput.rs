//! Thread-instructions a second, with every access checked.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/common/mod.rs"]
mod common;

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

/// Processor time, which unlike the clock does not depend on what else the machine runs.
fn seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
}

fn main() {
    let (ptx, data) = (common::module("", AXPY), vec![0; 2 * 32768]);
    for (name, shape) in [("full warps", [16, 128]), ("one thread", [1, 1])] {
        let (start, mut instructions) = (seconds(), 0);
        while seconds() - start < 2.0 {
            instructions += common::run(&ptx, shape, 0, &data).unwrap().instructions;
        }
        let rate = instructions as f64 / (seconds() - start) / 1e6;
        println!("{name}: {rate:.0} million thread-instructions a second");
    }
}

//! LLVM's own device runtime and host library run, so the simulator is not fitted to ours.

use omptarget_testkit::{Target, build_with_llvm_19s_runtime, tempdir};

#[test]
fn llvm_19s_device_runtime_runs_under_both_host_libraries() {
    let directory = tempdir().unwrap();
    for part in 1..=3 {
        let binary = build_with_llvm_19s_runtime(
            "sim/hsa/tests/llvm_runtime.c",
            Target::GFX90A,
            &[
                "-nogpulib",
                "-lomptarget.devicertl",
                &format!("-DPART={part}"),
            ],
            directory.path().join(format!("part{part}")),
        );
        binary.run().seed(part).finish().assert_success();
        // LLVM 22's library gives this device runtime no heap.
        if part != 3 {
            binary.run().upstream().seed(part).finish().assert_success();
        }
    }
}

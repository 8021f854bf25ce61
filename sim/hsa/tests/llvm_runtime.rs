//! LLVM's own device runtime and host library run, so the simulator is not fitted to ours.

use omptarget_testkit::{Binary, Target, build_dir, checkout, clean_command, execute, tempdir};

#[test]
fn llvm_19s_device_runtime_runs_under_both_host_libraries() {
    let directory = tempdir().unwrap();
    let upstream = build_dir().join("upstream-19/usr/lib/llvm-19/lib");
    for part in 1..=3 {
        let path = directory.path().join(format!("part{part}"));
        let mut clang = clean_command("clang-19");
        clang
            .current_dir(checkout())
            .args([
                "-O2",
                "-fopenmp",
                "--offload-arch=gfx90a",
                "-nogpulib",
                "-Itests/programs",
            ])
            .args([
                "sim/hsa/tests/llvm_runtime.c",
                &format!("-DPART={part}"),
                "-lomptarget.devicertl",
            ])
            .arg(format!(
                "-isystem{}",
                upstream.join("clang/19/include").display()
            ))
            .arg(format!("-L{}", upstream.display()));
        execute(clang.arg("-o").arg(&path)).assert_success();

        let binary = Binary {
            path,
            target: Target::GFX90A,
        };
        binary.run().seed(part).finish().assert_success();
        // LLVM 22's library gives this device runtime no heap.
        if part != 3 {
            binary.run().upstream().seed(part).finish().assert_success();
        }
    }
}

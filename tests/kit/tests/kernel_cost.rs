//! What the device runtime costs a kernel, against upstream 19's and against plain CUDA.

use std::os::unix::fs::symlink;
use std::{fs, str};

use omptarget_testkit::{
    Binary, Build, Compiler, Target, build_dir, checkout, clean_command, execute, tempdir,
};
use regex_lite::Regex;

/// Each kernel's registers and bytes of shared memory with upstream 19's device runtime, for sm_90.
const UPSTREAM: [(&str, u32, u32); 3] = [("triad", 28, 0), ("dot", 32, 136), ("stencil", 30, 0)];

const NEIGHBOURS: &str = "tests/kit/tests/fixtures/costly_neighbours.c";

fn loops(target: Target, compiler: u32) -> Build {
    Build::new("tests/kit/tests/fixtures/spmd_loops.c")
        .target(target)
        .compiler(Compiler(compiler))
}

/// Each kernel's stack bytes, registers and bytes of shared memory, and whether any has a call.
fn resources(program: &Binary) -> ([[u32; 3]; 3], bool) {
    let program = fs::read(&program.path).unwrap();
    let image = omptarget_image::find_images(&program).unwrap()[0].payload;
    let ptx = str::from_utf8(image).unwrap().trim_end_matches('\0');

    let dir = tempdir().unwrap();
    fs::write(dir.path().join("loops.ptx"), ptx).unwrap();
    let report = execute(
        clean_command(build_dir().join("cuda/bin/ptxas"))
            .current_dir(&dir)
            .args(["-v", "-arch", "sm_90", "loops.ptx"]),
    );
    let report = &report.assert_success().stderr;
    let figures = UPSTREAM.map(|(kernel, ..)| {
        let pattern = format!(
            r"properties for \w+_{kernel}_l\d+\s+(\d+) bytes stack frame.*\n.*Used (\d+) registers(?:.*?(\d+) bytes smem)?"
        );
        let found = Regex::new(&pattern).unwrap().captures(report).unwrap();
        [1, 2, 3].map(|i| found.get(i).map_or(0, |n| n.as_str().parse().unwrap()))
    });
    (
        figures,
        Regex::new(r"(?m)^\s*call\b").unwrap().is_match(ptx),
    )
}

#[test]
fn nothing_of_the_runtime_survives_in_the_kernels() {
    for compiler in [22, 19] {
        let (figures, has_calls) = resources(&loops(Target::SM_90_PTX, compiler).binary());
        assert!(!has_calls);
        for (&[stack, registers, shared], (kernel, most_registers, most_shared)) in
            figures.iter().zip(UPSTREAM)
        {
            println!("clang {compiler}, {kernel}: {registers} registers, {shared} shared bytes");
            assert!(
                stack == 0 && registers <= most_registers && shared <= most_shared,
                "{kernel} by clang {compiler}: {figures:?}"
            );
        }
    }
}

#[test]
fn what_other_kernels_use_costs_the_loops_nothing() {
    for compiler in [22, 19] {
        let alone = loops(Target::SM_90_PTX, compiler);
        let crowded = alone.clone().source(NEIGHBOURS).binary();
        let alone = alone.binary();
        assert_eq!(
            resources(&crowded).0,
            resources(&alone).0,
            "clang {compiler}"
        );
        for (kernel, ..) in UPSTREAM {
            let [alone, crowded] = [&alone, &crowded].map(|p| instructions_per_element(p, kernel));
            assert!(
                crowded <= alone,
                "{kernel} by clang {compiler}: {crowded} > {alone}"
            );
        }
    }
}

#[test]
fn a_long_kernel_does_not_stop_the_others_being_optimised() {
    let alone = loops(Target::SM_90_PTX, 22);
    let programs = format!("-I{}", checkout().join("tests/programs").display());
    let crowded = (alone.clone())
        .source("tests/kit/tests/fixtures/long_neighbours.c")
        .flags(["-fopenmp-version=52", &programs]);
    assert_eq!(resources(&crowded.binary()).0, resources(&alone.binary()).0);
}

fn instructions_per_element(program: &Binary, kernel: &str) -> f64 {
    const STEP: u32 = 32768;
    let [fewer, more] = [STEP, 2 * STEP].map(|elements| {
        let run = program.run().args([kernel, &elements.to_string()]);
        let outcome = run.count_calls().finish();
        outcome.assert_success().stats["cuda"]["instructions"]
            .as_f64()
            .unwrap()
    });
    (more - fewer) / f64::from(STEP)
}

#[test]
fn loops_execute_no_more_instructions_than_with_upstreams_runtime() {
    // Alone in a directory, since upstream's host libraries lie beside it.
    let upstream_dir = build_dir().join("upstream-19-device-runtime");
    let archive = "libomptarget.devicertl.a";
    if !upstream_dir.exists() {
        fs::create_dir(&upstream_dir).unwrap();
        let unpacked = build_dir().join("upstream-19/usr/lib/llvm-19/lib");
        symlink(unpacked.join(archive), upstream_dir.join(archive)).unwrap();
    }
    let upstream = loops(Target::SM_90, 19)
        .flags([format!("-L{}", upstream_dir.display())])
        .binary();
    let ours = [19, 22].map(|compiler| loops(Target::SM_90, compiler).binary());

    for (kernel, largest_share) in [("triad", 1.0), ("dot", 0.25), ("stencil", 1.0)] {
        let theirs = instructions_per_element(&upstream, kernel);
        let ours = ours.each_ref().map(|p| instructions_per_element(p, kernel));
        println!("{kernel}: upstream {theirs:.1}, ours by clang 19 and 22 {ours:.1?}");
        assert!(
            ours.iter().all(|&n| n <= largest_share * theirs),
            "{kernel}"
        );
    }
}

/// Each shape's elements, the PTX instructions per element of its twin in plain CUDA (by nvcc 13.0),
/// and the most that ours may execute on sm_90 and on gfx90a.
const SHAPES: [(&str, u32, f64, [f64; 2]); 6] = [
    ("flat", 1 << 19, 18.0, [24.0, 35.5]),
    ("row_sums_1024", 1 << 19, 19.0, [13.0, 21.0]),
    ("row_sums_32", 1 << 19, 97.0, [136.5, 174.0]),
    ("row_scale", 1 << 19, 12.0, [13.0, 24.5]),
    ("collapse3", 1 << 18, 51.0, [97.0, 183.0]),
    ("atomic_bins", 1 << 17, 20.0, [40.0, 55.0]),
];

#[test]
fn loop_shapes_stay_close_to_cuda() {
    for (index, (target, driver)) in [(Target::SM_90, "cuda"), (Target::GFX90A, "hsa")]
        .into_iter()
        .enumerate()
    {
        let build = Build::new("tests/kit/tests/fixtures/loop_shapes.c").flags(["-O3"]);
        let program = build.target(target.clone()).binary();
        for (shape, elements, cuda, most) in SHAPES {
            let outcome = program.run().args([shape]).count_calls().finish();
            let total = outcome.assert_success().stats[driver]["instructions"].as_f64();
            let ours = total.unwrap() / f64::from(elements);
            println!("{shape} on {target}: {ours:.1}");
            assert!(ours <= most[index], "{shape} on {target}: {ours}");
            if target == Target::SM_90 && (shape == "flat" || shape.starts_with("row_")) {
                assert!(ours <= 1.5 * cuda, "{shape}: {ours} against CUDA's {cuda}");
            }
        }
    }
}

#[test]
fn a_kernel_that_might_print_keeps_its_occupancy() {
    // sm_90 hands out registers in eights, and the driver's own printf takes 34. gfx90a is full
    // with up to 64.
    for (target, most) in [(Target::SM_90, 40), (Target::GFX90A, 64)] {
        let build = Build::new("tests/kit/tests/fixtures/might_print.c").target(target.clone());
        let program = fs::read(build.binary().path).unwrap();
        let image = omptarget_image::find_images(&program).unwrap()[0].payload;
        let image = omptarget_image::Image::parse(image).unwrap();
        let registers = image.kernels().unwrap()[0].registers.unwrap();
        assert!(registers <= most, "{registers} registers on {target}");
    }
}

//! What only the AMDGPU plugin does, on the simulated gfx90a.

use omptarget_testkit::{Binary, Build, Run, Target};

fn services() -> Build {
    Build::new("tests/kit/tests/fixtures/amdgpu_services.c").target(Target::GFX90A)
}

fn run(arguments: &str) -> Run {
    services()
        .binary()
        .run()
        .args(arguments.split(' '))
        .env("OMPTARGET_SIM_STRICT", "1")
}

/// Packets, copies and waits for one construct in the steady state.
fn steady_state(program: &Binary, scenario: &str, adjust: fn(Run) -> Run) -> [f64; 3] {
    let [fewer, more] = ["10", "20"].map(|repetitions| {
        let outcome = adjust(program.run())
            .args([scenario, repetitions])
            .count_calls()
            .finish();
        outcome.assert_success().stats["hsa"].clone()
    });
    ["packets", "copies", "waits"]
        .map(|figure| (more[figure].as_f64().unwrap() - fewer[figure].as_f64().unwrap()) / 10.0)
}

#[test]
fn constructs_need_no_more_packets_copies_or_waits_than_upstreams() {
    let program = Build::new("benches/programs/driver_calls.c")
        .target(Target::GFX90A)
        .binary();
    for (scenario, expected) in [
        ("present", [1, 0, 1]),
        ("reduce", [1, 0, 1]),
        ("map_small", [2, 2, 1]),
        ("map_medium", [2, 2, 1]),
        ("column", [0, 1, 1]),
    ] {
        let ours = steady_state(&program, scenario, |run| run);
        let upstream = steady_state(&program, scenario, Run::upstream);
        println!("{scenario}: ours {ours:?}, upstream {upstream:?}");
        assert_eq!(ours, expected.map(f64::from), "{scenario}");
        assert!(
            ours.iter()
                .zip(upstream)
                .all(|(&ours, upstream)| ours <= upstream),
            "{scenario}"
        );
    }
}

#[test]
fn maps_share_memory_only_with_xnack_on_an_apu_or_on_request() {
    for (variables, expected) in [
        ("HSA_XNACK", "copies"),
        ("OMPTARGET_SIM_APU", "copies"),
        ("OMPX_APU_MAPS", "copies"),
        ("HSA_XNACK OMPTARGET_SIM_APU", "shares"),
        ("HSA_XNACK OMPX_APU_MAPS", "shares"),
    ] {
        let outcome = variables
            .split(' ')
            .fold(run("maps"), |run, name| run.env(name, "1"))
            .finish();
        assert_eq!(
            outcome.assert_success().stdout.trim(),
            expected,
            "{variables}"
        );
    }
}

#[test]
fn unified_shared_memory_needs_xnack() {
    let program = services().flags(["-fopenmp-force-usm"]).binary();
    program
        .run()
        .arg("maps")
        .env("HSA_XNACK", "1")
        .finish()
        .assert_success()
        .assert_stdout("shares");
    program
        .run()
        .arg("maps")
        .finish()
        .assert_fails_with("requires unified_shared_memory.*HSA_XNACK=1");
}

#[test]
fn the_image_must_agree_with_the_gpus_xnack_setting() {
    let mut program = services().target(Target::new("gfx90a:xnack+")).binary();
    program.target = Target::GFX90A;
    program
        .run()
        .arg("maps")
        .env("HSA_XNACK", "1")
        .finish()
        .assert_success()
        .assert_stdout("copies");
    program
        .run()
        .arg("maps")
        .finish()
        .assert_fails_with(r"(?s)gfx90a:xnack\+")
        .assert_stderr("xnack-");
}

#[test]
fn an_old_rocm_runs_code_object_version_5() {
    let on_rocm = |version, program: Build| {
        let run = program.binary().run().arg("maps");
        run.env("OMPTARGET_SIM_ROCM_VERSION", version).finish()
    };
    on_rocm("5.7", services().flags(["-mcode-object-version=5"]))
        .assert_success()
        .assert_stdout("copies");
    on_rocm("6.1", services()).assert_fails_with("before 6.2 needs -mcode-object-version=5");
    on_rocm("6.2", services()).assert_success();
}

#[test]
fn threads_that_share_a_queue_ring_its_doorbell_in_order() {
    let run = run("threads").env("LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES", "1");
    run.seed(1).finish().assert_success();
}

#[test]
fn copies_alternate_between_the_engines_that_are_available() {
    let alternating = || run("copies").env("LIBOMPTARGET_AMDGPU_USE_MULTIPLE_SDMA_ENGINES", "1");
    let outcome = alternating().count_calls().finish();
    let by_engine = &outcome.assert_success().stats["hsa"]["copies_by_engine"];
    assert!(
        ["0", "1"]
            .iter()
            .all(|engine| by_engine[engine].as_u64() >= Some(10)),
        "{by_engine}"
    );
    // Now both are busy at times.
    alternating().seed(1).finish().assert_success();
}

#[test]
fn the_default_stack_is_as_large_as_upstreams() {
    run("recurse").finish().assert_success();
    let small = run("recurse").env("LIBOMPTARGET_STACK_SIZE", "4K");
    small.finish().assert_fails_with("stack overflow");
}

#[test]
fn output_wraps_around_its_ring_in_order_with_the_hosts() {
    let outcome = run("print 30 8")
        .env("OMPTARGET_AMDGPU_PRINTF_SIZE", "4k")
        .finish();
    let kernel = |kernel| {
        (0..30)
            .map(move |line| format!("{kernel} {line} gpu\n"))
            .chain([format!("{kernel} host\n")])
    };
    assert_eq!(
        outcome.assert_success().stdout,
        (0..8).flat_map(kernel).collect::<String>()
    );
}

#[test]
fn output_that_finds_no_room_is_counted_on_any_link() {
    for has_atomics in ["on", "off"] {
        // One wavefront claims room for all its lines before the host can take any.
        let outcome = run("burst")
            .env("OMPTARGET_SIM_HOST_ATOMICS", has_atomics)
            .env("OMPTARGET_AMDGPU_PRINTF_SIZE", "4096")
            .finish();
        let lost = 64 - outcome.assert_success().stdout.matches("gpu").count();
        outcome.assert_stdout(r"^ +0 gpu$").assert_stderr(&format!(
            "{lost} printf calls .* OMPTARGET_AMDGPU_PRINTF_SIZE"
        ));
    }
}

#[test]
fn the_heap_has_the_size_asked_for() {
    run("malloc 9000000").finish().assert_stdout("null");
    run("malloc 9000000")
        .env("LIBOMPTARGET_HEAP_SIZE", "32 MB")
        .finish()
        .assert_stdout("allocated");
    run("malloc 1")
        .env("LIBOMPTARGET_HEAP_SIZE", "900G")
        .finish()
        .assert_fails_with("LIBOMPTARGET_HEAP_SIZE");
}

#[test]
fn a_bad_setting_is_named_and_ignored() {
    for (name, value) in [
        ("LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES", "0"),
        ("LIBOMPTARGET_STACK_SIZE", "-1"),
    ] {
        run("maps")
            .env(name, value)
            .finish()
            .assert_success()
            .assert_stderr(&format!("ignoring {name}"));
    }
}

#[test]
fn a_forked_child_is_refused_and_its_parent_goes_on() {
    let outcome = run("fork").finish();
    assert_eq!(
        outcome.assert_success().stdout,
        "copies\nthe child failed\ncopies\n"
    );
    outcome.assert_stderr("forked after its parent");
}

#[test]
fn the_same_switch_serves_grace_hopper() {
    let program = services().target(Target::SM_90).binary();
    for (variables, expected) in [
        ("OMPTARGET_SIM_APU", "copies"),
        ("OMPX_APU_MAPS OMPTARGET_SIM_UNIFIED_MEMORY", "copies"),
        ("OMPX_APU_MAPS OMPTARGET_SIM_APU", "shares"),
    ] {
        let run = program.run().arg("maps");
        let run = (variables.split(' ')).fold(run, |run, name| run.env(name, "1"));
        run.finish().assert_success().assert_stdout(expected);
    }
}

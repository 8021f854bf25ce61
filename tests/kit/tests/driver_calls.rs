//! How many CUDA calls a construct makes, and what happens when any one driver call fails.

use std::time::Duration;

use omptarget_testkit::{Build, Target};

#[test]
fn steady_state_constructs_make_the_fewest_calls() {
    let program = Build::new("benches/programs/driver_calls.c")
        .target(Target::SM_90)
        .binary();
    // Those that make new mappings record an event, which other constructs can wait for.
    for (scenario, calls) in [
        ("present", 2),
        ("reduce", 2),
        ("map_small", 5),
        ("map_medium", 5),
        ("column", 2),
    ] {
        assert_eq!(
            program.steady_state_calls(scenario, |run| run),
            f64::from(calls),
            "{scenario}"
        );
        program
            .run()
            .args([scenario, "3"])
            .upstream()
            .finish()
            .assert_success();
    }
}

#[test]
fn no_failing_cuda_call_gives_a_hang_a_crash_or_a_wrong_answer() {
    fail_each_call(Target::new("sm_90,sm_90"), r"cu[A-Z]\w+");
}

#[test]
fn no_failing_hsa_call_gives_a_hang_a_crash_or_a_wrong_answer() {
    fail_each_call(Target::new("gfx90a,gfx90a"), r"hsa_\w+");
}

fn fail_each_call(target: Target, call_pattern: &str) {
    let program = Build::new("tests/kit/tests/inputs/many_constructs.c")
        .target(target)
        .binary();
    let calls: u64 = program
        .run()
        .count_calls()
        .finish()
        .assert_success()
        .calls
        .values()
        .sum();
    let mut noticed = 0;
    for call in 1..=calls {
        let run = program.run().env("OMPTARGET_SIM_FAIL", call.to_string());
        let outcome = run.time_limit(Duration::from_secs(60)).finish();
        if !outcome.succeeded() {
            assert_ne!(outcome.code(), Some(99), "call {call} gave a wrong answer");
            outcome.assert_fails_with(&format!("omptarget (error|warning): (?s).*{call_pattern}"));
            noticed += 1;
        }
    }
    assert!(
        noticed > calls / 2,
        "only {noticed} of {calls} failures mattered"
    );
}

#[test]
fn host_memory_is_locked_while_it_is_mapped_on_request() {
    let program = Build::new("tests/programs/mapping/locked_host_buffers.c")
        .target(Target::SM_90)
        .binary();
    let run = |value| {
        program
            .run()
            .env("LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS", value)
    };
    for (value, mappings) in [("off", None), (" ON", Some(5)), ("Mandatory", Some(5))] {
        let outcome = run(value).count_calls().finish();
        outcome.assert_success();
        for call in ["cuMemHostRegister", "cuMemHostUnregister"] {
            assert_eq!(outcome.calls.get(call).copied(), mappings, "{value}");
        }
    }
    let refused = |value| {
        run(value)
            .env("OMPTARGET_SIM_FAIL", "cuMemHostRegister:2")
            .finish()
    };
    refused("on").assert_success();
    refused("mandatory").assert_fails_with(r"cannot lock .*262144 bytes.*is mandatory");
}

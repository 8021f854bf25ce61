//! Which constructs wait for the GPU, and which copy, counted on both simulators.

use omptarget_testkit::{Binary, Build, Outcome, Run, Target, omptarget};

const GPUS: [Target; 2] = [Target::SM_90, Target::GFX90A];
/// Stands for the HSA waits that did not time out, as a long one does on a busy machine.
const HSA_WAITS: &str = "HSA's waits";
/// Polling is counted too, so that it cannot stand in for a wait.
const WAITS: [&str; 3] = ["Synchronize", "Query", HSA_WAITS];
const COPIES: [&str; 2] = ["cuMemcpy", "async_copy"];

fn count(outcome: &Outcome, names: &[&str]) -> u64 {
    let calls = outcome.assert_success().calls.iter();
    let matching = calls.filter(|(call, _)| names.iter().any(|name| call.contains(name)));
    let of_hsa = outcome.stats["hsa"]["waits"]
        .as_u64()
        .filter(|_| names.contains(&HSA_WAITS));
    matching.map(|(_, count)| *count).chain(of_hsa).sum()
}

/// What ten more repetitions add.
fn in_ten(program: &Binary, scenario: &str, names: &[&str], adjust: fn(Run) -> Run) -> u64 {
    let [few, more] = ["10", "20"].map(|repetitions| {
        let run = adjust(program.run()).args([scenario, repetitions]);
        count(&run.count_calls().finish(), names)
    });
    more - few
}

fn build(source: &str, target: Target) -> Binary {
    Build::new(source).target(target).flags(["-g"]).binary()
}

#[test]
fn a_time_step_waits_once_when_it_runs_ahead() {
    for target in GPUS {
        let program = build("benches/programs/time_steps.c", target);
        for scenario in ["blocking", "chained"] {
            assert_eq!(
                in_ten(&program, scenario, &WAITS, Run::ahead),
                10,
                "{scenario}"
            );
        }
        let switched_off = |run: Run| run.env("OMPTARGET_RUN_AHEAD", " OFF");
        assert_eq!(in_ten(&program, "blocking", &WAITS, switched_off), 110);
    }
}

#[test]
fn only_regions_that_the_host_could_see_wait() {
    for target in GPUS {
        let program = build("tests/kit/tests/inputs/waits.c", target);
        let waits = |scenario| in_ten(&program, scenario, &WAITS, Run::ahead);
        for unseen in [
            "plain",
            "with_temporary",
            "asked_if_present",
            "address_gone",
            "freed",
        ] {
            assert_eq!(waits(unseen), 0, "{unseen}");
        }
        for seen in [
            "printing",
            "use_device_ptr",
            "mapped_ptr",
            "allocated",
            "foreign_argument",
            "foreign_member",
        ] {
            assert_eq!(waits(seen), 10, "{seen}");
        }
        let long_run = program
            .run()
            .ahead()
            .args(["plain", "1030"])
            .count_calls()
            .finish();
        let short_run = program
            .run()
            .ahead()
            .args(["plain", "6"])
            .count_calls()
            .finish();
        assert_eq!(
            count(&long_run, &WAITS) - count(&short_run, &WAITS),
            4,
            "the queue is bounded"
        );
    }
}

#[test]
fn a_value_that_may_be_a_host_address_waits_where_the_gpu_reaches_those() {
    let program = build("tests/kit/tests/inputs/waits.c", Target::SM_90);
    let with_hmm = |run: Run| run.ahead().env("OMPTARGET_SIM_UNIFIED_MEMORY", "1");
    assert_eq!(in_ten(&program, "plain", &WAITS, with_hmm), 10);
    assert_eq!(in_ten(&program, "with_temporary", &WAITS, with_hmm), 0);
}

#[test]
fn only_the_results_of_a_reduction_are_used_in_place() {
    for target in GPUS {
        let program = build("tests/kit/tests/inputs/waits.c", target);
        let copies = |scenario| in_ten(&program, scenario, &COPIES, |run| run);
        for in_place in ["reduce_two", "reduce_section"] {
            assert_eq!(copies(in_place), 0, "{in_place}");
        }
        for copied in [
            "reduce_beside_counter",
            "reduce_beside_counter_in_padding",
            "reduce_global_beside_counter",
            "reduce_with_alias",
        ] {
            assert_eq!(copies(copied), 20, "{copied}");
        }
    }
}

#[test]
fn the_profile_says_when_running_ahead_would_help() {
    let program = build("tests/kit/tests/inputs/waits.c", Target::SM_90);
    let report = |scenario| {
        let mut profile = omptarget();
        profile
            .args(["profile", "--sim", "sm_90", "--"])
            .arg(&program.path);
        let outcome = omptarget_testkit::execute(profile.args([scenario, "12"]));
        outcome.assert_success().stderr.clone()
    };
    assert!(report("plain").contains("12 of the 12 regions. With --run-ahead"));
    assert!(!report("allocated").contains("--run-ahead"));
}

#[test]
fn large_copies_are_staged_unless_pinned_or_short_of_processors() {
    const CHUNKS: u64 = 16;
    for target in GPUS {
        let program = build("tests/kit/tests/inputs/large_copies.c", target);
        let copies = |run: Run, memory, choice| {
            let run = run.arg(memory).env("OMPTARGET_LARGE_COPIES", choice);
            count(&run.count_calls().finish(), &COPIES)
        };
        let plain = copies(program.run(), "pageable", " Driver");
        assert_eq!(
            copies(program.run(), "pageable", "staged"),
            plain + 3 * (CHUNKS - 1)
        );
        assert_eq!(copies(program.run(), "pinned", "staged"), plain);
        // SAFETY: it has no requirements.
        let only = unsafe { libc::sched_getcpu() }.to_string();
        let on_one_core = program.run().wrapper(["taskset", "-c", &only]);
        assert_eq!(copies(on_one_core, "pageable", "auto"), plain);
    }
}

#[test]
fn the_log_gives_the_outcome_of_timing_both_ways() {
    let program = build("tests/kit/tests/inputs/large_copies.c", Target::SM_90);
    let run = program
        .run()
        .arg("pageable")
        .env("LIBOMPTARGET_INFO", "transfers");
    let outcome = run.finish();
    let is_timed = outcome
        .assert_success()
        .stderr
        .contains("large copies to the device");
    let processors = std::thread::available_parallelism().unwrap().get();
    assert!(is_timed || processors == 1, "{outcome}");
}

#[test]
fn a_nowait_copy_overlaps_a_kernel_that_the_same_thread_started() {
    for target in GPUS {
        let program = build("tests/kit/tests/inputs/large_copies.c", target);
        for choice in ["driver", "staged"] {
            let run = program
                .run()
                .arg("overlapped")
                .env("OMPTARGET_LARGE_COPIES", choice);
            run.env("LIBOMP_USE_HIDDEN_HELPER_TASK", "0")
                .finish()
                .assert_success();
        }
    }
}

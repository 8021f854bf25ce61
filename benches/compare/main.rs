//! `make bench`: one binary on our library and on upstream's, in turns.
//!
//! It prints Markdown tables, marks each target that is missed, and redraws `build/overhead.svg`.

mod chart;
mod measure;

use omptarget_testkit::{Build, Target, build_dir};

use measure::{
    Figures, Library, Listener, compile, figures, listened_to, median, on_this_core, start_up,
};

/// Each figure is the median of this many runs.
const ROUNDS: usize = 21;
/// For what is brief and at the scheduler's mercy.
const MANY_ROUNDS: usize = 105;
/// For what takes seconds.
const FEW_ROUNDS: usize = 11;

/// The least that upstream's time over ours may be.
const SCENARIOS: [(&str, f64); 9] = [
    ("launch_empty", 15.0),
    ("launch_present", 20.0),
    ("map_small", 10.0),
    ("map_small_two_threads", 15.0),
    ("map_large", 3.0),
    ("update_crowded", 8.0),
    ("mapper_deep", 30.0),
    ("copy_column", 8.0),
    ("nowait_chain", 1.0),
];
const WITH_THREADS: [&str; 3] = ["map_small_two_threads", "map_large", "nowait_chain"];
const START_UP_RATIO: f64 = 4.0;
const START_UP_MEGABYTES: f64 = 10.0;
const TABLE_BYTES: f64 = 200.0;
const EVENT_NANOSECONDS: f64 = 100.0;
/// A construct and its kernel; and with four allocations, six copies and four releases.
const EVENTS: [(&str, f64); 2] = [("launch_empty", 2.0), ("map_small", 16.0)];
const DRIVER_CALLS: [(&str, u64); 5] = [
    ("present", 2),
    ("reduce", 4),
    ("map_small", 4),
    ("map_medium", 4),
    ("column", 2),
];

#[derive(Default)]
struct Verdicts {
    missed: usize,
}

impl Verdicts {
    fn of(&mut self, holds: bool) -> &'static str {
        self.missed += usize::from(!holds);
        if holds { "" } else { " MISSED" }
    }
}

fn time(nanoseconds: f64) -> String {
    let (value, unit) = match nanoseconds {
        ..1e3 => (nanoseconds, "ns"),
        ..1e6 => (nanoseconds / 1e3, "µs"),
        _ => (nanoseconds / 1e6, "ms"),
    };
    format!("{value:.*} {unit}", usize::from(value < 10.0))
}

/// Runs each of `measurements` in turn, round after round, and gives the medians of each.
fn in_turns<const N: usize>(
    rounds: usize,
    measurements: [&dyn Fn() -> Figures; N],
) -> [Figures; N] {
    let runs: Vec<_> = (0..rounds)
        .map(|_| measurements.map(|measure| measure()))
        .collect();
    std::array::from_fn(|which| {
        let of_name = |name: &String| {
            (
                name.clone(),
                median(runs.iter().map(|run| run[which][name])),
            )
        };
        runs[0][which].keys().map(of_name).collect()
    })
}

fn overhead(verdicts: &mut Verdicts) -> Vec<chart::Row> {
    let (program, bare) = (compile("overhead.c", true), compile("bare.c", false));
    let [bare_work] = in_turns(ROUNDS, [&|| figures(&bare, &[], Library::Ours)]);
    println!(
        "| Scenario | Upstream | Ours | The bare work | Ratio | Target |\n|---|--:|--:|--:|--:|--:|"
    );
    let mut rows = Vec::new();
    let mut report =
        |name: &'static str, upstream: f64, ours: f64, bare: Option<f64>, target: f64| {
            let (ratio, bare) = (upstream / ours, bare.map_or(String::new(), time));
            let verdict = verdicts.of(ratio >= target);
            println!(
                "| `{name}` | {} | {} | {bare} | {ratio:.1} | {target}{verdict} |",
                time(upstream),
                time(ours)
            );
            rows.push(chart::Row {
                name,
                ratio,
                target,
            });
            ours
        };
    let ours = SCENARIOS.map(|(name, target)| {
        let on = |library| figures(&program, &[name], library);
        let rounds = if name == "nowait_chain" {
            MANY_ROUNDS
        } else {
            ROUNDS
        };
        let measure = || in_turns(rounds, [&|| on(Library::Upstream), &|| on(Library::Ours)]);
        let [upstream, ours] = match WITH_THREADS.contains(&name) {
            true => measure(),
            false => on_this_core(measure),
        };
        report(
            name,
            upstream[name],
            ours[name],
            bare_work.get(name).copied(),
            target,
        )
    });

    let program = compile("startup.c", true);
    let on = |library| start_up(&program, &[], library);
    let [upstream, started, bare] = in_turns(
        MANY_ROUNDS,
        [&|| on(Library::Upstream), &|| on(Library::Ours), &|| {
            start_up(&bare, &["start"], Library::Ours)
        }],
    );
    report(
        "startup",
        upstream["time"],
        started["time"],
        Some(bare["time"]),
        START_UP_RATIO,
    );
    println!(
        "\nPeak memory of `startup`: upstream {:.0} MB, ours {:.1} MB (target: under {START_UP_MEGABYTES}{}).",
        upstream["megabytes"],
        started["megabytes"],
        verdicts.of(started["megabytes"] < START_UP_MEGABYTES)
    );
    let [_, _, one_thread, two_threads, ..] = ours;
    let gain = one_thread / two_threads;
    println!(
        "Two threads get through {gain:.1} times what one does (target: over 1{}).\n",
        verdicts.of(gain > 1.0)
    );
    rows
}

fn scaling(verdicts: &mut Verdicts) {
    let program = compile("scaling.c", true);
    let with = |size| figures(&program, &[size], Library::Ours);
    let [few, many, most] = in_turns(
        FEW_ROUNDS,
        [&|| with("10000"), &|| with("100000"), &|| with("1000000")],
    );
    println!(
        "| Ours, with this many mappings or elements | 10,000 | 100,000 | 1,000,000 | Growth (target: 2) |"
    );
    println!("|---|--:|--:|--:|--:|");
    let row = |name| [&few, &many, &most].map(|figures| figures[name]);
    for name in [
        "update_any",
        "update_same_1000",
        "map_any",
        "map_same_1000",
        "mapper_element",
    ] {
        let times = row(name);
        let growth = [times[1] / times[0], times[2] / times[1]]
            .map(|growth| format!("{growth:.1}{}", verdicts.of(growth <= 2.0)));
        println!(
            "| `{name}` | {} | {} |",
            times.map(time).join(" | "),
            growth.join(", ")
        );
    }
    // No target fits these: the bare work's own cache misses more than double it.
    for name in ["update_random", "copy_random"] {
        let times = row(name);
        let growth = [times[1] / times[0], times[2] / times[1]].map(|by| format!("({by:.1})"));
        println!(
            "| `{name}` | {} | {} |",
            times.map(time).join(" | "),
            growth.join(", ")
        );
    }
    let bytes =
        row("table_bytes").map(|bytes| format!("{bytes}{}", verdicts.of(bytes <= TABLE_BYTES)));
    println!(
        "| The table's bytes for each (target: {TABLE_BYTES}) | {} | |\n",
        bytes.join(" | ")
    );
}

fn profiling(verdicts: &mut Verdicts) {
    let program = compile("overhead.c", true);
    println!(
        "| Scenario | Events in each | `omptarget profile` adds to an event | `LIBOMPTARGET_PROFILE` adds | Target |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (name, events) in EVENTS {
        let with = |listener| listened_to(&program, name, listener);
        let [alone, listened @ ..] = in_turns(
            ROUNDS,
            [
                &|| figures(&program, &[name], Library::Ours),
                &|| with(Listener::Command),
                &|| with(Listener::Variable),
            ],
        );
        let added = listened.map(|figures| {
            let added = (figures[name] - alone[name]) / events;
            time(added) + verdicts.of(added < EVENT_NANOSECONDS)
        });
        println!(
            "| `{name}` | {events} | {} | {} |",
            added.join(" | "),
            time(EVENT_NANOSECONDS)
        );
    }
}

fn driver_calls(verdicts: &mut Verdicts) {
    let program = Build::new("benches/programs/driver_calls.c")
        .target(Target::SM_90)
        .binary();
    println!(
        "| CUDA calls a construct, on the simulator | Upstream | Ours | Target |\n|---|--:|--:|--:|"
    );
    for (name, target) in DRIVER_CALLS {
        let upstream = program.steady_state_calls(name, |run| run.upstream());
        let ours = program.steady_state_calls(name, |run| run);
        println!(
            "| `{name}` | {upstream} | {ours} | {target}{} |",
            verdicts.of(ours <= target as f64)
        );
    }
}

fn main() {
    let mut verdicts = Verdicts::default();
    let rows = overhead(&mut verdicts);
    std::fs::write(build_dir().join("overhead.svg"), chart::draw(&rows))
        .expect("the build directory is writable");
    on_this_core(|| scaling(&mut verdicts));
    driver_calls(&mut verdicts);
    println!();
    profiling(&mut verdicts);
    println!("\nTargets missed: {}.", verdicts.missed);
}

//! `make bench`: one binary on our library and on upstream's, in turns.
//!
//! It prints Markdown tables, marks each figure that misses its limit, and redraws `build/overhead.svg`.

mod chart;
mod measure;
mod staging;

use std::fmt::Display;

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
const SCENARIOS: [(&str, f64); 12] = [
    ("launch_empty", 10.0),
    ("launch_present", 10.0),
    ("map_small", 8.0),
    ("map_small_two_threads", 8.0),
    ("map_large", 2.0),
    ("map_growing", 1.0),
    ("update_crowded", 5.0),
    ("mapper_deep", 20.0),
    ("copy_column", 5.0),
    ("launch_in_parallel", 1.0),
    ("map_small_in_parallel", 1.0),
    ("nowait_chain", 1.0),
];
const WITH_THREADS: [&str; 5] = [
    "map_small_two_threads",
    "map_large",
    "launch_in_parallel",
    "map_small_in_parallel",
    "nowait_chain",
];
const START_UP_RATIO: f64 = 4.0;
const START_UP_MEGABYTES: f64 = 10.0;
/// For ten times the mappings.
const GROWTH: f64 = 2.0;
const TABLE_BYTES: f64 = 200.0;
/// Of `memcpy`'s rate.
const STAGING_SHARE: f64 = 0.8;
const EVENT_NANOSECONDS: f64 = 100.0;
/// A construct and its kernel; and with four allocations, six copies and four releases.
const EVENTS: [(&str, f64); 2] = [("launch_empty", 2.0), ("map_small", 16.0)];
const DRIVER_CALLS: [(&str, u64); 5] = [
    ("present", 2),
    ("reduce", 2),
    ("map_small", 5),
    ("map_medium", 5),
    ("column", 2),
];

#[derive(Default)]
struct Verdicts {
    missed: usize,
}

impl Verdicts {
    /// What to print after a figure.
    fn of(&mut self, holds: bool, limit: impl Display) -> String {
        self.missed += usize::from(!holds);
        if holds {
            String::new()
        } else {
            format!(" MISSES {limit}")
        }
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
    println!("| Scenario | Upstream | Ours | The bare work | Ratio |\n|---|--:|--:|--:|--:|");
    let mut rows = Vec::new();
    let mut report =
        |name: &'static str, upstream: f64, ours: f64, bare: Option<f64>, floor: f64| {
            let (ratio, bare) = (upstream / ours, bare.map_or(String::new(), time));
            let verdict = verdicts.of(ratio >= floor, floor);
            println!(
                "| `{name}` | {} | {} | {bare} | {ratio:.1}{verdict} |",
                time(upstream),
                time(ours)
            );
            rows.push(chart::Row { name, ratio });
        };
    for (name, floor) in SCENARIOS {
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
            floor,
        );
    }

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
        "\nPeak memory of `startup`: upstream {:.0} MB, ours {:.1} MB{}.\n",
        upstream["megabytes"],
        started["megabytes"],
        verdicts.of(
            started["megabytes"] < START_UP_MEGABYTES,
            START_UP_MEGABYTES
        )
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
        "| Ours, with this many mappings or elements | 10,000 | 100,000 | 1,000,000 | Growth |"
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
            .map(|growth| format!("{growth:.1}{}", verdicts.of(growth <= GROWTH, GROWTH)));
        println!(
            "| `{name}` | {} | {} |",
            times.map(time).join(" | "),
            growth.join(", ")
        );
    }
    // No limit fits these: the bare work's own cache misses more than double it.
    for name in ["update_random", "copy_random"] {
        let times = row(name);
        let growth = [times[1] / times[0], times[2] / times[1]].map(|by| format!("({by:.1})"));
        println!(
            "| `{name}` | {} | {} |",
            times.map(time).join(" | "),
            growth.join(", ")
        );
    }
    let bytes = row("table_bytes")
        .map(|bytes| format!("{bytes}{}", verdicts.of(bytes <= TABLE_BYTES, TABLE_BYTES)));
    println!("| The table's bytes for each | {} | |\n", bytes.join(" | "));
}

fn profiling(verdicts: &mut Verdicts) {
    let program = compile("overhead.c", true);
    println!(
        "| Scenario | Events in each | `omptarget profile` adds to an event | `LIBOMPTARGET_PROFILE` adds |"
    );
    println!("|---|--:|--:|--:|");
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
            time(added) + &verdicts.of(added < EVENT_NANOSECONDS, time(EVENT_NANOSECONDS))
        });
        println!("| `{name}` | {events} | {} |", added.join(" | "));
    }
}

fn driver_calls(verdicts: &mut Verdicts) {
    let program = Build::new("benches/programs/driver_calls.c")
        .target(Target::SM_90)
        .binary();
    println!("| CUDA calls a construct, on the simulator | Upstream | Ours |\n|---|--:|--:|");
    for (name, most) in DRIVER_CALLS {
        let upstream = program.steady_state_calls(name, |run| run.upstream());
        let ours = program.steady_state_calls(name, |run| run);
        println!(
            "| `{name}` | {upstream} | {ours}{} |",
            verdicts.of(ours <= most as f64, most)
        );
    }
}

fn staging(verdicts: &mut Verdicts) {
    let [rates] = in_turns(FEW_ROUNDS, [&staging::prepare()]);
    let threads = staging::threads();
    println!(
        "| 512 MiB, by {threads} threads | Staged, GB/s | `memcpy`, GB/s | Share |\n|---|--:|--:|--:|"
    );
    for way in ["to", "from"] {
        let (staged, plain) = (rates[way], rates["memcpy"]);
        let verdict = verdicts.of(staged / plain >= STAGING_SHARE, STAGING_SHARE);
        println!(
            "| `{way}` | {staged:.1} | {plain:.1} | {:.2}{verdict} |",
            staged / plain
        );
    }
}

/// With arguments, it measures only the parts that they name.
fn main() {
    let mut verdicts = Verdicts::default();
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    type Part = fn(&mut Verdicts);
    let parts: [(&str, Part); 5] = [
        ("overhead", |verdicts| {
            let chart = chart::draw(&overhead(verdicts));
            std::fs::write(build_dir().join("overhead.svg"), chart)
                .expect("the build directory is writable");
        }),
        ("growth", |verdicts| on_this_core(|| scaling(verdicts))),
        ("calls", driver_calls),
        ("profiling", profiling),
        ("staging", staging),
    ];
    for (name, measure) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            measure(&mut verdicts);
            println!();
        }
    }
    println!("Limits missed: {}.", verdicts.missed);
}

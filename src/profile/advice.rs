//! Says what happened in a finding, and what to write instead.

use omptarget_record::{Context, Kind};

use super::waste::{Case, Problem, Usage};

pub struct Advice {
    pub what: &'static str,
    pub fix: String,
    /// The clause that `fix` recommends, if it recommends one.
    pub clause: Option<String>,
    /// The clause belongs on a `target data` construct around the loop.
    pub is_for_enclosing_region: bool,
}

pub fn for_case(case: &Case, name: Option<&str>) -> Advice {
    let name = name.unwrap_or("...");
    let (problem, is_sending) = (case.problem, case.subject.kind == Kind::ToDevice);
    let what = match problem {
        Problem::DuplicateTransfer if is_sending => "the same bytes were sent again",
        Problem::DuplicateTransfer => "the same bytes were fetched again",
        Problem::RoundTrip if is_sending => "copied out, and sent back unchanged",
        Problem::RoundTrip => "sent, and copied back unchanged",
        Problem::RepeatedAllocation => "allocated and freed on every step",
        Problem::UnusedTransfer => "sent, but overwritten or unmapped before any kernel ran",
        Problem::UpdateOfUnmapped => "not mapped, so the update did nothing",
        Problem::MappedAtExit => "still mapped when the program ended",
    };
    let words = |fix: String| Advice {
        what,
        fix,
        clause: None,
        is_for_enclosing_region: false,
    };
    let with_clause = |map_type: &str, fix: &dyn Fn(&str) -> String| {
        let clause = format!("map({map_type}: {name})");
        let fix = fix(&clause);
        Advice {
            clause: Some(clause),
            ..words(fix)
        }
    };
    let motion = if is_sending { "to" } else { "from" };
    match (problem, case.context) {
        (Problem::UpdateOfUnmapped, _) => with_clause("alloc", &|clause| {
            format!("map all of it first, with `target enter data {clause}`")
        }),
        (Problem::MappedAtExit, _) => with_clause("release", &|clause| {
            format!("add `target exit data {clause}`, or `from` if the host needs the result")
        }),
        (Problem::RepeatedAllocation, Context::Routine) => {
            words("call `omp_target_alloc` once, before the loop".into())
        }
        (_, Context::Routine) => {
            words("call `omp_target_memcpy` only when the data has changed".into())
        }
        (Problem::UnusedTransfer, Context::Update) => words(format!("remove `to({name})` here")),
        (Problem::UnusedTransfer, _) => with_clause("alloc", &|clause| {
            format!("use `{clause}` here, or do not map it")
        }),
        (Problem::DuplicateTransfer, Context::Update) => words(format!(
            "move `{motion}({name})` out of the loop; to reset data, use a kernel"
        )),
        (_, Context::Update) => words(format!(
            "remove `{motion}({name})` here, unless the data has changed"
        )),
        _ if case.usage.is_mapped_repeatedly() => Advice {
            is_for_enclosing_region: true,
            ..with_clause(map_type(case.usage), &|clause| {
                keep_on_device(case.usage, clause, name)
            })
        },
        (Problem::RoundTrip, Context::ExitData) => with_clause("to", &|clause| {
            format!("use `{clause}` on `target data`, or `release` on `target exit data`")
        }),
        (Problem::RoundTrip, _) if !is_sending => {
            with_clause("to", &|clause| format!("use `{clause}` here"))
        }
        _ => with_clause(map_type(case.usage), &|clause| {
            format!("keep it on the device with one `target data {clause}`, and without `always`")
        }),
    }
}

fn map_type(usage: Usage) -> &'static str {
    match (usage.is_sent, usage.device_changes_it) {
        (true, true) => "tofrom",
        (true, false) => "to",
        (false, true) => "from",
        (false, false) => "alloc",
    }
}

/// The host's writes show in the transfers, but its reads do not.
fn keep_on_device(usage: Usage, clause: &str, name: &str) -> String {
    let mut fix = format!("put `target data {clause}` around the loop");
    if usage.host_changes_it {
        fix += &format!("; add `target update to({name})` where the host writes it");
    }
    if usage.device_changes_it {
        fix += "; add `target update from` where the host reads it";
    }
    fix
}

//! Says what happened in a finding, and what to write instead.
//!
//! A fix must have been right for the whole run. The profiler sees no loads or stores, so a fix
//! that depends on them says so after "unless".

use std::collections::BTreeMap;

use omptarget_record::{Context, Kind, fortran};

use super::evidence::{Evidence, Need, Usage};
use super::summary::Subject;
use super::waste::{FEWEST_REPEATS, Problem};

pub struct Advice {
    pub what: &'static str,
    pub fix: String,
    /// Otherwise `fix` says why no change would have been right for the whole run.
    pub is_change: bool,
    /// The clause that `fix` recommends, if it recommends one.
    pub clause: Option<String>,
    /// The clause belongs on a `target data` construct around the loop.
    pub is_for_enclosing_region: bool,
}

pub fn for_finding(
    problem: Problem,
    subject: &Subject,
    evidence: &BTreeMap<Subject, Evidence>,
) -> Advice {
    let is_sending = subject.kind == Kind::ToDevice;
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
    let of_kind = |kind| evidence.get(&subject.with_kind(kind)).copied();
    let clause = Clause {
        what,
        name: subject.name.as_deref().unwrap_or("..."),
        site: subject.site(),
        own: evidence[subject],
        sends: of_kind(Kind::ToDevice),
        fetches: of_kind(Kind::FromDevice),
    };
    let mut advice = match (problem, clause.own.context) {
        (Problem::UpdateOfUnmapped, _) => clause.for_skipped_update(),
        (Problem::MappedAtExit, _) => clause.for_missing_exit(),
        (Problem::RepeatedAllocation, Context::Routine) => {
            clause.change("call `omp_target_alloc` once, before the loop".into())
        }
        (_, Context::Routine) => clause.change(
            "call `omp_target_memcpy` only when its source or destination has changed".into(),
        ),
        (_, Context::Update) => clause.for_update(is_sending),
        (Problem::UnusedTransfer, _) => clause.for_map_type(),
        _ if can_stay_mapped(clause.own.usage) => clause.for_enclosing_region(),
        (Problem::RepeatedAllocation, _) => clause.no_change(),
        _ => clause.for_map_type(),
    };
    if fortran::is_source(subject.site()) {
        advice.fix = in_fortran(&advice.fix);
    }
    advice
}

/// Clauses are written alike in all languages, but a Fortran construct has a sentinel and an end.
fn in_fortran(fix: &str) -> String {
    let fix = fix.replace("`target ", "`!$omp target ");
    fix.replace(
        "` around the loop",
        "` and `!$omp end target data` around the loop",
    )
}

/// Whether one mapping for the whole loop would show each kernel the bytes that it saw.
fn can_stay_mapped(usage: Usage) -> bool {
    let would_send_stale_bytes = usage.is_sent_when_mapped && usage.device_changes_it;
    usage.times_mapped >= FEWEST_REPEATS
        && !(usage.host_changes_it || usage.is_irregular || would_send_stale_bytes)
}

fn map_type(sends: bool, fetches: bool) -> &'static str {
    match (sends, fetches) {
        (true, true) => "tofrom",
        (true, false) => "to",
        (false, true) => "from",
        (false, false) => "alloc",
    }
}

/// When the transfers were needed, counting those that may undo what a kernel is known to do.
fn need(transfers: Evidence) -> Need {
    match transfers.may_undo_kernel && transfers.usage.device_changes_it {
        true => Need::Later,
        false => transfers.need,
    }
}

const KERNEL_WRITES: &str = "a kernel writes it";
const HOST_WRITES: &str = "the host writes it between the transfers";

fn unless(provisos: &[(bool, &str)]) -> String {
    let provisos = provisos.iter().filter(|(applies, _)| *applies);
    let provisos: Vec<_> = provisos.map(|&(_, proviso)| proviso).collect();
    match provisos.is_empty() {
        true => String::new(),
        false => format!(", unless {}", provisos.join(" or ")),
    }
}

/// One variable at one line.
struct Clause<'a> {
    what: &'static str,
    name: &'a str,
    site: &'a str,
    own: Evidence,
    sends: Option<Evidence>,
    fetches: Option<Evidence>,
}

impl Clause<'_> {
    fn change(&self, fix: String) -> Advice {
        Advice {
            what: self.what,
            fix,
            is_change: true,
            clause: None,
            is_for_enclosing_region: false,
        }
    }

    fn change_to(&self, map_type: &str, fix: impl FnOnce(&str) -> String) -> Advice {
        let clause = format!("map({map_type}: {})", self.name);
        let fix = fix(&clause);
        Advice {
            clause: Some(clause),
            ..self.change(fix)
        }
    }

    fn no_change(&self) -> Advice {
        let usage = self.own.usage;
        let reason = if usage.host_changes_it {
            "the host changes it in some steps, and then it has to travel"
        } else if usage.is_irregular {
            "it is also moved in parts, deleted or updated while not mapped"
        } else {
            "other transfers at the same line were needed"
        };
        Advice {
            is_change: false,
            ..self.change(format!("none is right for the whole run: {reason}"))
        }
    }

    fn for_skipped_update(&self) -> Advice {
        let site = self.site;
        // A mapping that lasts would stop the transfers of the constructs that map it now.
        match self.own.usage.times_mapped {
            0 if self.sends.is_none() && self.fetches.is_none() => self
                .change_to("alloc", |clause| {
                    format!("map all of it before {site}, with `target enter data {clause}`")
                }),
            _ => self.change(format!(
                "run the `target update` at {site} only while `{}` is mapped",
                self.name
            )),
        }
    }

    fn for_missing_exit(&self) -> Advice {
        match self.own.references_left {
            0 | 1 => self.change_to("release", |clause| {
                format!("add `target exit data {clause}` after its last use")
            }),
            references => self.change_to("delete", |clause| {
                format!(
                    "add `target exit data {clause}` after its last use, as it has {references} references"
                )
            }),
        }
    }

    fn for_update(&self, is_sending: bool) -> Advice {
        let Self { name, site, .. } = self;
        let unless = unless(&[
            (self.own.may_undo_kernel, KERNEL_WRITES),
            (!is_sending, HOST_WRITES),
        ]);
        let motion = if is_sending { "to" } else { "from" };
        match need(self.own) {
            Need::Never => self.change(format!("remove `{motion}({name})` at {site}{unless}")),
            // Before the loop, the data might not be there yet.
            Need::FirstTime => self.change(format!(
                "run `{motion}({name})` at {site} only the first time{unless}"
            )),
            Need::Later => self.no_change(),
        }
    }

    /// Drops each direction that was never needed.
    fn for_map_type(&self) -> Advice {
        let is_needless =
            |transfers: Option<_>| transfers.is_some_and(|it| need(it) == Need::Never);
        let (drops_sends, drops_fetches) = (is_needless(self.sends), is_needless(self.fetches));
        let drops_own = need(self.own) == Need::Never;
        if !drops_own {
            return self.no_change();
        }
        let unless = unless(&[
            (
                drops_sends && self.sends.is_some_and(|it| it.may_undo_kernel),
                KERNEL_WRITES,
            ),
            (drops_fetches && !self.is_one_region(), HOST_WRITES),
        ]);
        let sends = self.sends.is_some() && !drops_sends;
        let fetches = self.fetches.is_some() && !drops_fetches;
        // Only `target data` both enters and exits, so a line with no entry is `target exit data`
        // or sends nothing.
        let is_exit_alone = self.own.context == Context::ExitData && self.sends.is_none();
        self.change_to(map_type(sends, fetches), |clause| {
            let other = match is_exit_alone {
                true => " (`release` on `target exit data`)",
                false => "",
            };
            format!("use `{clause}` at {}{other}{unless}", self.site)
        })
    }

    /// The host cannot write between the two transfers of one `target` construct.
    fn is_one_region(&self) -> bool {
        self.own.context == Context::Target && self.sends.is_some()
    }

    fn for_enclosing_region(&self) -> Advice {
        let usage = self.own.usage;
        let moves = usage.is_sent || usage.device_changes_it;
        let unless = unless(&[
            (moves, "the host writes it there"),
            (moves, "a kernel writes it without `from`"),
        ]);
        let reads = match usage.device_changes_it {
            true => "; add `target update from` where the host reads it there",
            false => "",
        };
        let map_type = map_type(usage.is_sent, usage.device_changes_it);
        Advice {
            is_for_enclosing_region: true,
            ..self.change_to(map_type, |clause| {
                format!("put `target data {clause}` around the loop{unless}{reads}")
            })
        }
    }
}

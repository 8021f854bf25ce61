//! What all the reports say: totals by source line, peak memory and findings.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitStatus;

use anyhow::Result;
use omptarget_record::{Context, Kind, Record, TextId};
use rustc_hash::FxHashMap;

use super::advice::{self, Advice};
use super::evidence::Evidence;
use super::journal::{Journal, Journals, Text, Texts};
use super::units;
use super::waste::{Detector, Problem};

pub struct Run {
    pub command: Vec<String>,
    pub nanoseconds: u64,
    pub status: ExitStatus,
    pub is_simulated: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub count: u64,
    pub bytes: u64,
    pub nanoseconds: u64,
}

impl Total {
    pub fn of(record: &Record) -> Self {
        Self {
            count: 1,
            bytes: record.bytes,
            nanoseconds: record.duration,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.nanoseconds += other.nanoseconds;
    }

    pub fn bytes_per_second(&self) -> Option<f64> {
        (self.nanoseconds > 0).then(|| self.bytes as f64 * 1e9 / self.nanoseconds as f64)
    }
}

/// What is totalled together: one kind of work on one variable or kernel, at one line.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Subject<T = Text> {
    pub kind: Kind,
    pub site: T,
    pub name: T,
    /// Tells variables apart where they have no names.
    unnamed_bytes: u64,
}

impl Subject<TextId> {
    pub fn of(record: &Record) -> Self {
        let unnamed_bytes = if record.name == 0 { record.bytes } else { 0 };
        Self {
            kind: record.kind,
            site: record.site,
            name: record.name,
            unnamed_bytes,
        }
    }

    fn spelled(self, texts: &Texts) -> Subject {
        let Self {
            kind,
            unnamed_bytes,
            ..
        } = self;
        Subject {
            kind,
            site: texts.get(self.site),
            name: texts.get(self.name),
            unnamed_bytes,
        }
    }
}

impl Subject {
    pub fn name(&self) -> String {
        let unnamed = || format!("(unnamed, {})", units::bytes(self.unnamed_bytes));
        self.name.as_deref().map_or_else(unnamed, String::from)
    }

    /// The same line's work of another kind on the same variable.
    pub fn with_kind(&self, kind: Kind) -> Self {
        Self {
            kind,
            ..self.clone()
        }
    }

    pub fn site(&self) -> &str {
        self.site.as_deref().unwrap_or("(no line)")
    }

    pub fn direction(&self) -> Option<&'static str> {
        match self.kind {
            Kind::ToDevice => Some("to"),
            Kind::FromDevice => Some("from"),
            Kind::OnDevice => Some("device"),
            _ => None,
        }
    }
}

pub struct Finding {
    pub problem: Problem,
    pub subject: Subject,
    pub cost: Total,
    pub advice: Advice,
}

/// A device, as one process used it.
#[derive(Default)]
pub struct Device {
    pub process: u32,
    pub number: u8,
    pub architecture: Text,
    pub peak_bytes: u64,
    bytes_in_use: u64,
}

/// Each list is in order of time, the longest first.
pub struct Summary {
    pub run: Run,
    pub devices: Vec<Device>,
    pub kernels: Vec<(Subject, Total)>,
    pub transfers: Vec<(Subject, Total)>,
    pub findings: Vec<Finding>,
    /// How many `target` regions would not have waited with `--run-ahead`.
    pub unseen_regions: u64,
    /// From the first event to the last, on the records' clock.
    pub activity: Option<Range<u64>>,
}

impl Summary {
    pub fn of(run: Run, journals: &Journals) -> Result<Self> {
        let mut tally = Tally::default();
        journals
            .iter()
            .try_for_each(|journal| tally.read(journal))?;
        let mut work: Vec<_> = tally.work.into_iter().collect();
        work.sort_by_key(|(_, total)| Reverse(total.nanoseconds));
        let (kernels, transfers) = work
            .into_iter()
            .partition(|(subject, _)| subject.kind == Kind::Kernel);
        let finding = |((problem, subject), cost)| Finding {
            advice: advice::for_finding(problem, &subject, &tally.evidence),
            problem,
            subject,
            cost,
        };
        let mut findings: Vec<_> = tally.costs.into_iter().map(finding).collect();
        findings.sort_by_key(|finding| Reverse(finding.cost.nanoseconds));
        Ok(Self {
            run,
            devices: tally.devices,
            kernels,
            transfers,
            findings,
            unseen_regions: tally.unseen_regions,
            activity: tally.activity,
        })
    }

    pub fn total(rows: &[(Subject, Total)]) -> Total {
        let mut sum = Total::default();
        rows.iter().for_each(|(_, total)| sum.add(*total));
        sum
    }
}

#[derive(Default)]
struct Tally {
    devices: Vec<Device>,
    work: BTreeMap<Subject, Total>,
    costs: BTreeMap<(Problem, Subject), Total>,
    /// Of every process and device, since advice changes the source that all of them run.
    evidence: BTreeMap<Subject, Evidence>,
    unseen_regions: u64,
    activity: Option<Range<u64>>,
}

impl Tally {
    fn read(&mut self, journal: &Journal) -> Result<()> {
        let (mut process, mut has_exited) = (0, false);
        let mut devices = BTreeMap::<u8, (Device, Detector)>::new();
        let mut work = FxHashMap::<Subject<TextId>, Total>::default();
        let texts = journal.read_records(|record, texts| match record.kind {
            Kind::Process => process = record.track,
            Kind::Exited => has_exited = true,
            Kind::Unseen => self.unseen_regions += u64::from(record.context == Context::Target),
            Kind::Device => {
                let (number, architecture) = (record.device, texts.get(record.name));
                let device = Device {
                    process,
                    number,
                    architecture,
                    ..Device::default()
                };
                devices.insert(number, (device, Detector::default()));
            }
            kind => {
                let (device, detector) = devices.entry(record.device).or_default();
                detector.see(record);
                let (start, end) = (record.start, record.start + record.duration);
                let activity = self.activity.get_or_insert(start..end);
                *activity = activity.start.min(start)..activity.end.max(end);
                device.bytes_in_use = bytes_in_use_after(device.bytes_in_use, record);
                device.peak_bytes = device.peak_bytes.max(device.bytes_in_use);
                if matches!(
                    kind,
                    Kind::Kernel | Kind::ToDevice | Kind::FromDevice | Kind::OnDevice
                ) {
                    work.entry(Subject::of(record))
                        .or_default()
                        .add(Total::of(record));
                }
            }
        })?;
        for (subject, total) in work {
            self.work
                .entry(subject.spelled(&texts))
                .or_default()
                .add(total);
        }
        for (device, detector) in devices.into_values() {
            self.devices.push(device);
            let (cases, evidence) = detector.finish(has_exited);
            for case in cases {
                let finding = (case.problem, case.subject.spelled(&texts));
                // No clause decides when a Fortran descriptor is sent.
                let name = finding.1.name.as_deref().unwrap_or_default();
                if !name.ends_with(crate::mend::flang::DESCRIPTOR) {
                    self.costs.entry(finding).or_default().add(case.cost);
                }
            }
            for (subject, evidence) in evidence {
                let known = self.evidence.entry(subject.spelled(&texts));
                known.or_default().merge(evidence);
            }
        }
        Ok(())
    }
}

pub fn bytes_in_use_after(before: u64, record: &Record) -> u64 {
    match record.kind {
        Kind::Allocated => before + record.bytes,
        // A forked child frees what its parent allocated.
        Kind::Freed => before.saturating_sub(record.bytes),
        _ => before,
    }
}

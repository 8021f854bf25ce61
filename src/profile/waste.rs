//! Finds needless and mistaken data movement in the records of one device of one process.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use omptarget_record::{Context, Kind, Record, TextId};
use rustc_hash::FxHashMap;

use super::summary::{Subject, Total};

/// Smaller things are scalars, such as a reduction's result, which have to travel on each step
/// and whose values repeat by chance.
const SMALLEST_WASTE: u64 = 65;
/// Mapping something for set-up and again for the result is not yet a habit.
const FEWEST_REPEATS: u64 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Problem {
    DuplicateTransfer,
    RoundTrip,
    RepeatedAllocation,
    UnusedTransfer,
    UpdateOfUnmapped,
    MappedAtExit,
}

impl Problem {
    pub fn name(self) -> &'static str {
        match self {
            Self::DuplicateTransfer => "duplicate-transfer",
            Self::RoundTrip => "round-trip",
            Self::RepeatedAllocation => "repeated-allocation",
            Self::UnusedTransfer => "unused-transfer",
            Self::UpdateOfUnmapped => "update-of-unmapped",
            Self::MappedAtExit => "mapped-at-exit",
        }
    }

    pub fn is_likely_bug(self) -> bool {
        matches!(self, Self::UpdateOfUnmapped | Self::MappedAtExit)
    }
}

/// What the whole run did with one piece of the host's memory.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub times_mapped: u64,
    pub is_sent: bool,
    /// It was sent with other contents than the device last had.
    pub host_changes_it: bool,
    /// It came back with other contents than it was sent with.
    pub device_changes_it: bool,
}

impl Usage {
    pub fn is_mapped_repeatedly(&self) -> bool {
        self.times_mapped >= FEWEST_REPEATS
    }
}

/// All the occurrences of a problem with one subject.
pub struct Case {
    pub problem: Problem,
    pub subject: Subject<TextId>,
    pub cost: Total,
    /// These describe the first occurrence.
    pub context: Context,
    pub usage: Usage,
    place: Place,
}

/// Mapped data is known by its host address, which outlasts its mappings.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Place {
    Host(u64),
    Device(u64),
}

impl Place {
    fn of(record: &Record, offset: u64) -> Self {
        match record.context {
            Context::Routine => Self::Device(record.address + offset),
            _ => Self::Host(record.host.saturating_add(offset)),
        }
    }
}

/// What the device last held of a place, as far as transfers show.
struct Contents {
    end: Place,
    digest: u64,
    /// The direction of the latest transfer.
    moved: Kind,
    last_sent: u64,
}

#[derive(Default)]
pub struct Detector {
    cases: FxHashMap<(Problem, Subject<TextId>), Case>,
    usages: FxHashMap<Place, Usage>,
    /// They never overlap.
    contents: BTreeMap<Place, Contents>,
    /// Each allocation after the first, by place and size.
    repeats: FxHashMap<(Place, u64), Repeats>,
    /// These three are by device address.
    allocations: BTreeMap<u64, Record>,
    sent_since_kernel: BTreeMap<u64, Record>,
    /// The latest transfers by clauses, which never overlap.
    mapped_contents: BTreeMap<u64, Record>,
    revealed: BTreeSet<u64>,
}

#[derive(Default)]
struct Repeats {
    count: u64,
    /// The second allocation, which is blamed only if a third follows.
    held_back: Option<Record>,
}

fn on_device(record: &Record) -> Range<u64> {
    record.address..record.address + record.bytes
}

fn on_host(record: &Record) -> Range<u64> {
    record.host..record.host + record.bytes
}

impl Detector {
    pub fn see(&mut self, record: &Record) {
        match record.kind {
            Kind::Kernel => self.sent_since_kernel.clear(),
            Kind::ToDevice => self.see_sending(record),
            Kind::FromDevice => {
                self.compare_contents(record);
                self.take_sent(on_device(record));
            }
            Kind::OnDevice | Kind::Filled => {
                self.take_contents(record);
                self.forget_mapped_contents(record);
            }
            Kind::Allocated => self.see_allocation(record),
            Kind::Freed => self.see_freeing(record),
            Kind::Skipped => self.blame(Problem::UpdateOfUnmapped, record),
            Kind::Revealed => drop(self.revealed.insert(record.host)),
            _ => {}
        }
    }

    /// What a crashed process left mapped says nothing.
    pub fn finish(mut self, has_exited: bool) -> impl Iterator<Item = Case> {
        for mut allocation in std::mem::take(&mut self.allocations).into_values() {
            if has_exited && allocation.context != Context::Routine {
                allocation.duration = 0;
                self.blame(Problem::MappedAtExit, &allocation);
            }
        }
        self.cases.into_values().map(move |case| Case {
            usage: self.usages.get(&case.place).copied().unwrap_or_default(),
            ..case
        })
    }

    fn blame(&mut self, problem: Problem, record: &Record) {
        if record.bytes < SMALLEST_WASTE && !problem.is_likely_bug() {
            return;
        }
        let subject = Subject::of(record);
        let case = self
            .cases
            .entry((problem, subject))
            .or_insert_with(|| Case {
                problem,
                subject,
                cost: Total::default(),
                context: record.context,
                usage: Usage::default(),
                place: Place::of(record, 0),
            });
        case.cost.add(Total::of(record));
    }

    fn see_sending(&mut self, record: &Record) {
        if record.context == Context::Routine {
            self.forget_mapped_contents(record);
        }
        // A routine's destination is the program's own, and any library may read it. A transfer
        // with no digest is strided, and covers no known range.
        if self.compare_contents(record) || record.context == Context::Routine || record.digest == 0
        {
            return;
        }
        for earlier in self.take_sent(on_device(record)) {
            if on_device(&earlier).end <= on_device(record).end {
                self.blame_unused(&earlier);
            }
        }
        self.sent_since_kernel.insert(record.address, *record);
    }

    /// Returns whether the transfer moved what both sides had already seen.
    fn compare_contents(&mut self, record: &Record) -> bool {
        let (kind, digest, is_sending) =
            (record.kind, record.digest, record.kind == Kind::ToDevice);
        let known = self.take_contents(record);
        let same = known.as_ref().filter(|known| known.digest == digest);
        let usage = self.usages.entry(Place::of(record, 0)).or_default();
        usage.is_sent |= is_sending;
        usage.host_changes_it |= is_sending && known.is_some() && same.is_none();
        usage.device_changes_it |= !is_sending && same.is_none();
        match same {
            Some(same) if same.moved == kind || is_sending && same.last_sent == digest => {
                self.blame(Problem::DuplicateTransfer, record);
            }
            Some(_) => self.blame(Problem::RoundTrip, record),
            None => {}
        }
        if digest != 0 {
            let earlier = known.as_ref().map_or(0, |known| known.last_sent);
            let last_sent = if is_sending { digest } else { earlier };
            let contents = Contents {
                end: Place::of(record, record.bytes),
                digest,
                moved: kind,
                last_sent,
            };
            self.contents.insert(Place::of(record, 0), contents);
            if record.context != Context::Routine {
                self.take_mapped_contents(record);
                self.mapped_contents.insert(record.address, *record);
            }
        }
        same.is_some()
    }

    /// Forgets all contents that the record overlaps, and returns those of exactly its range.
    fn take_contents(&mut self, record: &Record) -> Option<Contents> {
        let (start, end) = (Place::of(record, 0), Place::of(record, record.bytes));
        let before = self.contents.range(..start).next_back();
        let first = before
            .filter(|(_, known)| known.end > start)
            .map_or(start, |(place, _)| *place);
        let overlapped = self.contents.extract_if(first..end, |_, _| true);
        let exact = overlapped.filter(|(place, known)| (*place, known.end) == (start, end));
        exact.last().map(|(_, known)| known)
    }

    /// A routine may write into a mapped variable, which it knows by its device address.
    fn forget_mapped_contents(&mut self, written: &Record) {
        for transfer in self.take_mapped_contents(written) {
            self.take_contents(&transfer);
        }
    }

    fn take_mapped_contents(&mut self, record: &Record) -> Vec<Record> {
        let Range { start, end } = on_device(record);
        let before = self.mapped_contents.range(..start).next_back();
        let first = before
            .filter(|(_, transfer)| on_device(transfer).end > start)
            .map_or(start, |(&address, _)| address);
        let taken = self.mapped_contents.extract_if(first..end, |_, _| true);
        taken.map(|(_, transfer)| transfer).collect()
    }

    fn take_sent(&mut self, range: Range<u64>) -> Vec<Record> {
        let taken = self.sent_since_kernel.extract_if(range, |_, _| true);
        taken.map(|(_, record)| record).collect()
    }

    fn blame_unused(&mut self, transfer: &Record) {
        let holder = self.allocations.range(..=transfer.address).next_back();
        let holder = holder.filter(|(_, holder)| on_device(holder).contains(&transfer.address));
        let variable = on_host(holder.map_or(transfer, |(_, holder)| holder));
        if self.revealed.range(variable).next().is_none() {
            self.blame(Problem::UnusedTransfer, transfer);
        }
    }

    fn see_allocation(&mut self, record: &Record) {
        self.allocations.insert(record.address, *record);
        let place = Place::of(record, 0);
        let repeats = self.repeats.entry((place, record.bytes)).or_default();
        repeats.count += 1;
        let usage = self.usages.entry(place).or_default();
        usage.times_mapped = usage.times_mapped.max(repeats.count);
        if repeats.count >= FEWEST_REPEATS {
            for repeat in repeats.held_back.take().iter().chain([record]) {
                self.blame(Problem::RepeatedAllocation, repeat);
            }
        } else if repeats.count > 1 {
            repeats.held_back = Some(*record);
        }
    }

    fn see_freeing(&mut self, record: &Record) {
        for transfer in self.take_sent(on_device(record)) {
            self.blame_unused(&transfer);
        }
        self.allocations.remove(&record.address);
        self.take_mapped_contents(record);
        if record.context == Context::Routine {
            self.take_contents(record);
        } else {
            self.revealed
                .extract_if(on_host(record), |_| true)
                .for_each(drop);
        }
    }
}

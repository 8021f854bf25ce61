//! Finds needless and mistaken data movement in the records of one device of one process.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use omptarget_record::{Context, Kind, Record, TextId};
use rustc_hash::FxHashMap;

use super::evidence::{Evidence, Ledger, Place, Repetition};
use super::holders::Holders;
use super::summary::{Subject, Total};

/// Smaller things are scalars, such as a reduction's result, which have to travel on each step
/// and whose values repeat by chance.
const SMALLEST_WASTE: u64 = 65;
/// Mapping something for set-up and again for the result is not yet a habit.
pub const FEWEST_REPEATS: u64 = 3;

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

/// All the occurrences of a problem with one subject.
pub struct Case {
    pub problem: Problem,
    pub subject: Subject<TextId>,
    pub cost: Total,
}

/// What the device last held of a place, as far as transfers show.
struct Contents {
    end: Place,
    digest: u64,
    /// The direction of the latest transfer.
    moved: Kind,
    last_sent: u64,
    /// How many kernels had run by then.
    kernels: u64,
    is_still_mapped: bool,
}

#[derive(Default)]
pub struct Detector {
    cases: FxHashMap<(Problem, Subject<TextId>), Case>,
    ledger: Ledger,
    holders: Holders,
    kernels: u64,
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

/// The transfers are by device address, and do not overlap each other.
fn take_overlapping(transfers: &mut BTreeMap<u64, Record>, range: Range<u64>) -> Vec<Record> {
    let before = transfers.range(..range.start).next_back();
    let first = before
        .filter(|(_, transfer)| on_device(transfer).end > range.start)
        .map_or(range.start, |(&address, _)| address);
    let taken = transfers.extract_if(first..range.end, |_, _| true);
    taken.map(|(_, transfer)| transfer).collect()
}

impl Detector {
    pub fn see(&mut self, record: &Record) {
        self.holders.see(record);
        match record.kind {
            Kind::Kernel => {
                self.kernels += 1;
                self.sent_since_kernel.clear();
            }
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
            Kind::Skipped => {
                self.ledger.usage(record).is_irregular = true;
                self.blame(Problem::UpdateOfUnmapped, record);
            }
            Kind::Forced => self.ledger.note_forced(record),
            Kind::Revealed => drop(self.revealed.insert(record.host)),
            _ => {}
        }
    }

    /// What a crashed process left mapped says nothing.
    pub fn finish(mut self, has_exited: bool) -> (Vec<Case>, Vec<(Subject<TextId>, Evidence)>) {
        if has_exited {
            for (holder, references) in std::mem::take(&mut self.holders).left() {
                self.ledger.note_left_mapped(&holder, references);
                self.blame(Problem::MappedAtExit, &holder);
            }
        }
        (self.cases.into_values().collect(), self.ledger.finish())
    }

    fn blame(&mut self, problem: Problem, record: &Record) {
        if record.bytes < SMALLEST_WASTE && !problem.is_likely_bug() {
            return;
        }
        let subject = Subject::of(record);
        let case = self.cases.entry((problem, subject)).or_insert(Case {
            problem,
            subject,
            cost: Total::default(),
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
            if record.address <= earlier.address && on_device(&earlier).end <= on_device(record).end
            {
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
        let repetition = match same {
            None if known.is_some() => Repetition::Changed,
            None => Repetition::First,
            Some(same) => Repetition::Same {
                is_still_mapped: same.is_still_mapped,
                has_kernel_run: same.kernels != self.kernels,
            },
        };
        self.ledger.note_transfer(record, repetition);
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
                kernels: self.kernels,
                is_still_mapped: true,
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
            self.ledger.usage(&transfer).is_irregular = true;
        }
    }

    fn take_mapped_contents(&mut self, record: &Record) -> Vec<Record> {
        take_overlapping(&mut self.mapped_contents, on_device(record))
    }

    fn take_sent(&mut self, range: Range<u64>) -> Vec<Record> {
        take_overlapping(&mut self.sent_since_kernel, range)
    }

    fn blame_unused(&mut self, transfer: &Record) {
        let holder = self.allocations.range(..=transfer.address).next_back();
        let holder = holder.filter(|(_, holder)| on_device(holder).contains(&transfer.address));
        let variable = on_host(holder.map_or(transfer, |(_, holder)| holder));
        if self.revealed.range(variable).next().is_none() {
            self.ledger.note_unused(transfer);
            self.blame(Problem::UnusedTransfer, transfer);
        }
    }

    fn see_allocation(&mut self, record: &Record) {
        self.allocations.insert(record.address, *record);
        let place = Place::of(record, 0);
        let repeats = self.repeats.entry((place, record.bytes)).or_default();
        repeats.count += 1;
        let usage = self.ledger.usage(record);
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
        for transfer in self.take_mapped_contents(record) {
            if let Some(contents) = self.contents.get_mut(&Place::of(&transfer, 0)) {
                contents.is_still_mapped = false;
            }
        }
        if record.context == Context::Routine {
            self.take_contents(record);
        } else {
            self.revealed
                .extract_if(on_host(record), |_| true)
                .for_each(drop);
        }
    }
}

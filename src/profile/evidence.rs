//! What the whole run shows of each clause and of the memory that it names.
//!
//! A finding counts the needless occurrences. Advice changes all of them, so it rests on this.

use std::collections::BTreeMap;

use omptarget_record::{Context, Kind, Record, TextId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::summary::Subject;

/// Mapped data is known by its host address, which outlasts its mappings.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Host(u64),
    Device(u64),
}

impl Place {
    pub fn of(record: &Record, offset: u64) -> Self {
        match record.context {
            Context::Routine => Self::Device(record.address + offset),
            _ => Self::Host(record.host.saturating_add(offset)),
        }
    }
}

/// A start and an end.
type Piece = (Place, Place);

fn piece(record: &Record) -> Piece {
    (Place::of(record, 0), Place::of(record, record.bytes))
}

/// How a transfer's bytes compare with those of the last transfer of its range.
#[derive(Clone, Copy)]
pub enum Repetition {
    First,
    Changed,
    Same {
        is_still_mapped: bool,
        has_kernel_run: bool,
    },
}

/// What was done with one piece of memory.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub times_mapped: u64,
    pub is_sent: bool,
    /// It was sent with other contents than the device last had.
    pub host_changes_it: bool,
    /// It came back with other contents than it was sent with.
    pub device_changes_it: bool,
    /// `target update` or `always` sends it, which an enclosing region would not stop.
    pub is_sent_when_mapped: bool,
    /// Its contents cannot be followed, or its mapping's life matters: parts of it travel alone, a
    /// routine writes it, `delete` ends it, or an update relies on its absence.
    pub is_irregular: bool,
}

impl Usage {
    fn merge(&mut self, other: Self) {
        self.times_mapped = self.times_mapped.max(other.times_mapped);
        self.is_sent |= other.is_sent;
        self.host_changes_it |= other.host_changes_it;
        self.device_changes_it |= other.device_changes_it;
        self.is_sent_when_mapped |= other.is_sent_when_mapped;
        self.is_irregular |= other.is_irregular;
    }
}

/// When a clause's transfers had an effect, with the mappings as they are.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    #[default]
    Never,
    FirstTime,
    Later,
}

#[derive(Clone, Copy, Default)]
pub struct Evidence {
    pub context: Context,
    pub need: Need,
    /// A kernel ran between two sends of the same bytes, and may have changed the device's.
    pub may_undo_kernel: bool,
    /// Of all the memory that the clause named.
    pub usage: Usage,
    /// The most that one of its mappings still had at exit.
    pub references_left: u64,
}

impl Evidence {
    pub fn merge(&mut self, other: Self) {
        self.context = self.context.max(other.context);
        self.need = self.need.max(other.need);
        self.may_undo_kernel |= other.may_undo_kernel;
        self.usage.merge(other.usage);
        self.references_left = self.references_left.max(other.references_left);
    }
}

#[derive(Default)]
struct Account {
    evidence: Evidence,
    pieces: FxHashSet<Piece>,
    transfers: u64,
    repeats: u64,
    unused: u64,
    is_first_a_repeat: bool,
}

/// Gathers the evidence of one device of one process.
#[derive(Default)]
pub struct Ledger {
    accounts: FxHashMap<Subject<TextId>, Account>,
    usages: BTreeMap<Piece, Usage>,
}

impl Ledger {
    fn account(&mut self, record: &Record) -> &mut Account {
        let account = self.accounts.entry(Subject::of(record)).or_default();
        account.evidence.context = record.context;
        account
    }

    pub fn usage(&mut self, record: &Record) -> &mut Usage {
        self.account(record).pieces.insert(piece(record));
        self.usages.entry(piece(record)).or_default()
    }

    pub fn note_transfer(&mut self, record: &Record, repetition: Repetition) {
        let is_sending = record.kind == Kind::ToDevice;
        let usage = self.usage(record);
        usage.is_sent |= is_sending;
        usage.is_sent_when_mapped |= is_sending && record.context == Context::Update;
        // A strided transfer has no digest.
        usage.is_irregular |= record.digest == 0;
        usage.host_changes_it |= is_sending && matches!(repetition, Repetition::Changed);
        usage.device_changes_it |= !is_sending && !matches!(repetition, Repetition::Same { .. });

        let account = self.account(record);
        // New storage has to be filled, even with what the last one held.
        if let Repetition::Same {
            is_still_mapped,
            has_kernel_run,
        } = repetition
            && (is_still_mapped || !is_sending)
        {
            account.repeats += 1;
            account.is_first_a_repeat |= account.transfers == 0;
            account.evidence.may_undo_kernel |= is_sending && has_kernel_run;
        }
        account.transfers += 1;
    }

    /// For a transfer that has been noted, and was no repeat.
    pub fn note_unused(&mut self, record: &Record) {
        self.account(record).unused += 1;
    }

    pub fn note_forced(&mut self, record: &Record) {
        let usage = self.usage(record);
        match record.context {
            Context::ExitData => usage.is_irregular = true,
            _ => usage.is_sent_when_mapped = true,
        }
    }

    pub fn note_left_mapped(&mut self, record: &Record, references: u64) {
        let left = &mut self.account(record).evidence.references_left;
        *left = references.max(*left);
    }

    pub fn finish(mut self) -> Vec<(Subject<TextId>, Evidence)> {
        self.mark_overlapping_pieces();
        let conclude = |(subject, account): (_, Account)| {
            let mut evidence = account.evidence;
            evidence.need = match account.transfers - account.repeats {
                others if others == account.unused => Need::Never,
                1 if !account.is_first_a_repeat => Need::FirstTime,
                _ => Need::Later,
            };
            for piece in &account.pieces {
                evidence.usage.merge(self.usages[piece]);
            }
            (subject, evidence)
        };
        self.accounts.into_iter().map(conclude).collect()
    }

    fn mark_overlapping_pieces(&mut self) {
        let mut farthest: Option<(Place, &mut Usage)> = None;
        for (&(start, end), usage) in &mut self.usages {
            if let Some((reach, earlier)) = &mut farthest
                && start < *reach
            {
                (earlier.is_irregular, usage.is_irregular) = (true, true);
                if end <= *reach {
                    continue;
                }
            }
            farthest = Some((end, usage));
        }
    }
}

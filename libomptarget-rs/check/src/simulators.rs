//! The hooks that the simulators call.

use std::cell::Cell;
use std::slice;

use omptarget_findings::hooks::{Access, ConstructId, Hooks, Operation, Race, Site};

use crate::accesses::Read;
use crate::constructs::{Touch, Word, reads, writes};
use crate::findings::Use;
use crate::places::Place;
use crate::variable::Variable;
use crate::{Checker, accesses, with};

thread_local! {
    /// The construct whose kernel this thread is submitting.
    pub static LAUNCHING: Cell<ConstructId> = const { Cell::new(ConstructId(0)) };
}

#[unsafe(export_name = "omptarget_internal_simulator_hooks")]
static HOOKS: Hooks = Hooks {
    site,
    launching,
    access,
    invalid,
    race,
    limit,
};

/// # Safety
/// The bytes are valid, or there are none.
unsafe fn text(start: *const u8, bytes: usize) -> String {
    // SAFETY: the caller's promise.
    let bytes = (bytes > 0).then(|| unsafe { slice::from_raw_parts(start, bytes) });
    String::from_utf8_lossy(bytes.unwrap_or_default()).into()
}

unsafe extern "C" fn site(file: *const u8, file_bytes: usize, line: u32) -> Site {
    // SAFETY: the hook's contract.
    let file = unsafe { text(file, file_bytes) };
    with(|checker| checker.report.places.site(&file, line)).unwrap_or_default()
}

extern "C" fn launching() -> ConstructId {
    LAUNCHING.take()
}

unsafe extern "C" fn access(access: &Access, threads: u32, storage: *const u8) {
    with(|checker| checker.simulated_access(access, threads as usize, storage as usize));
}

extern "C" fn invalid(access: &Access) {
    let range =
        access.address as usize..(access.address as usize).saturating_add(access.bytes as usize);
    with(|checker| {
        checker.blame_address(
            range,
            writes(access.operation),
            access.construct,
            checker.use_of(access),
        )
    });
}

unsafe extern "C" fn race(race: &Race) {
    // SAFETY: the hook's contract.
    let name = unsafe { text(race.name, race.name_bytes) };
    with(|checker| {
        let accesses =
            [&race.later, &race.earlier].map(|access| (access.operation, checker.use_of(access)));
        let address = race.later.address as usize;
        let (name, byte) = match checker.variables.holding(address) {
            Some(variable) => (&variable.name, address - variable.address),
            None => (&name, race.offset as usize),
        };
        checker.report.threads_race(
            name,
            (byte as i64, race.later.bytes.into()),
            accesses,
            race.parties,
        );
    });
}

unsafe extern "C" fn limit(start: *const u8, bytes: usize) {
    // SAFETY: the hook's contract.
    let text = unsafe { text(start, bytes) };
    with(|checker| checker.report.add_limit(&text));
}

impl Checker {
    fn use_of(&self, access: &Access) -> Use {
        Use {
            place: Place::Site(access.site),
            construct: self.constructs.place(access.construct),
        }
    }

    fn simulated_access(&mut self, access: &Access, threads: usize, storage: usize) {
        let width = access.bytes as usize;
        let last = access.address as usize + threads * width - 1;
        let holds_all = |variable: &mut Variable| variable.address <= access.address as usize;
        if threads == 1 || self.variables.holding(last).is_some_and(holds_all) {
            return self.access_one_variable(access, threads, storage);
        }
        for offset in (0..threads * width).step_by(width) {
            let address = access.address + offset as u64;
            self.access_one_variable(&Access { address, ..*access }, 1, storage + offset);
        }
    }

    fn access_one_variable(&mut self, access: &Access, threads: usize, storage: usize) {
        let (address, at, own) = (
            access.address as usize,
            self.use_of(access),
            access.construct,
        );
        let Self {
            variables,
            constructs,
            report,
            ..
        } = self;
        let Some(variable) = variables.holding(address) else {
            return;
        };
        let offset = address - variable.address;
        let range = offset..(offset + threads * access.bytes as usize).min(variable.bytes);
        let width = range.len().min(access.bytes as usize);
        let (is_write, is_atomic) = (
            writes(access.operation),
            !matches!(access.operation, Operation::Read | Operation::Write),
        );
        let launch = constructs.get_mut(own).map(|construct| {
            construct.uses_atomics |= is_atomic;
            construct.launch
        });
        variable.set_storage(storage - offset);
        variable.note_width(width);
        accesses::begin_use(variable, launch.unwrap_or(constructs.launches), at);
        if reads(access.operation) && accesses::may_be_bad(variable, range.clone()) {
            for start in range.clone().step_by(width) {
                let read = accesses::read(report, variable, start..start + width, at);
                if let (Read::Unwritten(findings), Some(construct)) =
                    (read, constructs.get_mut(own))
                {
                    let words = start / 4..(start + width).div_ceil(4);
                    construct.suspects.add(
                        &findings,
                        words.filter(|&word| variable.is_poison(word)).count(),
                    );
                }
            }
        }
        if is_write {
            variable.note_device_write(range.clone());
            variable.widest_write = variable.widest_write.max(width);
        }

        let done = if is_write {
            "written by a kernel"
        } else {
            "read by a kernel"
        };
        let mut conflict = constructs
            .conflicting_copy(own, &(address..address + range.len()), is_write)
            .filter(|_| !is_atomic)
            .map(|copy| {
                (
                    constructs.place(copy.construct),
                    if copy.is_written {
                        "copied to the device"
                    } else {
                        "copied to the host"
                    },
                )
            });
        let uses_atomics = |id| {
            constructs
                .get(id)
                .is_some_and(|construct| construct.uses_atomics)
        };
        let mut first_byte = offset;
        // Neighbouring words mostly have the same past, and then the same future.
        let mut latest: Option<(u8, Word, Word)> = None;
        for (word_offset, bytes, word) in variable.touches.words(range, variable.bytes) {
            if let Some((same_bytes, before, after)) = &latest
                && (*same_bytes, before) == (bytes, word)
            {
                *word = *after;
                continue;
            }
            let before = *word;
            let races = |other: &Touch| {
                other.bytes & bytes != 0
                    && constructs.overlap(own, other.construct)
                    && !(uses_atomics(own) && uses_atomics(other.construct))
            };
            let others = [
                (word.write, "written by another kernel"),
                (word.read, "read by another kernel"),
            ];
            if let Some((other, what)) = others[..1 + usize::from(is_write)]
                .iter()
                .find(|(other, _)| races(other))
            {
                first_byte = offset.max(word_offset);
                conflict = Some((
                    Place::Site(other.site).or(constructs.place(other.construct)),
                    what,
                ));
            }
            let add_to = |earlier: Touch| Touch {
                construct: own,
                site: access.site,
                bytes: bytes
                    | if earlier.construct == own {
                        earlier.bytes
                    } else {
                        0
                    },
                is_atomic,
            };
            if is_write {
                (word.write, word.read) = (add_to(word.write), Touch::default());
            } else if !constructs.overlap(own, word.read.construct) {
                word.read = add_to(word.read);
            }
            latest = Some((bytes, before, *word));
        }
        if let Some((place, what)) = conflict {
            report.constructs_race(variable, first_byte, at, (place, [done, what]));
        }
    }
}

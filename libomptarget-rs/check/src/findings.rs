//! The kinds of finding, and their wording.

use omptarget_findings::hooks::{Operation, Parties};

use crate::constructs::writes;
use crate::places::Place;
use crate::report::{FindingId, Report};
use crate::variable::{Origin, Variable};
use crate::variables::Released;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    StaleOnDevice,
    StaleOnHost,
    UnwrittenRead,
    UnwrittenCopy,
    OverwrittenByCopy,
    OutsideMapping,
    UseAfterUnmap,
    RaceInKernel,
    RaceBetweenConstructs,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::StaleOnDevice => "stale-on-device",
            Self::StaleOnHost => "stale-on-host",
            Self::UnwrittenRead => "unwritten-read",
            Self::UnwrittenCopy => "unwritten-copy",
            Self::OverwrittenByCopy => "overwritten-by-copy",
            Self::OutsideMapping => "outside-mapping",
            Self::UseAfterUnmap => "use-after-unmap",
            Self::RaceInKernel => "race-in-kernel",
            Self::RaceBetweenConstructs => "race-between-constructs",
        }
    }
}

pub struct Finding {
    pub description: String,
    /// From the start of the variable's mapped section.
    pub byte: Option<i64>,
    pub element: Option<i64>,
    /// What happened at each of its two places.
    pub accesses: [&'static str; 2],
    pub fix: String,
    /// Stands in for a place in code that has no line.
    pub construct: Place,
}

/// An access that is being judged.
#[derive(Clone, Copy)]
pub struct Use {
    pub place: Place,
    pub construct: Place,
}

/// In a sentence, and in a clause.
fn spellings(name: &str) -> (String, &str) {
    match name {
        "" => ("an unnamed variable".into(), "..."),
        name => (format!("'{name}'"), name),
    }
}

/// The name without its section, for the clauses that take none.
fn whole(name: &str) -> &str {
    name.split(['[', '(']).next().unwrap_or(name)
}

impl Report {
    /// `words` gives the description and the fix from the variable's two spellings.
    fn about(
        &mut self,
        kind: Kind,
        (variable, byte): (&Variable, i64),
        at: Use,
        (other, accesses): (Place, [&'static str; 2]),
        words: impl FnOnce(&str, &str) -> (String, String),
    ) -> FindingId {
        self.add(
            kind,
            &variable.name,
            [at.place.or(at.construct), other],
            || {
                let (quoted, bare) = spellings(&variable.name);
                let (description, fix) = words(&quoted, bare);
                let unit = variable.element_bytes.map(|bytes| bytes as i64);
                Finding {
                    description,
                    byte: Some(byte - byte.rem_euclid(unit.unwrap_or(1))),
                    element: unit.map(|unit| byte.div_euclid(unit)),
                    accesses,
                    fix,
                    construct: at.construct,
                }
            },
        )
    }

    pub fn stale_on_device(&mut self, variable: &Variable, offset: usize, at: Use) {
        let other = match variable.host_writers.at(offset) {
            Some(writer) => (writer, ["read by a kernel", "written by the host"]),
            None => (
                variable.copied_at,
                [
                    "read by a kernel",
                    "changed by the host after it was copied",
                ],
            ),
        };
        self.about(
            Kind::StaleOnDevice,
            (variable, offset as i64),
            at,
            other,
            |quoted, bare| {
                (
                    format!(
                        "a kernel reads {quoted}, which the host has changed since it was sent"
                    ),
                    format!("add `target update to({bare})` after the host's write"),
                )
            },
        );
    }

    pub fn lost_before(&mut self, variable: &Variable, offset: usize, at: Use, writer: Place) {
        let other = (writer, ["read by a kernel", "written by an earlier kernel"]);
        self.about(Kind::StaleOnDevice, (variable, offset as i64), at, other, |quoted, bare| {
            (
                format!("a kernel reads {quoted} as it was before an earlier kernel, whose result nobody fetched"),
                format!("use `map(tofrom: {bare})` there, or keep it mapped with `target data`"),
            )
        });
    }

    pub fn unwritten_read(&mut self, variable: &Variable, offset: usize, at: Use) -> FindingId {
        let other = (variable.made_at, ["read by a kernel", "given storage"]);
        self.about(Kind::UnwrittenRead, (variable, offset as i64), at, other, |quoted, bare| {
            let fix = match variable.origin {
                Origin::Clause { is_sent: false, is_fetched: true } => format!("use `map(tofrom: {bare})` in place of `from`"),
                Origin::Clause { is_sent: false, .. } => format!("use `map(to: {bare})` in place of `alloc`, or add `target update to({bare})`"),
                Origin::Private => format!("use `firstprivate({bare})`, and give it a value first"),
                Origin::Routine => "fill it first, with `omp_target_memcpy` or a kernel".into(),
                _ => "write it before it is read; what was sent had itself never been written".into(),
            };
            (format!("a kernel reads {quoted} where nothing has written it"), fix)
        })
    }

    pub fn unwritten_copy(&mut self, variable: &Variable, offset: usize, at: Use) -> FindingId {
        let other = (variable.made_at, ["copied to the host", "given storage"]);
        self.about(
            Kind::UnwrittenCopy,
            (variable, offset as i64),
            at,
            other,
            |quoted, bare| {
                let fix = match variable.origin {
                    Origin::Routine => "copy only what has been written".into(),
                    _ => format!(
                        "use `map(tofrom: {bare})`, or copy back only what a kernel has written"
                    ),
                };
                (
                    format!("a copy back brings bytes of {quoted} that nothing has written"),
                    fix,
                )
            },
        )
    }

    pub fn copy_overwrites_host(&mut self, variable: &Variable, offset: usize, at: Use) {
        let other = match variable.host_writers.at(offset) {
            Some(writer) => (writer, ["copied to the host", "written by the host"]),
            None => (
                variable.copied_at,
                [
                    "copied to the host",
                    "changed by the host after it was copied",
                ],
            ),
        };
        self.about(Kind::OverwrittenByCopy, (variable, offset as i64), at, other, |quoted, bare| {
            (
                format!("a copy back overwrites what the host has written to {quoted} with older data"),
                format!("add `target update to({bare})` after the host's write, or leave that part out of the copy"),
            )
        });
    }

    pub fn copy_overwrites_device(
        &mut self,
        variable: &Variable,
        offset: usize,
        at: Use,
        writer: Place,
    ) {
        let other = (writer, ["copied to the device", "written by a kernel"]);
        self.about(Kind::OverwrittenByCopy, (variable, offset as i64), at, other, |quoted, bare| {
            (
                format!("a copy overwrites what a kernel has written to {quoted} with the host's older data"),
                format!("add `target update from({bare})` after the kernel, or send only what the host has changed"),
            )
        });
    }

    pub fn stale_on_host(
        &mut self,
        variable: &Variable,
        offset: usize,
        at: Use,
        writer: Place,
        is_running: bool,
    ) {
        let other = (writer, ["read by the host", "written by a kernel"]);
        self.about(Kind::StaleOnHost, (variable, offset as i64), at, other, |quoted, bare| {
            let fix = match variable.origin {
                _ if is_running => format!("wait for the kernel with `taskwait`, and fetch the result with `target update from({bare})` or its map"),
                Origin::Clause { is_sent, is_fetched: false } if variable.is_unmapped => {
                    format!("use `map({}: {bare})`, or add `target update from({bare})` before it is unmapped", if is_sent { "tofrom" } else { "from" })
                }
                _ => format!("add `target update from({bare})` before the host's read"),
            };
            (format!("the host reads {quoted}, which a kernel has changed and nobody has fetched"), fix)
        });
    }

    pub fn private_copy_changed(&mut self, name: &str, places: [Place; 2]) {
        self.add(Kind::StaleOnHost, name, places, || Finding {
            description: format!("the host reads '{name}', of which a kernel has changed only a private copy, since no clause names it"),
            byte: None,
            element: None,
            accesses: ["read by the host", "written by a kernel"],
            fix: format!("add a `reduction` clause for it, or `map(tofrom: {name})`"),
            construct: Place::Unknown,
        });
    }

    pub fn outside(&mut self, variable: &Variable, address: usize, is_write: bool, at: Use) {
        let (verb, done) = if is_write {
            ("writes", "written by a kernel")
        } else {
            ("reads", "read by a kernel")
        };
        let byte = address.wrapping_sub(variable.address) as i64;
        self.about(
            Kind::OutsideMapping,
            (variable, byte),
            at,
            (variable.made_at, [done, "given storage"]),
            |quoted, bare| {
                let side = if byte < 0 {
                    "before the start"
                } else {
                    "past the end"
                };
                let fix = match variable.origin {
                    Origin::Routine => "allocate more, or correct the index".into(),
                    _ => format!("widen the section in `map({bare})`, or correct the index"),
                };
                (
                    format!(
                        "a kernel {verb} {side} of {quoted}, which has {} bytes",
                        variable.bytes
                    ),
                    fix,
                )
            },
        );
    }

    /// `name` is that of a pointer which the construct found unmapped, if one fits.
    pub fn not_mapped(&mut self, name: &str, is_write: bool, at: Use) {
        self.add(
            Kind::OutsideMapping,
            name,
            [at.place.or(at.construct), at.construct],
            || {
                let (quoted, bare) = spellings(name);
                let (verb, done) = if is_write {
                    ("writes", "written by a kernel")
                } else {
                    ("reads", "read by a kernel")
                };
                let pointer = if name.is_empty() {
                    "a pointer"
                } else {
                    &quoted
                };
                Finding {
                    description: format!(
                        "a kernel {verb} through {pointer}, which points at nothing that is mapped"
                    ),
                    byte: None,
                    element: None,
                    accesses: [done, "not mapped"],
                    fix: format!(
                        "map what it points at, as in `map({}[:length])`",
                        whole(bare)
                    ),
                    construct: at.construct,
                }
            },
        );
    }

    pub fn after_unmap(&mut self, old: &Released, address: usize, is_write: bool, at: Use) {
        self.add(Kind::UseAfterUnmap, &old.name, [at.place.or(at.construct), old.at], || {
            let (quoted, bare) = spellings(&old.name);
            let (verb, done) = if is_write { ("writes", "written by a kernel") } else { ("reads", "read by a kernel") };
            Finding {
                description: format!("a kernel {verb} {quoted} after it was unmapped or freed"),
                byte: Some((address - old.range.start) as i64),
                element: None,
                accesses: [done, "unmapped or freed"],
                fix: format!("keep it mapped with `target data map({bare})` around its last use, or map it and its pointer again"),
                construct: at.construct,
            }
        });
    }

    pub fn constructs_race(
        &mut self,
        variable: &Variable,
        offset: usize,
        at: Use,
        other: (Place, [&'static str; 2]),
    ) {
        self.about(
            Kind::RaceBetweenConstructs,
            (variable, offset as i64),
            at,
            other,
            |quoted, bare| {
                (
                    format!(
                        "two constructs race on {quoted}: one writes it, and nothing orders them"
                    ),
                    format!("give both `depend(inout: {bare})`, or put a `taskwait` between them"),
                )
            },
        );
    }

    /// The later access comes first. `byte` and `bytes` are its offset and size.
    pub fn threads_race(
        &mut self,
        name: &str,
        (byte, bytes): (i64, i64),
        accesses: [(Operation, Use); 2],
        parties: Parties,
    ) {
        let places = accesses.map(|(_, at)| at.place.or(at.construct));
        self.add(Kind::RaceInKernel, name, places, || {
            let (quoted, bare) = spellings(name);
            let (who, order) = match parties {
                Parties::ThreadsOfOneTeam => ("threads of one team", "put a `barrier` between the two"),
                Parties::Teams => ("teams", "move one to a later region"),
            };
            let bare = whole(bare);
            Finding {
                description: format!("{who} race on {quoted}: one writes it, and nothing orders them"),
                byte: Some(byte),
                element: Some(byte / bytes.max(1)),
                accesses: accesses.map(|(operation, _)| if writes(operation) { "written by one thread" } else { "read by one thread" }),
                fix: format!("use `atomic` or `reduction` for an update, `private({bare})` for a temporary, or else {order}"),
                construct: accesses[0].1.construct,
            }
        });
    }
}

//! Judges the runtime's copies.

use std::ops::Range;

use omptarget_findings::hooks::ConstructId;
use omptarget_findings::runtime::{Copy, Directive, Way};

use crate::constructs::{Constructs, CopiedRange};
use crate::findings::Use;
use crate::places::Place;
use crate::report::Report;
use crate::variable::Variable;
use crate::{Checker, moves};

fn range_in(variable: &Variable, copy: &Copy) -> Range<usize> {
    let offset = copy.address - variable.address;
    offset..(offset + copy.bytes).min(variable.bytes)
}

/// Whether the copy is between the variable and its own counterpart, as a routine's need not be.
fn joins_both_sides(variable: &Variable, copy: &Copy) -> bool {
    variable
        .host
        .is_some_and(|host| host + (copy.address - variable.address) == copy.host)
}

impl Checker {
    /// # Safety
    /// The host's side is valid.
    pub unsafe fn before_copy(&mut self, own: ConstructId, copy: &Copy) {
        let Self {
            variables,
            constructs,
            report,
            traps,
            ..
        } = self;
        if copy.way == Way::OnDevice {
            traps.open(copy.host);
        }
        let Some(variable) = variables.holding(copy.address) else {
            return;
        };
        traps.open(variable.address);
        let (range, place) = (range_in(variable, copy), constructs.place(own));
        let at = Use {
            place,
            construct: place,
        };
        let is_paired = joins_both_sides(variable, copy);
        match copy.way {
            Way::ToDevice => {
                if is_paired && variable.looked_for_launch > 0 {
                    check_sending(report, variable, range.clone(), at);
                }
                // SAFETY: the caller's promise.
                unsafe { variable.note_sending(range.clone(), copy.host) };
                match is_paired {
                    true => variable.note_alike(range.clone(), place),
                    false => variable.let_differ(range.clone()),
                }
            }
            Way::FromDevice if variable.is_known() => {
                check_fetching(report, variable, range.clone(), is_paired, at)
            }
            Way::FromDevice => {}
            Way::Attachment => {
                // SAFETY: the caller's promise.
                unsafe { variable.note_sending(range.clone(), copy.host) };
                variable.note_alike(range.clone(), place);
                return variable.let_differ(range);
            }
            Way::OnDevice => {
                variable.is_revealed = true;
                return variable.let_differ(range);
            }
        }
        // The copies that come with a mapping's start and end are ordered by the mapping itself,
        // unless the program has left them running.
        let is_unordered = constructs.get(own).is_some_and(|construct| {
            construct.directive == Directive::Update
                || construct.directive == Directive::EnterData && construct.is_nowait
        });
        if is_unordered {
            check_for_race(
                report,
                constructs,
                variable,
                own,
                range,
                copy.way == Way::ToDevice,
            );
        }
    }

    pub fn after_copy(&mut self, own: ConstructId, copy: &Copy) {
        if let Some(variable) = self.variables.holding(copy.address)
            && copy.way == Way::FromDevice
            && joins_both_sides(variable, copy)
        {
            variable.note_alike(range_in(variable, copy), self.constructs.place(own));
            let (own_address, host) = (variable.address, copy.host..copy.host + copy.bytes);
            for address in self.variables.addresses_of(host.clone()) {
                if let Some(other) = self
                    .variables
                    .starting_at(address)
                    .filter(|_| address != own_address)
                {
                    other.note_fetch_from_elsewhere(host.clone());
                }
            }
        }
    }

    /// An exit that is meant to fetch a variable does not while a kernel still has it mapped.
    pub fn before_exit(&mut self, own: ConstructId, host: Range<usize>) {
        for address in self.variables.addresses_of(host.clone()) {
            if let Some(variable) = self.variables.holding(address)
                && let Some(start) = variable.host
            {
                let range =
                    host.start.saturating_sub(start)..(host.end - start).min(variable.bytes);
                let is_of_nowait = |offset: &usize| {
                    let writer = variable
                        .touches
                        .at(*offset)
                        .and_then(|word| self.constructs.get(word.write.construct));
                    writer.is_some_and(|writer| writer.is_nowait)
                };
                if self.constructs.has_company(own)
                    && range.clone().step_by(4).any(|offset| is_of_nowait(&offset))
                {
                    check_for_race(
                        &mut self.report,
                        &mut self.constructs,
                        variable,
                        own,
                        range,
                        false,
                    );
                }
            }
        }
    }
}

/// Sending the same data again is how a program resets an array, so that is a finding only if the
/// results that it replaces can have served nobody.
fn check_sending(report: &mut Report, variable: &Variable, mut range: Range<usize>, at: Use) {
    if variable.touches.is_empty() && variable.kernels_since_copy != 1 {
        return;
    }
    while let Some(offset) = variable.first_unfetched(range.clone()) {
        if variable
            .touches
            .at(offset)
            .is_none_or(|word| word.read.bytes == 0)
        {
            return report.copy_overwrites_device(
                variable,
                offset,
                at,
                variable.device_writer(offset),
            );
        }
        range.start = (offset + 4).min(range.end);
    }
}

fn check_fetching(
    report: &mut Report,
    variable: &mut Variable,
    range: Range<usize>,
    is_paired: bool,
    at: Use,
) {
    let mut rest = range.clone();
    while let Some(offset) = variable.first_unwritten(rest.clone(), false) {
        if variable.is_hosts_own_poison(offset) {
            rest.start = (offset + 4).min(rest.end);
            continue;
        }
        let own = |report: &mut Report| report.unwritten_copy(variable, offset, at);
        for finding in moves::blame(report, variable, offset, own) {
            report.confirm(finding);
        }
        return;
    }
    if is_paired {
        variable.look_at_host(range.clone());
        if let Some(offset) = variable
            .first_stale(range)
            .filter(|&offset| !variable.is_from_elsewhere(offset))
        {
            report.copy_overwrites_host(variable, offset, at);
        }
    }
}

fn check_for_race(
    report: &mut Report,
    constructs: &mut Constructs,
    variable: &mut Variable,
    own: ConstructId,
    range: Range<usize>,
    is_written: bool,
) {
    let on_device = variable.address + range.start..variable.address + range.end;
    let mut conflict = (constructs.conflicting_copy(own, &on_device, is_written)).map(|other| {
        (
            range.start,
            constructs.place(other.construct),
            "copied by another construct",
        )
    });
    if constructs.has_company(own) && !variable.touches.is_empty() {
        conflict =
            conflict.or(variable.touches.words(range, variable.bytes).find_map(
                |(offset, bytes, word)| {
                    let others = [
                        (word.write, "written by a kernel"),
                        (word.read, "read by a kernel"),
                    ];
                    let (other, what) = others.into_iter().take(1 + usize::from(is_written)).find(
                        |(other, _)| {
                            other.bytes & bytes != 0
                                && !other.is_atomic
                                && constructs.overlap(own, other.construct)
                        },
                    )?;
                    Some((
                        offset,
                        Place::Site(other.site).or(constructs.place(other.construct)),
                        what,
                    ))
                },
            ));
    }
    if let Some((offset, other, what)) = conflict {
        let (place, done) = (
            constructs.place(own),
            if is_written {
                "copied to the device"
            } else {
                "copied to the host"
            },
        );
        report.constructs_race(
            variable,
            offset,
            Use {
                place,
                construct: place,
            },
            (other, [done, what]),
        );
    }
    constructs.note_copy(CopiedRange {
        construct: own,
        range: on_device,
        is_written,
    });
}

//! Judges a kernel's accesses, on any device.

use std::ops::Range;

use omptarget_findings::hooks::ConstructId;

use crate::findings::Use;
use crate::report::{FindingId, Report};
use crate::variable::Variable;
use crate::{Checker, moves};

/// Further from a variable than this and its own size, an address is not taken for a bad index into it.
const NEARBY: usize = 64 << 10;

/// The first use of the variable by the launch with this number.
pub fn begin_use(variable: &mut Variable, launch: u64, at: Use) {
    if variable.looked_for_launch < launch {
        (variable.looked_for_launch, variable.used_at) = (launch, at.construct);
        variable.kernels_since_copy += 1;
        variable.look_at_host(0..variable.bytes);
    }
}

/// A quick test, for the reads of many threads together.
pub fn may_be_bad(variable: &Variable, range: Range<usize>) -> bool {
    variable.holds_poison(range.clone())
        || variable.first_stale(range.clone()).is_some()
        || variable.first_lost(range).is_some()
}

pub enum Read {
    Good,
    /// It is reported.
    Stale,
    /// It is reported, but the caller is to confirm that, or leave it to [`moves`].
    Unwritten(Vec<FindingId>),
}

pub fn read(report: &mut Report, variable: &Variable, range: Range<usize>, at: Use) -> Read {
    let is_one_value = range.len() <= 4;
    if let Some(offset) = variable.first_unwritten(range.clone(), is_one_value) {
        let own = |report: &mut Report| report.unwritten_read(variable, offset, at);
        return Read::Unwritten(moves::blame(report, variable, offset, own));
    } else if let Some(offset) = variable.first_stale(range.clone()) {
        report.stale_on_device(variable, offset, at);
    } else if let Some((offset, writer)) = variable.first_lost(range).zip(variable.lost_from) {
        report.lost_before(variable, offset, at, writer);
    } else {
        return Read::Good;
    }
    Read::Stale
}

impl Checker {
    /// For an access that lies in no mapped variable, or not wholly.
    pub fn blame_address(
        &mut self,
        range: Range<usize>,
        is_write: bool,
        construct: ConstructId,
        at: Use,
    ) {
        let address = match self.variables.holding(range.start) {
            Some(variable) => variable.address + variable.bytes,
            None => range.start,
        };
        let nearest = self
            .variables
            .nearest(address)
            .map(|(variable, _)| variable.address);
        if let Some(variable) = nearest.and_then(|start| self.variables.holding(start)) {
            variable.note_width(range.len());
        }
        let nearest = self.variables.nearest(address);
        if let Some(old) = self.variables.released_at(address) {
            self.report.after_unmap(old, address, is_write, at);
        } else if let Some((variable, _)) =
            nearest.filter(|(variable, distance)| *distance < NEARBY.max(variable.bytes))
        {
            self.report.outside(variable, address, is_write, at);
        } else {
            let items = self
                .constructs
                .get(construct)
                .into_iter()
                .flat_map(|construct| &construct.items);
            let pointers = items.filter(|item| item.bytes == 0 && item.host <= address);
            let nearest = pointers
                .min_by_key(|item| address - item.host)
                .filter(|item| address - item.host < 1 << 32);
            self.report
                .not_mapped(nearest.map_or("", |item| &item.name), is_write, at);
        }
    }
}

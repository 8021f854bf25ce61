//! Lets a kernel move unwritten bytes from one variable to another, as a halo's corners are moved.
//!
//! The finding for such a read is set aside, and counts again if the bytes are used or fetched from
//! where they went. It is written first, since a kernel that does use them may never end.

use omptarget_findings::hooks::ConstructId;

use crate::Checker;
use crate::report::{FindingId, Report};
use crate::variable::{Origin, Variable};

/// What a kernel has read of unwritten bytes, and may only have moved.
#[derive(Default)]
pub struct Suspects {
    findings: Vec<FindingId>,
    /// How many such words a simulated kernel has read. It must write as many.
    words: usize,
}

impl Suspects {
    pub fn add(&mut self, findings: &[FindingId], words: usize) {
        merge(&mut self.findings, findings);
        self.words += words;
    }
}

fn merge(into: &mut Vec<FindingId>, findings: &[FindingId]) {
    for finding in findings {
        if !into.contains(finding) {
            into.push(*finding);
        }
    }
}

/// The findings behind the variable's unwritten byte: the reads that brought it there, or `own`.
pub fn blame(
    report: &mut Report,
    variable: &Variable,
    offset: usize,
    own: impl FnOnce(&mut Report) -> FindingId,
) -> Vec<FindingId> {
    let was_moved_here = match variable.touches.at(offset) {
        Some(word) => word.write.bytes != 0,
        // On the host device, it is not known which words a kernel has written.
        None => true,
    };
    let mut findings = match was_moved_here {
        true => variable.moved_by.clone(),
        false => Vec::new(),
    };
    let was_sent = matches!(variable.origin, Origin::Clause { is_sent: true, .. });
    let may_be_own = variable.touches.is_empty() && !was_sent && variable.kernels_since_copy > 1;
    if findings.is_empty() || may_be_own {
        findings.push(own(report));
    }
    findings
}

impl Checker {
    /// After a kernel.
    pub fn judge_moves(&mut self, own: ConstructId) {
        let Some(construct) = self.constructs.get_mut(own) else {
            return;
        };
        let Suspects { findings, words } = std::mem::take(&mut construct.suspects);
        if findings.is_empty() {
            return;
        }
        let mut moved_words = 0;
        for variable in self.variables.used_since(construct.launch) {
            let written = variable.touches.written_by(own);
            let moved = written.filter(|&word| variable.is_poison(word)).count();
            if moved > 0 || variable.touches.is_empty() {
                merge(&mut variable.moved_by, &findings);
            }
            moved_words += moved;
        }
        for finding in findings {
            match moved_words >= words {
                true => self.report.set_aside(finding),
                false => self.report.confirm(finding),
            }
        }
    }
}

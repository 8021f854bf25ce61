//! Sees what the host device's kernels access, by protecting pages.
//!
//! A kernel's first touch of a variable faults, which is when the host's changes are looked for. The
//! pages that hold stale or unwritten bytes, or one of the variable's ends, then stay protected, and
//! each access to them is decoded, judged and stepped over. That is slow, so each launch has a budget,
//! beyond which only the first access to such a page is seen.

mod arena;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "other.rs")]
mod machine;
mod signals;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use omptarget_findings::arena as told;
use omptarget_findings::hooks::ConstructId;
use rustc_hash::FxHashMap;

use crate::accesses::Read;
use crate::findings::Use;
use crate::places::{Place, file_holding};
use crate::report::Report;
use crate::variable::{Origin, Variable};
use crate::{Checker, accesses, with};

/// Why a page is watched. Each reason has a budget of its own.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    /// A variable starts or ends inside it.
    Edge,
    /// Nothing of it has been written.
    Fresh,
    /// Some of it is stale or unwritten.
    Mixed,
}

/// The steps of a kernel's first launches and of every power of two, and those of its others.
const BUDGETS: [[u32; 3]; 2] = [[3000, 1500, 12_000], [0, 0, 200]];
const THOROUGH_LAUNCHES: u64 = 3;
const PARTLY_CHECKED: &str = "on the host device, all but the first accesses to some pages with stale or unwritten bytes; a simulator (--sim) sees all";

/// An instruction's access.
struct Operand {
    range: Range<usize>,
    reads: bool,
    writes: bool,
    element_bytes: Option<usize>,
    /// What it reads is next stored, elsewhere than on the stack.
    is_moved: bool,
}

enum Verdict {
    Retry,
    /// The page is open until [`Traps::end_step`].
    Step,
    NotOurs,
}

struct Watch {
    reason: Reason,
    /// How many threads it is open for.
    steppers: u32,
    was_written: bool,
    is_over: bool,
}

/// What is kept for a variable of the host device.
struct Block {
    /// Of the arena, and the variable's alone.
    pages: Range<usize>,
    variable: usize,
    /// Those of its pages that may still hold poison.
    unwritten: Vec<usize>,
}

#[derive(Default)]
pub struct Traps {
    arena: arena::Arena,
    /// By their first page.
    blocks: FxHashMap<usize, Block>,
    /// The blocks that are not protected as a whole.
    open: BTreeSet<usize>,
    /// The addresses of the `declare target` variables, which lie in their images.
    declared: Vec<usize>,
    watched: FxHashMap<usize, Watch>,
    /// Pages outside any block that a kernel has strayed into.
    strays: Vec<usize>,
    launches: FxHashMap<usize, u64>,
    budgets: [u32; 3],
    running: u32,
    construct: ConstructId,
    /// Whether the code at an address is an image's, and not a library's.
    is_image_code: FxHashMap<usize, bool>,
}

#[unsafe(export_name = "omptarget_internal_arena")]
static ARENA: told::Arena = told::Arena { allocate, free };

extern "C" fn allocate(bytes: usize) -> usize {
    with(|checker| checker.traps.arena.allocate(bytes))
        .flatten()
        .unwrap_or(0)
}

extern "C" fn free(address: usize) -> bool {
    let freed = with(|Checker { traps, .. }| {
        let pages = traps.arena.free(address)?;
        traps.open.remove(&pages.start);
        traps.watched.retain(|page, _| !pages.contains(page));
        Some(traps.blocks.remove(&pages.start))
    });
    freed.flatten().is_some()
}

pub fn page_bytes() -> usize {
    // SAFETY: it only reads a system setting.
    static BYTES: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
    *BYTES
}

fn page_of(address: usize) -> Range<usize> {
    let start = address - address % page_bytes();
    start..start + page_bytes()
}

/// Makes the pages readable and writable, or unreachable. It fails if the process has too many regions.
fn protect(pages: Range<usize>, is_open: bool) -> bool {
    let access = if is_open {
        libc::PROT_READ | libc::PROT_WRITE
    } else {
        libc::PROT_NONE
    };
    // SAFETY: the pages are device memory, and a fault on them is handled.
    unsafe { libc::mprotect(pages.start as *mut _, pages.len(), access) == 0 }
}

/// The part of the variable that lies in `range`, as offsets.
fn offsets(variable: &Variable, range: &Range<usize>) -> Range<usize> {
    let clamp = |address: usize| address.saturating_sub(variable.address).min(variable.bytes);
    clamp(range.start)..clamp(range.end)
}

impl Traps {
    pub fn adopt(&mut self, variable: &Variable, report: &mut Report) {
        if !machine::CAN_STEP {
            report.add_limit("the reads of the host device's kernels, on this processor; a simulator (--sim) sees them");
        }
        match self.arena.block_holding(variable.address) {
            Some(pages) => {
                let unwritten = pages.clone().step_by(page_bytes()).collect();
                self.open.insert(pages.start);
                self.blocks.insert(
                    pages.start,
                    Block {
                        pages,
                        variable: variable.address,
                        unwritten,
                    },
                );
            }
            None if variable.origin == Origin::DeclareTarget => {
                self.declared.push(variable.address)
            }
            None => report.add_limit(
                "on the host device, kernels' accesses to mappings beyond the first 10,000",
            ),
        }
    }

    /// Lets the runtime and the checker use the variable at this address, if it is the host device's.
    pub fn open(&mut self, address: usize) {
        if let Some(pages) = self.arena.block_holding(address)
            && self.blocks.contains_key(&pages.start)
            && self.open.insert(pages.start)
        {
            protect(pages, true);
        }
    }

    fn watch(&mut self, page: usize, reason: Reason) {
        self.watched.insert(
            page,
            Watch {
                reason,
                steppers: 0,
                was_written: false,
                is_over: false,
            },
        );
    }

    /// Protects the watched ones among the pages, which are in order.
    fn protect_watched(&mut self, pages: impl Iterator<Item = usize>, report: &mut Report) {
        let pages: Vec<_> = pages.collect();
        for run in pages.chunk_by(|page, next| page + page_bytes() == *next) {
            if !protect(run[0]..run[run.len() - 1] + page_bytes(), false) {
                report.add_limit(PARTLY_CHECKED);
            }
        }
    }

    fn end_step(&mut self, page: usize) {
        if let Some(watch) = self.watched.get_mut(&page) {
            watch.steppers = watch.steppers.saturating_sub(1);
            if watch.steppers == 0 && !watch.is_over {
                protect(page_of(page), false);
            }
        }
    }

    fn stale_pages(variable: &Variable) -> impl Iterator<Item = usize> {
        let stale = variable.changed_ranges().filter_map(|range| {
            Some(
                variable
                    .first_stale(range.clone())
                    .or_else(|| variable.first_lost(range.clone()))?..range.end,
            )
        });
        stale
            .flat_map(|range| [range.start, range.end - 1])
            .map(|offset| page_of(variable.address + offset).start)
    }
}

impl Checker {
    /// Before a kernel. One that starts while another runs shares that one's traps.
    pub fn set_traps(&mut self, kernel: usize, construct: ConstructId) {
        let Self {
            traps,
            variables,
            constructs,
            report,
            ..
        } = self;
        (traps.running, traps.construct) = (traps.running + 1, construct);
        if traps.running > 1 {
            return report.add_limit(
                "on the host device, some accesses of kernels that run at the same time",
            );
        }
        signals::install();
        let launches = traps.launches.entry(kernel).or_default();
        *launches += 1;
        traps.budgets =
            BUDGETS[usize::from(*launches > THOROUGH_LAUNCHES && !launches.is_power_of_two())];
        for first_page in std::mem::take(&mut traps.open) {
            protect(traps.blocks[&first_page].pages.clone(), false);
        }

        // These share their pages with the image's other data, so they are looked at in advance.
        let place = constructs.place(construct);
        let mut pages = BTreeSet::new();
        traps.declared.retain(|&address| {
            let Some(variable) = variables.holding(address) else {
                return false;
            };
            accesses::begin_use(
                variable,
                constructs.launches,
                Use {
                    place,
                    construct: place,
                },
            );
            pages.extend(Traps::stale_pages(variable).filter(|_| machine::CAN_STEP));
            true
        });
        pages
            .iter()
            .for_each(|&page| traps.watch(page, Reason::Mixed));
        traps.protect_watched(pages.into_iter(), report);
    }

    /// A forked child has none of the threads that ran them.
    pub fn forget_running_kernels(&mut self) {
        while self.traps.running > 0 {
            self.lift_traps();
        }
    }

    pub fn lift_traps(&mut self) {
        let traps = &mut self.traps;
        traps.running = traps.running.saturating_sub(1);
        if traps.running > 0 {
            return;
        }
        for (page, _) in traps
            .watched
            .drain()
            .filter(|(page, watch)| !watch.is_over && !traps.arena.holds(*page))
        {
            protect(page_of(page), true);
        }
        for &first_page in &traps.open {
            protect(traps.blocks[&first_page].pages.clone(), true);
        }
        traps
            .strays
            .drain(..)
            .for_each(|page| _ = protect(page_of(page), false));
        // The program may hand these to the system, which takes no fault.
        let revealed = traps.blocks.values().map(|block| block.variable);
        let revealed: Vec<_> = revealed
            .filter(|&address| {
                self.variables
                    .holding(address)
                    .is_some_and(|variable| variable.is_revealed)
            })
            .collect();
        revealed.into_iter().for_each(|address| traps.open(address));
    }

    fn judge_fault(&mut self, address: usize, context: &libc::ucontext_t) -> Verdict {
        let page = page_of(address);
        let block = self.traps.arena.block_holding(address);
        let code = machine::instruction_address(context);
        let construct = self.constructs.place(self.traps.construct);
        let at = Use {
            place: Place::Code(code),
            construct,
        };
        match block {
            Some(pages)
                if self.traps.blocks.contains_key(&pages.start)
                    && !self.traps.open.contains(&pages.start) =>
            {
                self.traps.open(address);
                if self.traps.running > 0 {
                    self.watch_block(pages.start, at);
                }
                Verdict::Retry
            }
            _ if self
                .traps
                .watched
                .get(&page.start)
                .is_some_and(|watch| !watch.is_over) =>
            {
                self.judge_access(
                    page,
                    machine::operand(context, address, &self.traps.arena),
                    at,
                )
            }
            // Another thread has opened the page since, or the process has no region left to do so.
            _ if block.is_some() || self.traps.watched.contains_key(&page.start) => {
                if !protect(page, true) {
                    block.map(|pages| protect(pages, true));
                }
                Verdict::Retry
            }
            _ if self.traps.arena.holds(address) && self.traps.running > 0 => {
                let operand = machine::operand(context, address, &self.traps.arena);
                let is_write = operand.as_ref().is_some_and(|operand| operand.writes);
                self.blame_address(
                    operand.map_or(address..address + 1, |operand| operand.range),
                    is_write,
                    self.traps.construct,
                    at,
                );
                self.traps.strays.push(page.start);
                match protect(page, true) {
                    true => Verdict::Retry,
                    false => Verdict::NotOurs,
                }
            }
            _ => Verdict::NotOurs,
        }
    }

    /// At a kernel's first touch of the block.
    fn watch_block(&mut self, first_page: usize, at: Use) {
        let Self {
            traps,
            variables,
            constructs,
            report,
            ..
        } = self;
        let block = traps.blocks.get_mut(&first_page).expect("it has faulted");
        let Some(variable) = variables.holding(block.variable) else {
            return;
        };
        accesses::begin_use(variable, constructs.launches, at);
        if !machine::CAN_STEP {
            return;
        }
        let mut reasons = std::collections::BTreeMap::new();
        if traps.budgets[Reason::Edge as usize] > 0 {
            let ends = [variable.address, variable.address + variable.bytes];
            let inside_pages = ends.into_iter().filter(|end| end % page_bytes() != 0);
            reasons.extend(inside_pages.map(|end| (page_of(end).start, Reason::Edge)));
        }
        block.unwritten.retain(|&page| {
            let part = offsets(variable, &page_of(page));
            let is_unwritten = !part.is_empty() && variable.holds_poison(part.clone());
            if is_unwritten {
                let is_fresh = variable.is_all_poison(part) && block.pages.len() > 2 * page_bytes();
                reasons.insert(
                    page,
                    if is_fresh {
                        Reason::Fresh
                    } else {
                        Reason::Mixed
                    },
                );
            }
            is_unwritten
        });
        reasons.extend(Traps::stale_pages(variable).map(|page| (page, Reason::Mixed)));
        reasons
            .iter()
            .for_each(|(&page, &reason)| traps.watch(page, reason));
        traps.protect_watched(reasons.into_keys(), report);
    }

    fn judge_access(&mut self, page: Range<usize>, operand: Option<Operand>, at: Use) -> Verdict {
        let is_open = protect(page.clone(), true);
        let has_finding = operand
            .as_ref()
            .is_some_and(|operand| self.judge_operand(operand, at));
        let Self {
            traps,
            variables,
            report,
            ..
        } = self;
        let watch = traps
            .watched
            .get_mut(&page.start)
            .expect("the caller found it");
        watch.was_written |= operand.as_ref().is_none_or(|operand| operand.writes);
        let budget = &mut traps.budgets[watch.reason as usize];
        if is_open && !has_finding && operand.is_some() && *budget > 0 {
            (*budget, watch.steppers) = (*budget - 1, watch.steppers + 1);
            return Verdict::Step;
        }
        watch.is_over = true;
        if !has_finding && watch.reason != Reason::Edge {
            report.add_limit(PARTLY_CHECKED);
        }
        // The kernel may go on to write what was there before, which could not be told from stale.
        for address in [page.start, page.end - 1]
            .into_iter()
            .filter(|_| watch.was_written)
        {
            if let Some(variable) = variables.holding(address) {
                variable.note_device_write(offsets(variable, &page));
            }
        }
        Verdict::Retry
    }

    /// Returns whether there is a finding.
    fn judge_operand(&mut self, operand: &Operand, mut at: Use) -> bool {
        let Place::Code(code) = at.place else {
            return false;
        };
        let is_in_image = |code| {
            file_holding(code)
                .is_some_and(|(path, _)| path.starts_with("/proc/") && path.contains("/fd/"))
        };
        // The C library's string functions read ahead of what they use.
        let is_exact = *self
            .traps
            .is_image_code
            .entry(code)
            .or_insert_with(|| is_in_image(code));
        if !is_exact {
            at.place = at.construct;
        }
        let Range { start, end } = operand.range;
        let is_inside = self
            .variables
            .holding(start)
            .is_some_and(|variable| end <= variable.address + variable.bytes);
        if !is_inside && self.traps.arena.holds(start) && (is_exact || operand.writes) {
            self.blame_address(start..end, operand.writes, self.traps.construct, at);
            return true;
        }
        let Some(variable) = self.variables.holding(start) else {
            return false;
        };
        let mut range = offsets(variable, &operand.range);
        operand
            .element_bytes
            .filter(|_| is_exact)
            .into_iter()
            .for_each(|bytes| variable.note_width(bytes));
        if !is_exact && !operand.writes {
            range.end = range.start + 1;
        }
        let read = operand
            .reads
            .then(|| accesses::read(&mut self.report, variable, range.clone(), at));
        let has_finding = match read {
            None | Some(Read::Good) => false,
            Some(Read::Stale) => true,
            Some(Read::Unwritten(findings)) => {
                if let Some(construct) = self.constructs.get_mut(self.traps.construct) {
                    construct.suspects.add(&findings, 0);
                }
                for &finding in findings.iter().filter(|_| !operand.is_moved) {
                    self.report.confirm(finding);
                }
                !operand.is_moved
            }
        };
        if operand.writes {
            variable.note_device_write(range);
        }
        has_finding
    }
}

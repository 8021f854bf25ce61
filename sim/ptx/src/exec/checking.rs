//! Shows `omptarget check` each access before it takes effect.

use omptarget_sim_core::check::{self, Detector, Hooks, Lane, Operation, Site, Step};
use omptarget_sim_core::memory::Access;

use super::LaunchShape;
use super::access::within;
use super::turn::Turn;
use super::warp::{Path, unlink};
use crate::code::{LANES, LINK, LOCAL_BASE, Op, Place, SHARED_BASE, lanes};
use crate::module::Module;
use crate::positions::{self, Position};
use std::sync::Arc;

pub struct Checking {
    hooks: &'static Hooks,
    positions: Arc<[Position]>,
    pub detector: Detector,
    /// Kept for its buffer.
    lanes: Vec<Lane>,
}

impl Checking {
    /// `None` unless the program runs under `omptarget check`.
    pub fn begin(module: &Module, shape: &LaunchShape) -> Option<Box<Self>> {
        let hooks = check::hooks()?;
        let positions =
            (module.positions).get_or_init(|| positions::of(&module.code, hooks).into());
        let facts = check::Kernel {
            construct: (hooks.launching)(),
            team_size: shape.threads(),
            warp_size: LANES as u32,
            ..check::Kernel::default()
        };
        facts.note_limits(hooks, shape.grid.iter().copied().map(u64::from).product());
        if !module
            .code
            .functions
            .iter()
            .any(|function| function.has_lines)
        {
            hooks.note_limit("races in shared memory, which need a build with -gline-tables-only");
        }
        Some(Box::new(Self {
            hooks,
            positions: positions.clone(),
            detector: Detector::new(facts),
            lanes: Vec::new(),
        }))
    }
}

impl Turn<'_> {
    /// For a load, store or atomic operation. It leaves a bad address for that to report.
    #[inline(always)]
    pub(super) fn show_access(&mut self, path: &Path, op: &Op) {
        let (place, operation) = match op {
            Op::Load { place, polls, .. } if *polls => (place, Operation::AtomicRead),
            Op::Load { place, .. } => (place, Operation::Read),
            Op::Store { place, signals, .. } if *signals => (place, Operation::AtomicWrite),
            Op::Store { place, .. } => (place, Operation::Write),
            Op::Atomic { place, .. } => (place, Operation::AtomicUpdate),
            _ => return,
        };
        if place.aperture != LOCAL_BASE
            && let Some(checking) = self.checking.take()
        {
            self.show_lanes(checking, path, op, place, operation);
            self.checking = Some(checking);
        }
    }

    #[inline(never)]
    fn show_lanes(
        &mut self,
        checking: &mut Checking,
        path: &Path,
        op: &Op,
        place: &Place,
        operation: Operation,
    ) {
        let (bases, first) = (self.row(path, place.base), self.warp.index * LANES);
        checking.lanes.clear();
        for lane in lanes(path.mask) {
            let address = place.address(bases[lane]);
            if !within(LOCAL_BASE, address) {
                checking.lanes.push(Lane {
                    thread: (first + lane) as u32,
                    address,
                    is_shared: within(SHARED_BASE, address),
                    ..Lane::default()
                });
            }
        }
        if checking.lanes.is_empty() {
            return;
        }
        let bit_of = |lane: &Lane| 1 << (lane.thread % checking.detector.kernel().warp_size);
        let lanes = (checking.lanes.iter()).fold(0, |all, lane| all | bit_of(lane));
        // Two threads stand for all that load one variable.
        let address = checking.lanes[0].address;
        if operation == Operation::Read && checking.lanes.iter().all(|it| it.address == address) {
            checking.lanes.truncate(2);
        }
        let Position {
            purpose, observes, ..
        } = checking.positions[path.pc as usize];
        let step = Step {
            team: self.team,
            lanes,
            operation,
            site: self.site(&checking.positions, path),
            bytes: place.size.into(),
            purpose,
            observes,
        };
        let construct = checking.detector.kernel().construct;
        let shown = |lane: &Lane| check::Access {
            address: lane.address,
            bytes: step.bytes,
            operation,
            site: step.site,
            construct,
        };
        for run in check::runs(&mut checking.lanes, step.bytes) {
            if self.show_run(checking.hooks, path, op, &shown(&run[0]), run) {
                continue;
            }
            for lane in run.chunks_mut(1) {
                if !self.show_run(checking.hooks, path, op, &shown(&lane[0]), lane) {
                    if !lane[0].is_shared {
                        (checking.hooks.invalid)(&shown(&lane[0]));
                    }
                    return;
                }
            }
        }
        checking.detector.step(&step, &checking.lanes);
        for race in checking.detector.take_races() {
            race.report(checking.hooks, self.memory, |address| self.name_of(address));
        }
    }

    /// Shows the checker the accesses of neighbouring lanes, and fills in what they write. Returns
    /// whether they lie in one valid range.
    #[inline(always)]
    fn show_run(
        &mut self,
        hooks: &Hooks,
        path: &Path,
        op: &Op,
        first: &check::Access,
        run: &mut [Lane],
    ) -> bool {
        let (size, write) = (first.bytes as usize, !matches!(op, Op::Load { .. }));
        let access = Access {
            address: first.address,
            size: size as u64,
            write,
        };
        let window = self.window(path.pc, run[0].thread as usize % LANES, access);
        let Some(storage) = window
            .ok()
            .and_then(|it| it.get(first.address, (size * run.len()) as u64))
        else {
            return false;
        };
        if !run[0].is_shared {
            // SAFETY: the window was checked, and holds the accesses.
            unsafe { (hooks.access)(first, run.len() as u32, storage) };
        }
        if !write {
            return true;
        }
        for (index, part) in run.iter_mut().enumerate() {
            // SAFETY: as above.
            let old = unsafe { read(storage.add(index * size), size) };
            let operand = |source| self.row(path, source)[part.thread as usize % LANES];
            let new = match op {
                Op::Store { value, .. } => operand(*value),
                Op::Atomic {
                    operands: [a, b],
                    update,
                    ..
                } => update.lane(old, operand(*a), operand(*b)),
                _ => old,
            };
            (part.old, part.new) = (old.into(), (new & u64::MAX >> (64 - 8 * size)).into());
        }
        true
    }

    /// The innermost line of the program's own on the call stack of the path's first lane.
    fn site(&self, positions: &[Position], path: &Path) -> Site {
        let lane = path.mask.trailing_zeros() as usize;
        let caller = |&(_, frame): &(u32, u32)| {
            (frame != 0).then(|| unlink(self.warp.rows[(frame + LINK) as usize][lane]))
        };
        let mut calls = std::iter::successors(Some((path.pc, path.frame)), caller);
        calls
            .find_map(|(pc, _)| positions[pc as usize].site)
            .unwrap_or_default()
    }

    fn name_of(&self, address: u64) -> Option<(String, u64)> {
        if within(SHARED_BASE, address) {
            let mut variables = self.code.shared.iter();
            let variable = variables.find(|it| it.range.contains(&(address - SHARED_BASE)))?;
            return Some((variable.name.clone(), SHARED_BASE + variable.range.start));
        }
        let allocation = self.memory.find(address)?;
        Some((allocation.name.clone(), allocation.base()))
    }
}

/// # Safety
/// `bytes` is valid for `size`, which is 1, 2, 4 or 8.
#[inline(always)]
unsafe fn read(bytes: *const u8, size: usize) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => bytes.read().into(),
            2 => bytes.cast::<u16>().read_unaligned().into(),
            4 => bytes.cast::<u32>().read_unaligned().into(),
            _ => bytes.cast::<u64>().read_unaligned(),
        }
    }
}

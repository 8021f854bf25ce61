//! Shows `omptarget check` each access before it takes effect.

use omptarget_sim_core::check::{self, Detector, Hooks, Lane, Operation, Site, Step};
use omptarget_sim_core::memory::{Access, Memory, Window};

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
    pub fn begin(
        module: &Module,
        kernel: usize,
        shape: &LaunchShape,
        memory: &Memory,
    ) -> Option<Box<Self>> {
        let hooks = check::hooks()?;
        let environment = module.global(&format!(
            "{}_kernel_environment",
            module.kernels[kernel].name
        ));
        let positions =
            (module.positions).get_or_init(|| positions::of(&module.code, hooks).into());
        Some(Box::new(Self {
            hooks,
            positions: positions.clone(),
            detector: Detector::new(check::Kernel {
                construct: (hooks.launching)(),
                team_size: shape.threads(),
                warp_size: LANES as u32,
                is_made_spmd: environment
                    .is_some_and(|it| check::Kernel::is_made_spmd(memory, it.start)),
                ..check::Kernel::default()
            }),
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
        let (size, bases) = (u64::from(place.size), *self.row(path, place.base));
        let address = |lane: usize| place.address(bases[lane]);
        if lanes(path.mask).all(|lane| within(LOCAL_BASE, address(lane))) {
            return;
        }
        let step = Step {
            team: self.team,
            operation,
            site: self.site(&checking.positions, path),
            bytes: place.size.into(),
            purpose: checking.positions[path.pc as usize].purpose,
        };
        let mut shown = check::Access {
            address: 0,
            bytes: step.bytes,
            operation,
            site: step.site,
            construct: checking.detector.kernel().construct,
        };
        let write = !matches!(op, Op::Load { .. });
        let bits = u64::MAX >> (64 - 8 * size);
        let mut window = Default::default();
        checking.lanes.clear();
        for lane in lanes(path.mask).filter(|&lane| !within(LOCAL_BASE, address(lane))) {
            let address = address(lane);
            let is_shared = within(SHARED_BASE, address);
            let is_news = !is_shared && (write || address != shown.address || address == 0);
            shown.address = address;
            let access = Access {
                address,
                size,
                write,
            };
            let Some(storage) = self.reach(&mut window, path.pc, lane, access) else {
                if !is_shared {
                    (checking.hooks.invalid)(&shown);
                }
                return;
            };
            if is_news {
                // SAFETY: the window was checked, and holds the access.
                unsafe { (checking.hooks.access)(&shown, storage) };
            }
            let old = if write {
                // SAFETY: as above.
                unsafe { read(storage, place.size) }
            } else {
                0
            };
            let new = match op {
                Op::Store { value, .. } => self.row(path, *value)[lane],
                Op::Atomic {
                    operands, update, ..
                } => {
                    let [a, b] = operands.map(|source| self.row(path, source)[lane]);
                    update.lane(old, a, b)
                }
                _ => 0,
            };
            checking.lanes.push(Lane {
                thread: (self.warp.index * LANES + lane) as u32,
                address,
                is_shared,
                old: old.into(),
                new: (new & bits).into(),
            });
        }
        checking.detector.step(&step, &checking.lanes);
        for race in checking.detector.take_races() {
            race.report(checking.hooks, self.memory, |address| self.name_of(address));
        }
    }

    /// Where a valid access's bytes are kept. `window` is the last one that held an access.
    #[inline(always)]
    fn reach(
        &mut self,
        window: &mut Window,
        pc: u32,
        lane: usize,
        access: Access,
    ) -> Option<*mut u8> {
        window.get(access.address, access.size).or_else(|| {
            *window = self.window(pc, lane, access).ok()?;
            window.get(access.address, access.size)
        })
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
unsafe fn read(bytes: *const u8, size: u8) -> u64 {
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

//! Shows `omptarget check` each access before it takes effect.

use std::sync::Arc;

use omptarget_sim_core::check::{self, Detector, Lane, Operation, Purpose, Site, Step};
use rustc_hash::FxHashMap;

use crate::instruction::{
    Access, Action, Instruction, PRIVATE_APERTURE, SHARED_APERTURE, Space, Transfer,
};
use crate::opcodes::Lanes;
use crate::positions::{Positions, classify};
use crate::wave::{Wave, lanes_of};
use crate::{LANES, Memory, Program};

pub struct Checking {
    pub detector: Detector,
    program: Arc<Program>,
    positions: Positions,
    /// By the address that follows the instruction.
    known: FxHashMap<u64, (Option<Site>, Operation, Purpose)>,
    /// Where the wavefront whose turn it is stands in the grid.
    pub(crate) team: u64,
    pub(crate) wave: usize,
    /// These two are kept for their buffers.
    lanes: Vec<Lane>,
    bytes: [u8; 16 * (LANES + 1)],
}

impl Checking {
    pub fn new(kernel: check::Kernel, program: Arc<Program>, positions: Positions) -> Box<Self> {
        Box::new(Self {
            detector: Detector::new(kernel),
            program,
            positions,
            known: FxHashMap::default(),
            team: 0,
            wave: 0,
            lanes: Vec::new(),
            bytes: [0; _],
        })
    }

    /// `wave.pc` has moved on past the instruction.
    fn step(&mut self, wave: &Wave, instruction: &Instruction, bytes: usize) -> Step {
        let classify = || {
            let pc = wave.pc - 4 * instruction.words as u64;
            classify(&self.program, &self.positions, pc, instruction)
        };
        let (site, operation, purpose) = *self.known.entry(wave.pc).or_insert_with(classify);
        // A return address belongs to the instruction after the call.
        let mut callers = wave.calls.iter().rev();
        let site = site.or_else(|| callers.find_map(|call| (self.positions)(call - 1).site));
        Step {
            lanes: u64::MAX,
            team: self.team,
            operation,
            site: site.unwrap_or_default(),
            bytes: bytes as u32,
            purpose,
            observes: match &instruction.action {
                Action::Access(access) | Action::AccessPair([access, _]) => !matches!(
                    access.transfer,
                    Transfer::Store { .. } | Transfer::Atomic { to: None, .. }
                ),
                _ => true,
            },
        }
    }

    fn shown(&self, step: &Step) -> check::Access {
        check::Access {
            address: 0,
            bytes: step.bytes,
            operation: step.operation,
            site: step.site,
            construct: self.detector.kernel().construct,
        }
    }

    fn lane(&self, lane: usize, address: u64) -> Lane {
        Lane {
            thread: (self.wave * LANES + lane) as u32,
            address,
            is_shared: address >> 32 == SHARED_APERTURE,
            ..Lane::default()
        }
    }

    #[inline(never)]
    pub(crate) fn show_scalar_load(
        &mut self,
        wave: &Wave,
        instruction: &Instruction,
        global: &mut dyn Memory,
        address: u64,
        bytes: usize,
    ) {
        // With no lane active, it is in a branch that no thread takes.
        let Some(lane) = lanes_of(wave.exec()).next() else {
            return;
        };
        let step = self.step(wave, instruction, bytes);
        if global.show(
            &check::Access {
                address,
                ..self.shown(&step)
            },
            1,
        ) {
            self.detector.step(&step, &[self.lane(lane, address)]);
        }
    }

    /// It leaves a bad address for the access itself to report.
    #[inline(never)]
    pub(crate) fn show_access(
        &mut self,
        wave: &Wave,
        instruction: &Instruction,
        (global, lds): (&mut dyn Memory, &[u8]),
        access: &Access,
        addresses: &Lanes,
    ) {
        if is_of_stack(access) {
            return;
        }
        let is_load = matches!(access.transfer, Transfer::Load { .. });
        self.lanes.clear();
        // One lane stands for its neighbours that load the same, since they run in step.
        let mut latest = None;
        for lane in lanes_of(wave.exec()) {
            let address = addresses[lane];
            let is_repeat = latest.replace(address) == Some(address) && is_load;
            if !is_repeat && address >> 32 != PRIVATE_APERTURE {
                self.lanes.push(self.lane(lane, address));
            }
        }
        if self.lanes.is_empty() {
            return;
        }
        let step = self.step(wave, instruction, access.size);
        // And two stand for all that store the same in one place.
        let stores = |lane: &Lane| (lane.address, written(wave, access, lane, 0));
        if step.operation == Operation::Write {
            let first = stores(&self.lanes[0]);
            if self.lanes.iter().all(|lane| stores(lane) == first) {
                self.lanes.truncate(2);
            }
        }
        let shown = self.shown(&step);
        let mut show = |run: &mut [Lane]| {
            let address = run[0].address;
            if !run[0].is_shared
                && !global.show(&check::Access { address, ..shown }, run.len() as u32)
            {
                return false;
            }
            if step.operation != Operation::Write && step.purpose != Purpose::Masked {
                return true;
            }
            let (start, length) = (address as u32 as usize, access.size * run.len());
            match lds.get(start..start + length) {
                Some(shared) if run[0].is_shared => self.bytes[..length].copy_from_slice(shared),
                _ if run[0].is_shared => return false,
                _ => _ = global.read(address, &mut self.bytes[..length]),
            }
            for (lane, start) in run.iter_mut().zip((0..).step_by(access.size)) {
                let old = self.bytes[start..]
                    .first_chunk()
                    .expect("there are spare bytes");
                lane.old = u128::from_le_bytes(*old) & mask(access);
                lane.new = written(wave, access, lane, lane.old);
            }
            true
        };
        let mut runs = check::runs(&mut self.lanes, step.bytes);
        if runs.all(|run| show(run) || run.len() > 1 && run.chunks_mut(1).all(&mut show)) {
            drop(runs);
            self.detector.step(&step, &self.lanes);
        }
    }
}

fn mask(access: &Access) -> u128 {
    u128::MAX >> (128 - 8 * access.size)
}

fn is_of_stack(access: &Access) -> bool {
    matches!(access.space, Space::Scratch { .. } | Space::Buffer { .. })
}

/// What a lane's store or atomic operation makes of `old`.
#[inline(always)]
fn written(wave: &Wave, access: &Access, lane: &Lane, old: u128) -> u128 {
    let lane = lane.thread as usize % LANES;
    let value = match access.transfer {
        Transfer::Store { from, shift } => {
            let words = (from..from + access.size.div_ceil(4) as u16).rev();
            words.fold(0, |high, word| {
                high << 32 | u128::from(wave.row(word)[lane])
            }) >> shift
        }
        Transfer::Atomic {
            op, data, second, ..
        } => op(
            old as u64,
            wave.lane_pair(data, lane),
            wave.lane_pair(second, lane),
        )
        .into(),
        Transfer::Load { .. } => old,
    };
    value & mask(access)
}

//! A team (a CUDA block): its warps, its shared memory and its barriers.

use super::LaunchShape;
use super::calls::enter_frame;
use super::warp::{Path, State, Warp, describe};
use crate::code::{Code, LANES, Mask, lanes};
use crate::module::Kernel;
use omptarget_sim_core::memory::POISON;
use omptarget_sim_core::{Cause, FaultKind, Rng};

const PLACES_SHOWN: usize = 6;

pub struct Team {
    /// Its linear position in the grid.
    pub index: u64,
    pub warps: Vec<Warp>,
    pub shared: Vec<u64>,
    /// A bit for each warp that can run.
    runnable: Mask,
    /// A bit for each warp that has not exited.
    live: Mask,
}

impl Team {
    pub fn new(code: &Code, shape: &LaunchShape) -> Self {
        let warps = shape.threads().div_ceil(LANES as u32) as usize;
        Self {
            index: 0,
            warps: (0..warps)
                .map(|index| Warp::new(index, shape.stack_size))
                .collect(),
            shared: vec![
                0;
                (code.dynamic_shared + u64::from(shape.dynamic_shared)).div_ceil(8)
                    as usize
            ],
            runnable: 0,
            live: 0,
        }
    }

    pub fn start(
        &mut self,
        index: u64,
        code: &Code,
        kernel: &Kernel,
        shape: &LaunchShape,
        arguments: &[u8],
    ) {
        self.index = index;
        let variables = kernel
            .shared
            .iter()
            .map(|&variable| code.shared[variable].range.clone());
        for range in variables.chain(Some(code.dynamic_shared..8 * self.shared.len() as u64)) {
            self.shared[range.start as usize / 8..range.end.div_ceil(8) as usize]
                .fill(u64::from(POISON) * 0x1_0000_0001);
        }
        let function = &code.functions[kernel.function];
        for warp in &mut self.warps {
            let threads = (shape.threads() as usize - warp.index * LANES).min(LANES);
            warp.live = Mask::MAX >> (LANES - threads);
            warp.stack_used = [0; LANES];
            warp.forget_states();
            enter_frame(warp, function, 0, warp.live)
                .expect("the driver sizes the stack for the kernel");
            for (parameter, rows) in kernel.parameters.iter().zip(&function.parameters) {
                for (bytes, row) in arguments[parameter.offset..][..parameter.size]
                    .chunks(8)
                    .zip(rows.clone())
                {
                    let mut word = [0; 8];
                    word[..bytes.len()].copy_from_slice(bytes);
                    warp.row_mut(0, row).fill(u64::from_le_bytes(word));
                }
            }
            warp.add(Path {
                pc: function.instructions.start,
                frame: 0,
                mask: warp.live,
                state: State::Ready,
            });
        }
        self.live = Mask::MAX >> (LANES - self.warps.len());
        self.runnable = self.live;
    }

    pub fn is_finished(&self) -> bool {
        self.live == 0
    }

    pub fn runnable(&self) -> impl Iterator<Item = usize> + use<> {
        lanes(self.runnable)
    }

    pub fn pick(&self, rng: &mut Rng) -> usize {
        let choice = rng.below(self.runnable.count_ones() as usize);
        self.runnable()
            .nth(choice)
            .expect("a running team has a runnable warp")
    }

    /// Takes note of how a warp's turn ended, and opens the barrier that this completes. Returns
    /// whether there was one.
    ///
    /// As on hardware, a barrier counts whole warps, and a warp arrives when all its live lanes have.
    pub fn settle(&mut self, index: usize) -> bool {
        let warp = &self.warps[index];
        if warp.paths.iter().any(Path::is_runnable) {
            return false;
        }
        self.runnable &= !(1 << index);
        if warp.live == 0 {
            self.live &= !(1 << index);
        }
        // An exit can complete a barrier that the other warps wait at.
        let waiting = if warp.live == 0 {
            lanes(self.live).next()
        } else {
            Some(index)
        };
        let Some((id, count)) = waiting.and_then(|warp| self.warps[warp].barrier()) else {
            return false;
        };
        let at_barrier = |warp: &usize| {
            self.warps[*warp]
                .barrier()
                .is_some_and(|(other, _)| other == id)
        };
        let arrived = lanes(self.live & !self.runnable)
            .filter(at_barrier)
            .fold(0, |all: Mask, warp| all | 1 << warp);
        let complete = match count {
            0 => arrived == self.live,
            count => arrived.count_ones() * LANES as u32 >= count,
        };
        if complete {
            lanes(arrived).for_each(|warp| self.warps[warp].release(Mask::MAX));
            self.runnable |= arrived;
        }
        complete
    }

    /// For a team in which no warp can run: a waiting warp and lane, and where everyone waits.
    pub fn deadlock(&self, code: &Code) -> (usize, usize, Cause) {
        let mut places: Vec<(Path, usize, u32)> = Vec::new();
        for warp in &self.warps {
            for path in &warp.paths {
                match places
                    .iter_mut()
                    .find(|(other, ..)| (other.pc, other.state) == (path.pc, path.state))
                {
                    Some((.., threads)) => *threads += path.mask.count_ones(),
                    None => places.push((*path, warp.index, path.mask.count_ones())),
                }
            }
        }
        let mut cause = Cause::new(
            FaultKind::Deadlock,
            "deadlock: a barrier can never complete",
        );
        for (path, _, threads) in places.iter().take(PLACES_SHOWN) {
            let what = match path.state {
                State::Barrier { id, count: 0 } => format!("barrier {id}, for the whole team"),
                State::Barrier { id, count } => format!("barrier {id}, for {count} threads"),
                _ => "an operation across their warp".to_owned(),
            };
            let frame = describe(code, path.pc);
            let place = frame
                .source
                .map_or(frame.function, |(file, line)| format!("{file}:{line}"));
            cause = cause.note(format!("{threads} threads wait at {what} ({place})"));
        }
        let (path, warp, _) = places[0];
        (
            warp,
            path.mask.trailing_zeros() as usize,
            cause.note("every thread of a parallel region must reach the same barriers"),
        )
    }
}

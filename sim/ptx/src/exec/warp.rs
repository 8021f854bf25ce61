//! The state of one warp.
//!
//! Lanes that are at the same instruction and frame form a path, and run together. Each lane uses
//! only its own column of the rows, so frames of different paths can share rows.

use crate::code::{Code, LANES, LINK, Mask, Register, Row, STACK_BITS, Source, lanes};
use omptarget_sim_core::Frame;
use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Ready,
    /// It polled in vain, and lets the other paths run first.
    Yielded,
    /// At a barrier. A count of 0 means the whole team.
    Barrier {
        id: u32,
        count: u32,
    },
    /// At an operation across the warp.
    Exchange,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Path {
    pub pc: u32,
    /// The row at which the running function's frame starts.
    pub frame: u32,
    pub mask: Mask,
    pub state: State,
}

impl Path {
    pub fn is_runnable(&self) -> bool {
        matches!(self.state, State::Ready | State::Yielded)
    }

    /// Lower runs first. A callee comes before its caller, which waits for it to return.
    pub fn priority(&self, code: &Code) -> (Reverse<u32>, u32) {
        (
            Reverse(self.frame),
            code.instructions[self.pc as usize].rank,
        )
    }
}

/// Packs the position of a call into the callee's `LINK` register.
pub fn link(caller: &Path) -> u64 {
    u64::from(caller.frame) << 32 | u64::from(caller.pc)
}

/// The call's position and frame.
pub fn unlink(link: u64) -> (u32, u32) {
    (link as u32, (link >> 32) as u32)
}

const STATES_REMEMBERED: usize = 8;

pub struct Warp {
    pub index: usize,
    pub paths: Vec<Path>,
    /// The lanes that have not exited.
    pub live: Mask,
    pub rows: Vec<Row>,
    /// The lanes' stacks, one after the other. `u64` aligns them.
    pub stacks: Vec<u64>,
    /// How many bytes of each lane's stack are in use.
    pub stack_used: [u64; LANES],
    /// Since the last backward branch, it read something that another thread may change.
    pub polled: bool,
    /// Since the last backward branch, it changed something that another thread can see.
    pub wrote: bool,
    /// Instructions executed since the paths last took turns.
    pub since_rotation: u64,
    recent_states: Vec<u64>,
}

impl Warp {
    pub fn new(index: usize, stack_size: u64) -> Self {
        Self {
            index,
            paths: Vec::new(),
            live: 0,
            rows: Vec::new(),
            stacks: vec![0; stack_size as usize / 8 * LANES],
            stack_used: [0; LANES],
            polled: false,
            wrote: false,
            since_rotation: 0,
            recent_states: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn read<'a>(&'a self, code: &'a Code, frame: u32, source: Source) -> &'a Row {
        match source {
            Source::Register(register) => &self.rows[(frame + register) as usize],
            Source::Constant(index) => &code.constants[index as usize],
        }
    }

    #[inline(always)]
    pub fn row_mut(&mut self, frame: u32, register: Register) -> &mut Row {
        &mut self.rows[(frame + register) as usize]
    }

    #[inline(always)]
    pub fn write(&mut self, frame: u32, register: Register, mask: Mask, values: &Row) {
        let row = self.row_mut(frame, register);
        match mask {
            Mask::MAX => *row = *values,
            _ => lanes(mask).for_each(|lane| row[lane] = values[lane]),
        }
    }

    /// The local address of the start of a lane's stack.
    #[inline(always)]
    pub fn stack_origin(&self, lane: usize) -> u64 {
        ((self.index * LANES + lane) as u64) << STACK_BITS
    }

    /// Adds a path, joining it to one that is at the same place.
    pub fn add(&mut self, path: Path) {
        if path.mask == 0 {
            return;
        }
        let same = |other: &&mut Path| {
            (other.pc, other.frame) == (path.pc, path.frame)
                && (other.state == path.state || other.is_runnable() && path.is_runnable())
        };
        match self.paths.iter_mut().find(same) {
            Some(other) => {
                *other = Path {
                    mask: other.mask | path.mask,
                    ..path
                }
            }
            None => self.paths.push(path),
        }
    }

    /// Lets the lanes of `mask`, which are waiting, go on to their next instruction.
    pub fn release(&mut self, mask: Mask) {
        while let Some(index) = self
            .paths
            .iter()
            .position(|path| path.mask & mask != 0 && !path.is_runnable())
        {
            let path = self.paths.swap_remove(index);
            self.add(Path {
                mask: path.mask & !mask,
                ..path
            });
            self.add(Path {
                pc: path.pc + 1,
                mask: path.mask & mask,
                state: State::Ready,
                ..path
            });
        }
    }

    pub fn wake_yielded(&mut self) {
        for path in self
            .paths
            .iter_mut()
            .filter(|path| path.state == State::Yielded)
        {
            path.state = State::Ready;
        }
    }

    /// The barrier and count at which all the live lanes wait, if they do.
    pub fn barrier(&self) -> Option<(u32, u32)> {
        let state = self.paths.first()?.state;
        match state {
            State::Barrier { id, count } if self.paths.iter().all(|path| path.state == state) => {
                Some((id, count))
            }
            _ => None,
        }
    }

    pub fn first_runnable_lane(&self) -> usize {
        let path = self.paths.iter().find(|path| path.is_runnable());
        path.map_or(0, |path| path.mask.trailing_zeros() as usize)
    }

    pub fn remember_state(&mut self) {
        if self.repeats_itself() {
            return;
        }
        let mut hasher = DefaultHasher::new();
        (&self.paths, self.rows.as_flattened()).hash(&mut hasher);
        for (stack, used) in self
            .stacks
            .chunks(self.stacks.len() / LANES)
            .zip(self.stack_used)
        {
            stack[..used.div_ceil(8) as usize].hash(&mut hasher);
        }
        if self.recent_states.len() == STATES_REMEMBERED {
            self.recent_states.remove(0);
        }
        self.recent_states.push(hasher.finish());
    }

    pub fn forget_states(&mut self) {
        self.recent_states.clear();
    }

    /// It has come back to an earlier state, so it will loop until memory changes.
    pub fn repeats_itself(&self) -> bool {
        self.recent_states
            .split_last()
            .is_some_and(|(last, earlier)| earlier.contains(last))
    }

    pub fn call_stack(&self, code: &Code, lane: usize) -> Vec<Frame> {
        let path = self.paths.iter().find(|path| path.mask >> lane & 1 != 0);
        let caller = |&(_, frame): &(u32, u32)| {
            (frame != 0).then(|| unlink(self.rows[(frame + LINK) as usize][lane]))
        };
        let calls = std::iter::successors(path.map(|path| (path.pc, path.frame)), caller);
        calls.map(|(pc, _)| describe(code, pc)).collect()
    }
}

pub fn describe(code: &Code, pc: u32) -> Frame {
    Frame {
        function: code.function_holding(pc).name.clone(),
        source: code.sources[pc as usize]
            .and_then(|(file, line)| Some((code.files.get(&file)?.clone(), line))),
    }
}

//! The state of one wavefront.

use std::ops::Range;

use omptarget_sim_core::memory::POISON;

use crate::LANES;
use crate::instruction::{Condition, EXEC, Operand, VCC};

/// One 32-bit word for each lane.
pub(crate) type Row = [u32; LANES];

/// Both vector files, with room for any operand's last register under any index.
const VECTOR_ROWS: usize = 512 + 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Ready,
    AtBarrier,
    Ended,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Wave {
    pub state: State,
    pub pc: u64,
    pub scc: bool,
    pub mode: u32,
    /// Whether M0 indexes vector operands.
    pub indexing: bool,
    /// Return addresses, kept only for reports.
    pub calls: Vec<u64>,
    sgprs: [u32; 256],
    vgprs: Vec<u32>,
    /// Row `n` has bytes `4n..4n + 4` of each lane's stack. It grows as it is used.
    pub scratch: Vec<Row>,
}

impl Wave {
    pub fn new() -> Self {
        Self {
            state: State::Ended,
            pc: 0,
            scc: false,
            mode: 0,
            indexing: false,
            calls: Vec::new(),
            scratch: Vec::new(),
            sgprs: [POISON; 256],
            vgprs: vec![0; VECTOR_ROWS * LANES],
        }
    }

    /// Begins a kernel. As on hardware, other registers keep what the last wavefront left.
    pub fn start(&mut self, pc: u64, mode: u32, sgprs: &[u32], exec: u64) {
        (self.state, self.pc, self.mode, self.indexing) = (State::Ready, pc, mode, false);
        self.calls.clear();
        self.scratch.clear();
        self.sgprs[..sgprs.len()].copy_from_slice(sgprs);
        self.set_pair(EXEC, exec);
    }

    pub fn sgpr(&self, register: u8) -> u32 {
        self.sgprs[usize::from(register)]
    }

    pub fn set_sgpr(&mut self, register: u8, value: u32) {
        self.sgprs[usize::from(register)] = value;
    }

    pub fn pair(&self, register: u8) -> u64 {
        u64::from(self.sgpr(register)) | u64::from(self.sgpr(register.wrapping_add(1))) << 32
    }

    pub fn set_pair(&mut self, register: u8, value: u64) {
        self.set_sgpr(register, value as u32);
        self.set_sgpr(register.wrapping_add(1), (value >> 32) as u32);
    }

    pub fn set_scalar(&mut self, register: u8, value: u64, wide: bool) {
        if wide {
            self.set_pair(register, value)
        } else {
            self.set_sgpr(register, value as u32)
        }
    }

    pub fn exec(&self) -> u64 {
        self.pair(EXEC)
    }

    pub fn row(&self, register: u16) -> &Row {
        &self.vgprs.as_chunks().0[usize::from(register)]
    }

    pub fn row_mut(&mut self, register: u16) -> &mut Row {
        &mut self.vgprs.as_chunks_mut().0[usize::from(register)]
    }

    /// One lane's 64 bits of a register and the next.
    pub fn lane_pair(&self, register: u16, lane: usize) -> u64 {
        u64::from(self.row(register)[lane]) | u64::from(self.row(register + 1)[lane]) << 32
    }

    pub fn holds(&self, condition: Condition) -> bool {
        match condition {
            Condition::Always => true,
            Condition::Scc(expected) => self.scc == expected,
            Condition::VccIsZero(expected) => (self.pair(VCC) == 0) == expected,
            Condition::ExecIsZero(expected) => (self.exec() == 0) == expected,
        }
    }

    /// 64 bits of an operand as one lane sees it. Narrower users ignore the upper bits.
    #[inline]
    pub fn read_in(&self, operand: Operand, lane: usize) -> u64 {
        match operand {
            Operand::Constant(value) => value,
            Operand::Sgpr(register) => self.pair(register),
            Operand::Vgpr(register) => self.lane_pair(register, lane),
            Operand::Condition(condition) => self.holds(condition).into(),
        }
    }

    /// An operand that is the same in all lanes.
    #[inline]
    pub fn read(&self, operand: Operand) -> u64 {
        self.read_in(operand, 0)
    }
}

/// The lanes from the first to the last that `mask` has.
pub(crate) fn span(mask: u64) -> Range<usize> {
    let end = LANES - mask.leading_zeros() as usize;
    (mask.trailing_zeros() as usize).min(end)..end
}

pub(crate) fn has_gaps(mask: u64) -> bool {
    let shifted = mask.unbounded_shr(mask.trailing_zeros());
    shifted & shifted.wrapping_add(1) != 0
}

pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        mask &= mask.wrapping_sub(1);
        (lane < LANES).then_some(lane)
    })
}

/// Sets the lanes of `row` that `mask` has to `value(lane, old)`.
#[inline]
pub(crate) fn update_row(row: &mut Row, mask: u64, value: impl Fn(usize, u32) -> u32) {
    if has_gaps(mask) {
        lanes_of(mask).for_each(|lane| row[lane] = value(lane, row[lane]));
    } else {
        span(mask).for_each(|lane| row[lane] = value(lane, row[lane]));
    }
}

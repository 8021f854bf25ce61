//! Runs a kernel: admits teams, gives their warps turns, and notices when nothing can move.

mod access;
mod builtins;
mod calls;
mod checking;
mod exchange;
mod printf;
mod team;
mod turn;
mod warp;

use crate::code::{LANES, STACK_BITS};
use crate::module::{Kernel, Module};
use checking::Checking;
use omptarget_sim_core::memory::{Memory, View};
use omptarget_sim_core::{Cause, Fault, FaultKind, Rng};
use std::sync::Arc;
use team::Team;
use turn::{Outcome, Turn};

/// What `malloc` draws on in kernels.
#[derive(Clone, Copy, Debug)]
pub struct Heap {
    pub limit: u64,
    pub used: u64,
}

/// The parts of a device that outlive a launch.
pub struct Machine<'a> {
    pub memory: &'a mut Memory,
    pub heap: &'a mut Heap,
}

#[derive(Clone, Debug)]
pub struct LaunchShape {
    pub device: usize,
    pub grid: [u32; 3],
    pub team: [u32; 3],
    pub dynamic_shared: u32,
    /// Bytes of stack for each thread.
    pub stack_size: u64,
    pub multiprocessors: u32,
    /// How many teams the device holds at once.
    pub resident_teams: u32,
    pub seed: u64,
}

impl LaunchShape {
    fn threads(&self) -> u32 {
        self.team.iter().product()
    }
}

/// Splits a linear index into x, y and z.
fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|part| part as u32)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Finished,
    Running,
    /// Every thread that can run is polling memory that nothing has changed for a while.
    Polling,
    /// As `Polling`, and it is certain that only other work on the device can end it.
    Stuck,
}

/// How many warp instructions one call of `Launch::run` executes.
const SLICE: u64 = 50_000;
/// How many teams start together. More follow, up to what is resident, while these do not finish.
const FIRST_TEAMS: usize = 4;
const TURNS_PER_ADMISSION: u64 = 64;
/// Bounds the memory that the stacks of running teams take.
const STACK_BUDGET: u64 = 256 << 20;
/// How many turns in a row must end in polling before warps are checked for repeating themselves.
const SUSPICIOUS_TURNS: u64 = 20_000;

/// One run of a kernel, which can be interleaved with others.
pub struct Launch {
    module: Arc<Module>,
    kernel: usize,
    shape: LaunchShape,
    arguments: Vec<u8>,
    rng: Rng,
    pub view: View,
    /// What `printf` has written.
    pub output: Vec<u8>,
    /// PTX instructions executed, summed over threads.
    pub instructions: u64,
    checking: Option<Box<Checking>>,
    running: Vec<Team>,
    /// Finished teams, kept for their buffers.
    spare: Vec<Team>,
    started: u64,
    turns_since_admission: u64,
    idle_turns: u64,
}

impl Launch {
    /// `arguments` is laid out as the kernel's parameters say. The shape must be one that a driver
    /// accepts: no zero size, at most 1024 threads a team.
    pub fn new(
        module: Arc<Module>,
        kernel: usize,
        mut shape: LaunchShape,
        arguments: Vec<u8>,
        view: View,
        rng: Rng,
    ) -> Self {
        shape.stack_size = shape
            .stack_size
            .next_multiple_of(16)
            .min((1 << STACK_BITS) - 16);
        let affordable = STACK_BUDGET / (shape.stack_size * u64::from(shape.threads())).max(1);
        shape.resident_teams = u64::from(shape.resident_teams).min(affordable).max(1) as u32;
        Self {
            module,
            kernel,
            shape,
            arguments,
            rng,
            view,
            output: Vec::new(),
            instructions: 0,
            checking: None,
            running: Vec::new(),
            spare: Vec::new(),
            started: 0,
            turns_since_admission: 0,
            idle_turns: 0,
        }
    }

    /// Lets `omptarget check` watch, if the program runs under it. Call it on the thread that
    /// submits the kernel.
    pub fn offer_to_checker(&mut self) {
        self.checking = Checking::begin(&self.module, &self.shape);
    }

    pub fn kernel(&self) -> &Kernel {
        &self.module.kernels[self.kernel]
    }

    /// Runs for a short while.
    pub fn run(&mut self, mut machine: Machine) -> Result<Progress, Box<Fault>> {
        let mut executed = 0;
        while executed < SLICE {
            self.admit();
            if self.running.is_empty() {
                return Ok(Progress::Finished);
            }
            executed += self.turn(&mut machine)?;
        }
        let repeating = |team: &Team| {
            team.runnable()
                .all(|warp| team.warps[warp].repeats_itself())
        };
        Ok(match self.idle_turns {
            0..SUSPICIOUS_TURNS => Progress::Running,
            _ if self.running.iter().all(repeating) => Progress::Stuck,
            _ => Progress::Polling,
        })
    }

    /// Teams start in order, as on hardware, so that one may wait for an earlier one.
    fn admit(&mut self) {
        let total: u64 = self
            .shape
            .grid
            .iter()
            .map(|&size| u64::from(size))
            .product();
        let grows = self.turns_since_admission
            > TURNS_PER_ADMISSION * self.shape.threads().div_ceil(LANES as u32) as u64;
        let wanted = FIRST_TEAMS.max(self.running.len() + usize::from(grows));
        while self.started < total
            && self.running.len() < wanted.min(self.shape.resident_teams as usize)
        {
            let mut team = self
                .spare
                .pop()
                .unwrap_or_else(|| Team::new(&self.module.code, &self.shape));
            team.start(
                self.started,
                &self.module.code,
                self.kernel(),
                &self.shape,
                &self.arguments,
            );
            self.running.push(team);
            self.started += 1;
            self.turns_since_admission = 0;
            self.idle_turns = 0;
        }
    }

    /// Gives one warp a turn, and returns how many instructions it executed.
    fn turn(&mut self, machine: &mut Machine) -> Result<u64, Box<Fault>> {
        let slot = self.rng.below(self.running.len());
        let team = &mut self.running[slot];
        let index = team.pick(&mut self.rng);
        let warp = &mut team.warps[index];
        let mut turn = Turn {
            code: &self.module.code,
            shape: &self.shape,
            team: team.index,
            shared: &mut team.shared,
            warp,
            memory: machine.memory,
            heap: machine.heap,
            view: &mut self.view,
            output: &mut self.output,
            instructions: &mut self.instructions,
            checking: self.checking.as_deref_mut(),
            outcome: Outcome::default(),
        };
        let outcome = match turn.run(self.rng.turn_length()) {
            Ok(()) => turn.outcome,
            Err(trouble) => return Err(self.fault(slot, index, trouble.lane, *trouble.cause)),
        };
        self.turns_since_admission += 1;
        // A turn that is merely cut short says nothing either way, unless it did not poll at all.
        if outcome.changed_memory || outcome.computed {
            self.idle_turns = 0;
        } else if outcome.yielded {
            self.idle_turns += 1;
            match self.idle_turns > SUSPICIOUS_TURNS / 2 && !outcome.polled_outside {
                true => warp.remember_state(),
                false => warp.forget_states(),
            }
        }
        let has_passed_barrier = team.settle(index);
        if let Some(checking) = &mut self.checking {
            if has_passed_barrier {
                checking.detector.barrier(team.index);
            } else if team.is_finished() {
                checking.detector.end_team(team.index);
            }
        }
        if team.is_finished() {
            self.spare.push(self.running.swap_remove(slot));
        } else if team.runnable().next().is_none() {
            let (warp, lane, cause) = team.deadlock(&self.module.code);
            return Err(self.fault(slot, warp, lane, cause));
        }
        Ok(outcome.executed.max(1))
    }

    /// The report for a launch that has stayed `Progress::Stuck`.
    pub fn stuck(&self) -> Box<Fault> {
        let warp = self.running[0]
            .runnable()
            .next()
            .expect("a running team has a runnable warp");
        let lane = self.running[0].warps[warp].first_runnable_lane();
        let cause = Cause::new(
            FaultKind::Deadlock,
            "deadlock: every running thread waits for memory that nothing will change",
        )
        .note("look for a lock that is never released, or a team that waits for a later one");
        self.fault(0, warp, lane, cause)
    }

    fn fault(&self, slot: usize, warp: usize, lane: usize, cause: Cause) -> Box<Fault> {
        let team = &self.running[slot];
        Box::new(Fault {
            cause,
            kernel: self.kernel().name.clone(),
            team: coordinates(team.index, self.shape.grid),
            thread: coordinates((warp * LANES + lane) as u64, self.shape.team),
            stack: team.warps[warp].call_stack(&self.module.code, lane),
            seed: self.shape.seed,
        })
    }
}

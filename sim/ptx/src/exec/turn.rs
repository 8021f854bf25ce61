//! One turn of one warp: the interpreter's main loop.

use super::checking::Checking;
use super::warp::{Path, State, Warp};
use super::{Heap, LaunchShape, coordinates};
use crate::code::{Alu, Code, Instruction, LANES, Mask, Op, Register, Row, Source, Special, lanes};
use omptarget_sim_core::memory::{Memory, View};
use omptarget_sim_core::{Cause, FaultKind};
use std::time::{SystemTime, UNIX_EPOCH};

/// A fault, and the lane that met it.
pub struct Trouble {
    pub lane: usize,
    pub cause: Box<Cause>,
}

impl Trouble {
    /// Blames the lowest lane of `mask`.
    pub fn new(mask: Mask, cause: Cause) -> Self {
        Self {
            lane: mask.trailing_zeros() as usize,
            cause: Box::new(cause),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Outcome {
    /// Instructions executed, whatever the number of lanes.
    pub executed: u64,
    pub changed_memory: bool,
    /// It went round a loop without polling.
    pub computed: bool,
    /// Every path that can run has polled in vain.
    pub yielded: bool,
    /// It polled the clock, or memory that the host can change.
    pub polled_outside: bool,
}

/// After this many instructions a path gives way, in case it waits in a way that is not recognised.
const ROTATION: u64 = 100_000;
/// With fewer lanes than this, it is quicker to compute them one by one.
const DENSE: u32 = 12;

pub struct Turn<'a> {
    pub code: &'a Code,
    pub shape: &'a LaunchShape,
    pub team: u64,
    pub shared: &'a mut [u64],
    pub warp: &'a mut Warp,
    pub memory: &'a mut Memory,
    pub heap: &'a mut Heap,
    pub view: &'a mut View,
    pub output: &'a mut Vec<u8>,
    pub instructions: &'a mut u64,
    pub checking: Option<&'a mut Checking>,
    pub outcome: Outcome,
}

/// What a path does after an instruction.
enum Next {
    Following,
    /// It has moved, and still holds all its lanes.
    Jumped,
    /// Its lanes have been handed back to the warp, or have exited.
    Dissolved,
}

impl Turn<'_> {
    /// Runs up to `length` instructions.
    pub fn run(&mut self, length: u32) -> Result<(), Trouble> {
        // Two copies of the loop, so that checking costs nothing when it is off.
        match self.checking {
            Some(_) => self.run_paths::<true>(length),
            None => self.run_paths::<false>(length),
        }
    }

    fn run_paths<const IS_CHECKED: bool>(&mut self, length: u32) -> Result<(), Trouble> {
        if self
            .warp
            .paths
            .iter()
            .all(|path| path.state != State::Ready)
        {
            self.warp.wake_yielded();
        }
        while self.outcome.executed < length.into() {
            let Some(mut path) = self.take_first_path() else {
                self.outcome.yielded = self.warp.paths.iter().any(Path::is_runnable);
                return Ok(());
            };
            // The report finds the faulting lane's position among the paths.
            self.follow::<IS_CHECKED>(&mut path, length.into())
                .inspect_err(|_| self.warp.paths.insert(0, path))?;
        }
        self.warp.since_rotation += self.outcome.executed;
        if self.warp.since_rotation > ROTATION {
            self.warp.since_rotation = 0;
            if let Some(path) = self.take_first_path() {
                if self
                    .warp
                    .paths
                    .iter()
                    .all(|path| path.state != State::Ready)
                {
                    self.warp.wake_yielded();
                }
                self.warp.add(Path {
                    state: State::Yielded,
                    ..path
                });
            }
        }
        Ok(())
    }

    fn first_path(&self) -> Option<usize> {
        let ready = self
            .warp
            .paths
            .iter()
            .enumerate()
            .filter(|(_, path)| path.state == State::Ready);
        ready
            .min_by_key(|(_, path)| path.priority(self.code))
            .map(|(index, _)| index)
    }

    fn take_first_path(&mut self) -> Option<Path> {
        self.first_path()
            .map(|index| self.warp.paths.swap_remove(index))
    }

    /// Runs one path until it splits, waits, catches up with another, or the turn ends.
    fn follow<const IS_CHECKED: bool>(
        &mut self,
        path: &mut Path,
        length: u64,
    ) -> Result<(), Trouble> {
        let code = self.code;
        let rival = self
            .first_path()
            .map(|index| self.warp.paths[index])
            .filter(|rival| rival.frame == path.frame);
        let rival_rank = rival.map_or(u32::MAX, |rival| rival.priority(code).1);
        let threads = path.mask.count_ones();
        let mut instruction = &code.instructions[path.pc as usize];
        loop {
            self.outcome.executed += 1;
            *self.instructions += u64::from(instruction.counted) * u64::from(threads);
            match self.execute::<IS_CHECKED>(instruction, path)? {
                Next::Following => path.pc += 1,
                Next::Jumped => {}
                Next::Dissolved => return Ok(()),
            }
            instruction = &code.instructions[path.pc as usize];
            if instruction.rank >= rival_rank || self.outcome.executed >= length {
                self.warp.add(*path);
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn guarded(&self, instruction: &Instruction, path: &Path) -> Mask {
        let Some((register, negated)) = instruction.guard else {
            return path.mask;
        };
        let row = self.row(path, Source::Register(register));
        let set = match path.mask {
            Mask::MAX => (0..LANES).fold(0, |set, lane| set | (row[lane] as Mask & 1) << lane),
            mask => lanes(mask).fold(0, |set, lane| set | (row[lane] as Mask & 1) << lane),
        };
        path.mask & if negated { !set } else { set }
    }

    #[inline(always)]
    pub(super) fn row(&self, path: &Path, source: Source) -> &Row {
        self.warp.read(self.code, path.frame, source)
    }

    #[inline(always)]
    fn execute<const IS_CHECKED: bool>(
        &mut self,
        instruction: &Instruction,
        path: &mut Path,
    ) -> Result<Next, Trouble> {
        let active = &Path {
            mask: self.guarded(instruction, path),
            ..*path
        };
        if active.mask == 0 {
            return Ok(Next::Following);
        }
        if IS_CHECKED {
            self.show_access(active, &instruction.op);
        }
        match &instruction.op {
            Op::Compute {
                result,
                operands,
                alu,
            } => self.compute(active, *result, operands, &**alu),
            &Op::Read { result, special } => self.read_special(active, result, special),
            Op::Load {
                result,
                place,
                signed,
                polls,
            } => self.load(active, *result, place, *signed, *polls)?,
            Op::Store { value, place, .. } => self.store(active, *value, place)?,
            Op::Atomic {
                result,
                place,
                operands,
                update,
                ..
            } => self.atomic(active, *result, place, *operands, &**update)?,
            &Op::Alloca {
                result,
                size,
                alignment,
            } => self.alloca(active, result, size, alignment)?,
            &Op::RestoreStack { pointer } => self.restore_stack(active, pointer),
            Op::Sleep => self.warp.polled = true,
            Op::Nothing => {}
            &Op::Branch { target } => {
                let taken = self.branch(active, target);
                if taken.mask == path.mask && taken.state == State::Ready {
                    *path = taken;
                    return Ok(Next::Jumped);
                }
                self.warp.add(taken);
                return Ok(self.dissolve(path, active));
            }
            op => {
                self.redirect(op, active)?;
                let next = self.dissolve(path, active);
                if matches!(op, Op::Exchange(_) | Op::Exit) {
                    self.complete_exchanges();
                }
                return Ok(next);
            }
        }
        Ok(Next::Following)
    }

    /// Hands back the lanes that the guard kept from executing an instruction.
    fn dissolve(&mut self, path: &Path, active: &Path) -> Next {
        self.warp.add(Path {
            pc: path.pc + 1,
            mask: path.mask & !active.mask,
            ..*path
        });
        Next::Dissolved
    }

    /// Executes an instruction after which the lanes are elsewhere, waiting or gone.
    fn redirect(&mut self, op: &Op, path: &Path) -> Result<(), Trouble> {
        let fail = |kind, summary: &str| Trouble::new(path.mask, Cause::new(kind, summary));
        match op {
            Op::Call(call) => self.call(path, call)?,
            Op::Return => self.return_to_callers(path),
            Op::Exit => self.warp.live &= !path.mask,
            Op::Exchange(exchange) => self.arrive(path, exchange)?,
            Op::BranchTable { index, targets } => {
                for (index, group) in self.groups(path, *index) {
                    let target = targets.get(index as u32 as usize);
                    let target = target.ok_or_else(|| {
                        Trouble::new(
                            group.mask,
                            Cause::new(
                                FaultKind::InvalidTarget,
                                "a jump table's index is out of range",
                            ),
                        )
                    })?;
                    let taken = self.branch(&group, *target);
                    self.warp.add(taken);
                }
            }
            &Op::Barrier { id, count } => {
                let [id, count] = [id, count].map(|source| {
                    self.row(path, source)[path.mask.trailing_zeros() as usize] as u32
                });
                if id > 15 || count % LANES as u32 != 0 {
                    let summary = format!(
                        "barrier {id} for {count} threads: the number must be below 16 and the count a multiple of 32"
                    );
                    return Err(fail(FaultKind::IllegalInstruction, &summary));
                }
                self.warp.add(Path {
                    state: State::Barrier { id, count },
                    ..*path
                });
            }
            Op::Unsupported(what) => {
                let cause = Cause::new(
                    FaultKind::IllegalInstruction,
                    format!("the simulator does not know the instruction {what}"),
                );
                return Err(Trouble::new(path.mask, cause.note("this is a limit of the simulator: run the kernel on a GPU, or report the instruction")));
            }
            _ => {
                return Err(fail(
                    FaultKind::Trap,
                    "the kernel trapped: it aborted, or reached code that the compiler took to be unreachable",
                ));
            }
        }
        Ok(())
    }

    /// Splits a path by the value that its lanes have in `source`.
    pub(super) fn groups(
        &self,
        path: &Path,
        source: Source,
    ) -> impl Iterator<Item = (u64, Path)> + use<> {
        let (row, mut rest) = (*self.row(path, source), *path);
        std::iter::from_fn(move || {
            let value = row[lanes(rest.mask).next()?];
            let mask = lanes(rest.mask).fold(0, |mask, lane| {
                mask | Mask::from(row[lane] == value) << lane
            });
            rest.mask &= !mask;
            Some((value, Path { mask, ..rest }))
        })
    }

    /// A loop that polls and changes nothing is waiting for another thread, so it yields.
    #[inline(always)]
    fn branch(&mut self, path: &Path, target: u32) -> Path {
        let mut state = State::Ready;
        // Every cycle has a branch that goes backwards in the text.
        if target <= path.pc {
            match (
                std::mem::take(&mut self.warp.polled),
                std::mem::take(&mut self.warp.wrote),
            ) {
                (true, false) => state = State::Yielded,
                (false, _) => self.outcome.computed = true,
                (true, true) => {}
            }
        }
        Path {
            pc: target,
            state,
            ..*path
        }
    }

    #[inline(always)]
    fn compute(&mut self, path: &Path, result: Register, operands: &[Source; 3], alu: &dyn Alu) {
        if path.mask == Mask::MAX || path.mask.count_ones() >= DENSE {
            let mut values = [0; LANES];
            alu.row(
                self.row(path, operands[0]),
                self.row(path, operands[1]),
                self.row(path, operands[2]),
                &mut values,
            );
            self.warp.write(path.frame, result, path.mask, &values);
            return;
        }
        for lane in lanes(path.mask) {
            let operand = |index: usize| self.row(path, operands[index])[lane];
            self.warp.row_mut(path.frame, result)[lane] =
                alu.lane(operand(0), operand(1), operand(2));
        }
    }

    fn read_special(&mut self, path: &Path, result: Register, special: Special) {
        let (shape, warp) = (self.shape, &*self.warp);
        let thread = |lane: usize| (warp.index * LANES + lane) as u64;
        let same = |value: u32| [u64::from(value); LANES];
        let values = match special {
            Special::Thread(0) if shape.team[1..] == [1, 1] => std::array::from_fn(thread),
            Special::Thread(axis) => {
                std::array::from_fn(|lane| coordinates(thread(lane), shape.team)[axis].into())
            }
            Special::TeamSize(axis) => same(shape.team[axis]),
            Special::Team(axis) => same(coordinates(self.team, shape.grid)[axis]),
            Special::GridSize(axis) => same(shape.grid[axis]),
            Special::Lane => std::array::from_fn(|lane| lane as u64),
            Special::Warp => same(warp.index as u32),
            Special::Multiprocessor => [self.team % u64::from(shape.multiprocessors); LANES],
            Special::Multiprocessors => same(shape.multiprocessors),
            Special::ActiveMask => same(path.mask),
            Special::DynamicSharedSize => same(shape.dynamic_shared),
            Special::StackPointer => {
                std::array::from_fn(|lane| warp.stack_origin(lane) + warp.stack_used[lane])
            }
            // The simulated clock runs at 1 GHz.
            Special::Nanoseconds => {
                self.warp.polled = true;
                self.outcome.polled_outside = true;
                [SystemTime::now()
                    .duration_since(UNIX_EPOCH)
                    .unwrap_or_default()
                    .as_nanos() as u64; LANES]
            }
        };
        self.warp.write(path.frame, result, path.mask, &values);
    }
}

//! The workgroups of one dispatch, and the order in which their wavefronts run.

use std::array::from_fn;
use std::sync::Arc;

use omptarget_sim_core::Rng;
use omptarget_sim_core::memory::poison;

use crate::execute::{self, Spaces, Work, Workspace};
use crate::fault::{Cause, Fault, LaneFault};
use crate::wave::{State, Wave};
use crate::{Checking, Descriptor, LANES, Memory, Program, spin};

/// Workgroups in progress at once, which bounds the memory that a grid of any size needs.
const RESIDENT_GROUPS: usize = 4;

/// What a dispatch packet says. No size is zero.
#[derive(Clone, Debug)]
pub struct Launch {
    pub descriptor: Descriptor,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// Bytes of LDS for each workgroup.
    pub group_size: u32,
    /// Bytes of scratch for each work-item.
    pub private_size: u32,
    pub kernarg: u64,
    /// The addresses of the packet and its queue, and its number there.
    pub packet: u64,
    pub queue: u64,
    pub id: u64,
}

impl Launch {
    fn group_counts(&self) -> [u32; 3] {
        from_fn(|axis| self.grid[axis].div_ceil(self.workgroup[axis]))
    }
}

pub struct Grid {
    program: Arc<Program>,
    launch: Launch,
    started: u128,
    resident: Vec<Group>,
    workspace: Box<Workspace>,
    work: Work,
    checking: Option<Box<Checking>>,
}

#[derive(Default)]
struct Group {
    id: [u32; 3],
    /// Its linear position in the grid.
    number: u64,
    /// Smaller than the launch's at the far edges of the grid.
    size: [u32; 3],
    waves: Vec<Wave>,
    /// The indices of the waves that can run.
    ready: Vec<usize>,
    lds: Vec<u8>,
}

impl Grid {
    pub fn new(program: Arc<Program>, launch: Launch, checking: Option<Box<Checking>>) -> Self {
        let (workspace, work) = (Workspace::new(), Work::default());
        let mut grid = Self {
            program,
            launch,
            started: 0,
            resident: Vec::new(),
            workspace,
            work,
            checking,
        };
        while grid.resident.len() < RESIDENT_GROUPS
            && let Some(id) = grid.next_group()
        {
            let mut group = Group::default();
            group.start(&grid.launch, id);
            grid.resident.push(group);
        }
        grid
    }

    pub fn checking(&mut self) -> Option<&mut Checking> {
        self.checking.as_deref_mut()
    }

    pub fn is_finished(&self) -> bool {
        self.resident.is_empty()
    }

    /// Instructions so far, each counted once for every active lane.
    pub fn thread_instructions(&self) -> u64 {
        self.work.thread_instructions
    }

    /// Runs to the end, or for about `budget` wavefront instructions. Every
    /// turn ends, so spinning starves nobody.
    pub fn run(
        &mut self,
        memory: &mut dyn Memory,
        rng: &mut Rng,
        budget: u64,
    ) -> Result<(), Box<Fault>> {
        let limit = self.work.instructions.saturating_add(budget);
        while !self.is_finished() && self.work.instructions < limit {
            let slot = rng.below(self.resident.len());
            let group = &mut self.resident[slot];
            let turn = rng.below(group.ready.len());
            let index = group.ready[turn];
            let length = rng.turn_length();

            if let Some(checking) = &mut self.checking {
                (checking.team, checking.wave) = (group.number, index);
            }
            let private_size = self.launch.private_size as usize;
            let mut spaces = Spaces {
                global: memory,
                lds: &mut group.lds,
                private_size,
                checking: self.checking.as_deref_mut(),
            };
            let wave = &mut group.waves[index];
            execute::run(
                wave,
                &self.program,
                &mut spaces,
                &mut self.workspace,
                &mut self.work,
                length,
            )
            .map_err(|fault| group.locate(index, *fault))?;

            if group.waves[index].state != State::Ready {
                group.ready.swap_remove(turn);
            }
            if !group.ready.is_empty() {
                continue;
            }
            let goes_on = group.release_barrier();
            match &mut self.checking {
                Some(checking) if goes_on => checking.detector.barrier(group.number),
                Some(checking) => checking.detector.end_team(group.number),
                None => {}
            }
            if !goes_on {
                match self.next_group() {
                    Some(id) => self.resident[slot].start(&self.launch, id),
                    None => drop(self.resident.swap_remove(slot)),
                }
            }
        }
        Ok(())
    }

    /// Finds whether every wavefront that can run is in a loop that changes nothing.
    pub fn deadlock(&mut self, memory: &mut dyn Memory) -> Option<Box<Fault>> {
        let private_size = self.launch.private_size as usize;
        let stuck = self.resident.iter().all(|group| {
            group.ready.iter().all(|&index| {
                spin::is_endless(
                    &group.waves[index],
                    &self.program,
                    memory,
                    &group.lds,
                    private_size,
                    &mut self.workspace,
                )
            })
        });
        let group = self.resident.first().filter(|_| stuck)?;
        Some(group.locate(
            group.ready[0],
            LaneFault {
                cause: Cause::Deadlock,
                lane: None,
            },
        ))
    }

    fn next_group(&mut self) -> Option<[u32; 3]> {
        let counts = self.launch.group_counts();
        let index = self.started;
        self.started += 1;
        (index < counts.iter().copied().map(u128::from).product())
            .then(|| coordinates(index, counts))
    }
}

fn coordinates(index: u128, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u128::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

impl Group {
    fn start(&mut self, launch: &Launch, id: [u32; 3]) {
        let size = launch.workgroup;
        self.id = id;
        let axes = id.into_iter().zip(launch.group_counts()).rev();
        self.number = axes.fold(0, |outer: u64, (place, count)| {
            outer.wrapping_mul(count.into()).wrapping_add(place.into())
        });
        self.size = from_fn(|axis| size[axis].min(launch.grid[axis] - id[axis] * size[axis]));
        self.lds
            .resize((launch.group_size as usize).next_multiple_of(4), 0);
        poison(&mut self.lds);

        let items = self.size.iter().product::<u32>() as usize;
        let count = items.div_ceil(LANES);
        self.waves.resize_with(count, Wave::new);
        self.ready = (0..count).collect();
        let descriptor = &launch.descriptor;
        let [width, height, _] = self.size;
        for (index, wave) in self.waves.iter_mut().enumerate() {
            let lanes = LANES.min(items - index * LANES);
            let info = u32::from(index == 0) << 31 | count as u32;
            let sgprs = descriptor.initial_sgprs(launch, id, info);
            wave.start(
                descriptor.entry,
                descriptor.mode(),
                &sgprs,
                u64::MAX >> (LANES - lanes),
            );
            for (item, packed) in ((index * LANES) as u32..).zip(&mut wave.row_mut(0)[..lanes]) {
                let row = item / width;
                *packed = (item % width) | (row % height) << 10 | (row / height) << 20;
            }
        }
    }

    /// With no wave left to run, lets those at the barrier go on. Returns whether there were any.
    fn release_barrier(&mut self) -> bool {
        for (index, wave) in self.waves.iter_mut().enumerate() {
            if wave.state == State::AtBarrier {
                wave.state = State::Ready;
                self.ready.push(index);
            }
        }
        !self.ready.is_empty()
    }

    fn locate(&self, index: usize, fault: LaneFault) -> Box<Fault> {
        let wave = &self.waves[index];
        let lane = fault
            .lane
            .unwrap_or(wave.exec().trailing_zeros() as usize % LANES);
        Box::new(Fault {
            cause: fault.cause,
            pc: wave.pc,
            callers: wave.calls.iter().rev().copied().collect(),
            group: self.id,
            item: coordinates((index * LANES + lane) as u128, self.size),
        })
    }
}

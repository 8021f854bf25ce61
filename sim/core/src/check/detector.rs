//! Takes an interpreter's steps to the rules, a thread at a time.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::order::{MOST_TEAMS, Order, Thread, Time};
use super::rules::{Event, Excuses, Race, Rules, access_in_plain_order};
use super::shadow::{PAGE_BYTES, Shadow, Stamp};
use super::{Kernel, Lane, Operation, Purpose, Step};

/// Finds the races of one launch.
pub struct Detector {
    rules: Rules,
    global: Shadow,
    teams: FxHashMap<u64, Team>,
}

#[derive(Default)]
struct Team {
    shared: Shadow,
    excuses: Excuses,
}

impl Detector {
    pub fn new(kernel: Kernel) -> Self {
        Self {
            rules: Rules::new(kernel),
            global: Shadow::default(),
            teams: FxHashMap::default(),
        }
    }

    pub fn kernel(&self) -> &Kernel {
        &self.rules.kernel
    }

    /// Those since the last call. Each pair of lines comes once.
    pub fn take_races(&mut self) -> Vec<Race> {
        std::mem::take(&mut self.rules.found)
    }

    /// The team's order, unless the launch has outgrown the numbers for teams or times.
    fn order(&mut self, team: u64) -> Option<&mut Order> {
        let order = &mut self.rules.order;
        (team < MOST_TEAMS && order.now < Time::MAX).then(|| {
            order.admit(team as usize);
            order
        })
    }

    pub fn barrier(&mut self, team: u64) {
        if let Some(order) = self.order(team) {
            order.barrier(team as usize);
        }
        if let Some(team) = self.teams.get_mut(&team) {
            team.excuses.idle_loads.clear();
        }
    }

    /// These threads of one warp have waited for each other.
    pub fn meet(&mut self, team: u64, threads: impl Iterator<Item = usize> + Clone) {
        if let Some(order) = self.order(team) {
            order.meet(team as usize, threads);
        }
    }

    pub fn end_team(&mut self, team: u64) {
        if let Some(order) = self.order(team) {
            order.end(team as usize);
        }
        self.teams.remove(&team);
    }

    /// For a block of the heap whose addresses will not be used again.
    pub fn forget(&mut self, block: Range<u64>) {
        self.global.forget(block);
    }

    /// The lanes are in the order in which they take effect.
    pub fn step(&mut self, step: &Step, lanes: &[Lane]) {
        // Only a variable is sure enough to exist for its load to be moved.
        let is_speculative = step.purpose == Purpose::Chosen
            && lanes.iter().all(|it| it.address == lanes[0].address);
        if step.purpose == Purpose::Guess
            || is_speculative
            || lanes.is_empty()
            || self.order(step.team).is_none()
        {
            return;
        }
        let (rules, team) = (&mut self.rules, self.teams.entry(step.team).or_default());
        if rules.kernel.runs_in_step {
            rules.order.tick();
        }
        team.excuses
            .idle_loads
            .see(&rules.kernel, step, lanes, &mut rules.pardons);
        let is_plain = match step.operation {
            Operation::Read => step.purpose != Purpose::Internal,
            Operation::Write => {
                step.purpose != Purpose::Internal
                    && (!rules.kernel.hides_atomic_stores || rules.channels.is_empty())
            }
            _ => false,
        };
        let may_overlap = step.operation == Operation::Write
            && !lanes.is_sorted_by(|low, high| low.address < high.address);
        let event = |index: usize, now: Time| {
            let lane = &lanes[index];
            let thread = Thread::new(step.team, lane.thread);
            let is_rewrite = || {
                let earlier = &lanes[..if may_overlap { index } else { 0 }];
                let earlier = earlier.iter().rfind(|it| it.address == lane.address);
                lane.new == earlier.map_or(lane.old, |it| it.new)
            };
            Event {
                stamp: Stamp::new(now, thread, step.site, step.operation),
                address: lane.address,
                bytes: step.bytes,
                whole: (lane.address, step.bytes),
                is_shared: lane.is_shared,
                is_rewrite: step.operation == Operation::Write && is_rewrite(),
            }
        };
        let mut index = 0;
        while let Some(lane) = lanes.get(index) {
            let shadow = match lane.is_shared {
                true => &mut team.shared,
                false => &mut self.global,
            };
            let (now, start) = (rules.order.now, lane.address - lane.address % PAGE_BYTES);
            let is_in_page =
                |it: &Lane| it.address.wrapping_sub(start) <= PAGE_BYTES - u64::from(step.bytes);
            if !(is_plain && is_in_page(lane)) {
                rules.access_any(shadow, &mut team.excuses, step, lane, event(index, now));
                index += 1;
                continue;
            }
            // Neighbouring lanes mostly share a page, which saves looking it up.
            let (page, plain) = (shadow.page(start), rules.order.plain(step.team as usize));
            while lanes.get(index).is_some_and(is_in_page) {
                let event = event(index, now);
                if !access_in_plain_order(page, plain, &event) {
                    rules.access_page(page, &mut team.excuses, &event);
                }
                index += 1;
            }
        }
    }
}

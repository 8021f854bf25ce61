//! Which accesses of a kernel happen before which.
//!
//! The interpreter runs one thread at a time, so one clock serves them all, and a barrier is just
//! a time. Atomic operations pass order on through *channels*, each of which stands for some words
//! of memory. Every simplification here orders more than the program does, never less.

use super::Kernel;

pub type Time = u32;

/// A thread of the grid.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Thread(u32);

const THREAD_BITS: u32 = 10;
pub const MOST_TEAMS: u64 = 1 << (32 - THREAD_BITS);

impl Thread {
    pub fn new(team: u64, index: u32) -> Self {
        Self((team as u32) << THREAD_BITS | index)
    }

    pub fn team(self) -> usize {
        (self.0 >> THREAD_BITS) as usize
    }

    pub fn index(self) -> usize {
        (self.0 % (1 << THREAD_BITS)) as usize
    }

    /// Greater for threads of different warps, and greater still for those of different teams.
    #[inline(always)]
    pub fn distance(self, other: Self) -> u32 {
        u32::BITS - (self.0 ^ other.0).leading_zeros()
    }
}

pub const CHANNELS: usize = 16;

/// For each channel, the time up to which its releases have been heard of.
#[derive(Clone, Copy, Default)]
struct Knowledge([Time; CHANNELS]);

impl Knowledge {
    fn learn(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = other.max(*own);
        }
    }
}

/// Whoever hears of `channel` as it was at `time` follows the accesses before `covers`.
#[derive(Clone, Copy)]
struct Release {
    covers: Time,
    time: Time,
    channel: u8,
}

/// Of a thread, a warp or a team, in order of time.
#[derive(Clone, Default)]
struct Releases {
    list: Vec<Release>,
    /// A bit for each channel that has a release which covers as much as the last.
    latest_channels: u32,
}

impl Releases {
    const MOST: usize = 16 * CHANNELS;

    fn covered(&self) -> Time {
        self.list.last().map_or(0, |last| last.covers)
    }

    #[inline(always)]
    fn add(&mut self, release: Release) {
        let bit = 1 << release.channel;
        if release.covers > self.covered() {
            self.latest_channels = 0;
        } else if release.covers == 0 || self.latest_channels & bit != 0 {
            return;
        }
        self.latest_channels |= bit;
        if self.list.len() == Self::MOST {
            // Of the older half, each channel's first release stands for all.
            let (covers, mut seen) = (self.list[Self::MOST / 2].covers, [false; CHANNELS]);
            self.list.retain_mut(|it| {
                let is_old = it.covers <= covers;
                it.covers = it.covers.max(covers);
                !is_old || !std::mem::replace(&mut seen[usize::from(it.channel)], true)
            });
        }
        self.list.push(release);
    }

    fn pass_on(&self, access: Time, to: &Knowledge) -> bool {
        let later = &self.list[self.list.partition_point(|it| it.covers <= access)..];
        later
            .iter()
            .any(|it| to.0[usize::from(it.channel)] >= it.time)
    }
}

#[derive(Default)]
struct Team {
    barrier: Time,
    /// For each thread, when it last met other lanes of its warp. Empty until one does.
    met_lanes: Vec<Time>,
    atomics: Option<Box<Atomics>>,
}

/// What a team has that has used atomics. The first two are by agent.
struct Atomics {
    /// Once the team has ended, one entry holds what all of it knew.
    knowledge: Vec<Knowledge>,
    releases: Vec<Releases>,
    of_warps: Vec<Releases>,
    of_team: Releases,
    has_news: bool,
}

impl Atomics {
    fn knowledge_of(&mut self, agent: usize) -> &mut Knowledge {
        let last = self.knowledge.len() - 1;
        &mut self.knowledge[agent.min(last)]
    }

    fn pool(&mut self, agents: impl Iterator<Item = usize> + Clone) {
        let mut all = Knowledge::default();
        agents.clone().for_each(|it| all.learn(&self.knowledge[it]));
        agents.for_each(|it| self.knowledge[it] = all);
    }
}

/// Program order and barriers.
#[derive(Clone, Copy)]
pub struct PlainOrder {
    agent_bits: u32,
    agent_until: Time,
    barrier: Time,
}

impl PlainOrder {
    /// As [`Order::precedes`], but false where that has to search. Time zero precedes all.
    #[inline(always)]
    pub fn precedes(self, earlier: Thread, time: Time, thread: Thread) -> bool {
        let difference = earlier.0 ^ thread.0;
        time == 0
            || difference >> self.agent_bits == 0 && time < self.agent_until
            || difference >> THREAD_BITS == 0 && time < self.barrier
    }
}

pub struct Order {
    pub now: Time,
    team_size: usize,
    warp_bits: u32,
    /// An *agent* is what runs in program order: a thread, or a warp whose lanes run in step.
    agent_bits: u32,
    teams: Vec<Team>,
    channels: Box<[Knowledge; CHANNELS]>,
}

impl Order {
    pub fn new(kernel: &Kernel) -> Self {
        let warp_bits = kernel.warp_size.trailing_zeros();
        Self {
            now: 1,
            team_size: kernel.team_size.next_multiple_of(kernel.warp_size) as usize,
            warp_bits,
            agent_bits: if kernel.runs_in_step { warp_bits } else { 0 },
            teams: Vec::new(),
            channels: Box::default(),
        }
    }

    /// Must precede the other calls for a team.
    pub fn admit(&mut self, team: usize) {
        if self.teams.len() <= team {
            self.teams.resize_with(team + 1, Team::default);
        }
    }

    pub fn tick(&mut self) -> Time {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn last_barrier(&self, team: usize) -> Time {
        self.teams[team].barrier
    }

    pub fn barrier(&mut self, team: usize) {
        self.teams[team].barrier = self.tick();
        if let Some(atomics) = &mut self.teams[team].atomics
            && std::mem::take(&mut atomics.has_news)
        {
            atomics.pool(0..atomics.knowledge.len());
        }
    }

    /// Only for lanes that do not run in step.
    pub fn meet(&mut self, team: usize, threads: impl Iterator<Item = usize> + Clone) {
        let now = self.tick();
        let team = &mut self.teams[team];
        team.met_lanes.resize(self.team_size, 0);
        threads.clone().for_each(|it| team.met_lanes[it] = now);
        if let Some(atomics) = team.atomics.as_mut().filter(|it| it.has_news) {
            atomics.pool(threads);
        }
    }

    /// Keeps only what later teams may ask about.
    pub fn end(&mut self, team: usize) {
        let team = &mut self.teams[team];
        team.met_lanes = Vec::new();
        if let Some(atomics) = &mut team.atomics {
            atomics.pool(0..atomics.knowledge.len());
            atomics.knowledge = vec![atomics.knowledge[0]];
        }
    }

    fn atomics(team: &mut Team, size: usize, agent_bits: u32, warp_bits: u32) -> &mut Atomics {
        team.atomics.get_or_insert_with(|| {
            Box::new(Atomics {
                knowledge: vec![Knowledge::default(); size >> agent_bits],
                releases: vec![Releases::default(); size >> agent_bits],
                of_warps: vec![Releases::default(); size >> warp_bits],
                of_team: Releases::default(),
                has_news: false,
            })
        })
    }

    pub fn acquire(&mut self, thread: Thread, channel: u8) {
        let team = &mut self.teams[thread.team()];
        let atomics = Self::atomics(team, self.team_size, self.agent_bits, self.warp_bits);
        let knowledge = atomics.knowledge_of(thread.index() >> self.agent_bits);
        knowledge.learn(&self.channels[usize::from(channel)]);
        atomics.has_news = true;
    }

    /// Publishes the thread's accesses so far, and all that they follow.
    pub fn release(&mut self, thread: Thread, channel: u8) {
        let time = self.tick();
        let (index, team) = (thread.index(), &mut self.teams[thread.team()]);
        let (agent, warp) = (index >> self.agent_bits, index >> self.warp_bits);
        let (barrier, met) = (team.barrier, team.met_lanes.get(index).copied());
        let atomics = Self::atomics(team, self.team_size, self.agent_bits, self.warp_bits);
        let release = |covers| Release {
            covers,
            time,
            channel,
        };
        atomics.releases[agent].add(release(time));
        atomics.of_team.add(release(barrier));
        if let Some(met) = met.filter(|&met| met > barrier) {
            let of_warp = &mut atomics.of_warps[warp];
            of_warp.add(release(met.max(of_warp.covered())));
        }
        let heard = &mut self.channels[usize::from(channel)];
        heard.learn(atomics.knowledge_of(agent));
        heard.0[usize::from(channel)] = time;
    }

    /// The part of the order that needs no searching, for the team's next access.
    pub fn plain(&self, team: usize) -> PlainOrder {
        PlainOrder {
            agent_bits: self.agent_bits,
            // A thread's own accesses are in order, but those of one instruction's lanes are not.
            agent_until: self.now.saturating_add((self.agent_bits == 0).into()),
            barrier: self.teams[team].barrier,
        }
    }

    /// Whether what `earlier` did at `time` happens before what `thread` does now.
    #[inline(never)]
    pub fn precedes(&self, earlier: Thread, time: Time, thread: Thread) -> bool {
        let distance = earlier.distance(thread);
        let team = &self.teams[thread.team()];
        if distance == 0 || distance <= THREAD_BITS && time < team.barrier {
            return true;
        }
        if distance <= self.warp_bits {
            let has_met = |it: Thread| {
                team.met_lanes
                    .get(it.index())
                    .is_some_and(|&met| time < met)
            };
            if self.agent_bits > 0 {
                return time < self.now;
            } else if has_met(earlier) && has_met(thread) {
                return true;
            }
        }
        (team.atomics.as_ref()).is_some_and(|own| self.is_published(earlier, time, own, thread))
    }

    fn is_published(&self, earlier: Thread, time: Time, own: &Atomics, thread: Thread) -> bool {
        let knowledge = &own.knowledge[thread.index() >> self.agent_bits];
        self.teams[earlier.team()]
            .atomics
            .as_ref()
            .is_some_and(|theirs| {
                let scopes = [
                    &theirs.releases[earlier.index() >> self.agent_bits],
                    &theirs.of_warps[earlier.index() >> self.warp_bits],
                    &theirs.of_team,
                ];
                scopes.iter().any(|it| it.pass_on(time, knowledge))
            })
    }
}

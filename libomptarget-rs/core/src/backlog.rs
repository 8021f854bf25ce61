//! The work of constructs that have returned ahead of it (`OMPTARGET_RUN_AHEAD`).
//!
//! To the program that work is over, so all that is planned later has to follow it. It has one
//! stream, which nothing else uses, so following it never means waiting for a blocking kernel.

use std::mem;

use omptarget_plugin_api::{self as plugin, client};

use crate::mapping::{Mapping, Plan};
use crate::memory::Block;
use crate::source::{KernelName, Location};
use crate::streams::{Pace, Stream};

/// The construct that goes past either bound waits for all.
const MOST_CONSTRUCTS: u64 = if cfg!(test) { 5 } else { 256 };
const MOST_RETAINED_BYTES: usize = 64 << 20;
const MOST_REGIONS_NAMED: usize = 12;

/// How many constructs had run ahead.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark(u64);

pub struct Backlog {
    stream: Stream,
    event: client::Event,
    queued: Mark,
    /// What `event` stands for.
    recorded: Mark,
    finished: Mark,
    regions: Vec<(KernelName, Location)>,
    /// Storage that has left the table, but that the work may use.
    removed: Vec<Mapping>,
    released: Vec<Block>,
    retained_bytes: usize,
}

impl Backlog {
    pub fn new(mut stream: Stream, event: client::Event) -> Self {
        stream.pace = Pace::Ahead;
        Self {
            stream,
            event,
            queued: Mark::default(),
            recorded: Mark::default(),
            finished: Mark::default(),
            regions: Vec::new(),
            removed: Vec::new(),
            released: Vec::new(),
            retained_bytes: 0,
        }
    }

    fn is_empty(&self) -> bool {
        self.finished == self.queued
    }

    /// Gives a construct the stream in place of its own.
    pub fn lend(&mut self, own: &mut Stream) {
        mem::swap(&mut self.stream, own);
    }

    /// Undoes [`lend`](Self::lend), once the construct has queued its work.
    pub fn take_back(&mut self, lent: &mut Stream, region: Option<(KernelName, Location)>) {
        mem::swap(&mut self.stream, lent);
        self.queued.0 += u64::from(self.stream.is_busy());
        self.regions.extend(region);
    }

    /// Holds back the stream's later work until the backlog has finished, unless the stream already
    /// follows all of it, as `followed` says.
    pub fn hold_back(
        &mut self,
        stream: &mut Stream,
        followed: &mut Option<Mark>,
    ) -> plugin::Result<()> {
        if self.is_empty() || *followed == Some(self.queued) {
            return Ok(());
        }
        if self.recorded != self.queued {
            self.stream.handle().record(&self.event)?;
            self.recorded = self.queued;
        }
        stream.handle().wait_in_stream(&self.event)?;
        *followed = Some(self.queued);
        Ok(())
    }

    /// Takes over the storage that a finished construct gives up. If the backlog is then over, or
    /// has to be waited for, the plan gets all of that instead.
    pub fn trade(&mut self, plan: &mut Plan, seen_finished: Option<Mark>) -> plugin::Result<()> {
        self.retained_bytes += plan
            .released
            .iter()
            .map(|block| block.bytes())
            .sum::<usize>();
        if self.is_empty() || seen_finished == Some(self.queued) {
            self.clear(plan);
        } else if self.queued.0 - self.finished.0 >= MOST_CONSTRUCTS
            || self.retained_bytes > MOST_RETAINED_BYTES
        {
            self.drain(plan)?;
        } else {
            self.removed.append(&mut plan.removed);
            self.released.append(&mut plan.released);
        }
        Ok(())
    }

    /// Waits for all of it, and gives its storage to the plan.
    pub fn drain(&mut self, plan: &mut Plan) -> plugin::Result<()> {
        if !self.is_empty() {
            self.stream.handle().wait()?;
        }
        self.clear(plan);
        Ok(())
    }

    fn clear(&mut self, plan: &mut Plan) {
        self.stream.settle_unheard();
        (self.finished, self.retained_bytes) = (self.queued, 0);
        self.regions.clear();
        plan.removed.append(&mut self.removed);
        plan.released.append(&mut self.released);
    }

    /// A line for each region that may not have finished.
    pub fn describe_regions(&self) -> Vec<String> {
        let mut distinct = Vec::new();
        for region @ (kernel, _) in &self.regions {
            if distinct
                .iter()
                .all(|(other, _): &(KernelName, _)| other.id != kernel.id)
            {
                distinct.push(*region);
            }
        }
        let describe = |(kernel, location): &(KernelName, Location)| match location.position() {
            Some(position) => format!("{position}: {}", kernel.text),
            None => kernel.text.into(),
        };
        let mut lines: Vec<_> = distinct
            .iter()
            .take(MOST_REGIONS_NAMED)
            .map(describe)
            .collect();
        if distinct.len() > lines.len() {
            lines.push(format!("and {} more", distinct.len() - lines.len()));
        }
        lines
    }
}

//! Chooses how a large copy of pageable memory crosses to a device: by the driver, or staged.
//!
//! Which is faster depends on the machine, so both are timed now and then, on parts of the
//! program's own copies.

use std::time::Instant;

use omptarget_plugin_api::{self as plugin, Direction, Transfer, client};

use super::pipeline::{CHUNK_BYTES, Ring};
use super::processors::Processors;
use crate::events::{Trial, listeners};
use crate::identity::Identity;
use crate::settings::LargeCopies;
use crate::sync::SpinLock;

/// Less would not pay for starting the thread.
const BYTES_PER_THREAD: usize = 2 * CHUNK_BYTES;
/// One thread cannot beat the driver, which stages too.
pub const SMALLEST_STAGED: usize = 2 * BYTES_PER_THREAD;
const MOST_THREADS: usize = 8;
/// Pinning the ring takes about as long as copying this much, so lighter use does without it.
const BYTES_BEFORE_TRIALS: usize = 32 * CHUNK_BYTES;
/// The most that a trial gives to the driver, and to staging.
const TRIAL_BYTES: (usize, usize) = (8 * CHUNK_BYTES, 32 * CHUNK_BYTES);
const FIRST_TRIALS: usize = 3;
const COPIES_PER_TRIAL: usize = 32;

pub struct Link {
    device: client::Device,
    identity: Identity,
    choice: LargeCopies,
    /// To the device, and from it.
    ways: [SpinLock<Way>; 2],
}

struct Way {
    ring: Option<Ring>,
    bytes_so_far: usize,
    /// The process's, as found when the calling thread had the first.
    processors: (Processors, Processors),
    /// For 2 or 3 threads, for 4 to 7, and for 8.
    scores: [Score; MOST_THREADS.ilog2() as usize],
}

#[derive(Clone, Copy, Default)]
struct Score {
    copies: usize,
    /// Bytes a second.
    driver: f64,
    staged: f64,
}

impl Link {
    pub fn new(device: client::Device, identity: Identity, choice: LargeCopies) -> Self {
        let way = || Way {
            ring: None,
            bytes_so_far: 0,
            processors: (Processors::NONE, Processors::NONE),
            scores: Default::default(),
        };
        let ways = [way(), way()].map(SpinLock::new);
        Self {
            device,
            identity,
            choice,
            ways,
        }
    }

    /// Copies pageable memory, and may leave the end of that queued.
    ///
    /// # Safety
    /// Both sides are valid until the stream is idle.
    pub unsafe fn copy(&self, stream: &client::Stream, transfer: Transfer) -> plugin::Result<()> {
        // SAFETY: the caller's promise.
        let by_driver = |part: Transfer| unsafe { stream.copy(&part) };
        let way = &self.ways[usize::from(transfer.direction == Direction::FromDevice)];
        let is_worth_it = transfer.bytes >= SMALLEST_STAGED && self.choice != LargeCopies::Driver;
        // While another copy has the ring, the link is full anyway.
        let Some(mut way) = is_worth_it.then(|| way.try_lock()).flatten() else {
            return by_driver(transfer);
        };
        let processors = way.processors();
        let threads = (transfer.bytes / BYTES_PER_THREAD)
            .min(processors.count())
            .min(MOST_THREADS);
        way.bytes_so_far = way.bytes_so_far.saturating_add(transfer.bytes);
        let is_forced = self.choice == LargeCopies::Staged;
        let may_pay = is_forced || threads > 1 && way.bytes_so_far >= BYTES_BEFORE_TRIALS;
        if may_pay && way.ring.is_none() {
            way.ring = Ring::new(self.device).ok();
        }
        let Way { ring, scores, .. } = &mut *way;
        let Some(ring) = ring.as_mut().filter(|_| may_pay) else {
            return by_driver(transfer);
        };
        // SAFETY: the caller's promise.
        let mut staged = |part| unsafe { ring.copy(stream, part, (threads, processors)) };
        if is_forced {
            return staged(transfer);
        }

        let (score, mut done) = (&mut scores[threads.ilog2() as usize - 1], 0);
        score.copies += 1;
        if score.copies <= FIRST_TRIALS || score.copies.is_multiple_of(COPIES_PER_TRIAL) {
            let first = transfer.part(0, TRIAL_BYTES.0.min(transfer.bytes / 4));
            let second = transfer.part(first.bytes, TRIAL_BYTES.1);
            stream.wait()?;
            time(&mut score.driver, first.bytes, || {
                by_driver(first).and(stream.wait())
            })?;
            time(&mut score.staged, second.bytes, || staged(second))?;
            done = first.bytes + second.bytes;
            let trial = Trial {
                direction: transfer.direction,
                threads,
                driver: score.driver,
                staged: score.staged,
            };
            listeners().for_each(|listener| listener.tried(&self.identity, &trial));
        }
        match transfer.part(done, transfer.bytes) {
            Transfer { bytes: 0, .. } => Ok(()),
            rest if score.staged > score.driver => staged(rest),
            rest => by_driver(rest),
        }
    }
}

impl Way {
    fn processors(&mut self) -> Processors {
        let own = Processors::of_this_thread();
        if own != self.processors.0 {
            self.processors = (own, Processors::of_process());
        }
        self.processors.1
    }
}

/// A disturbance only ever slows a copy, so a rate rises at once and falls slowly.
fn time(
    rate: &mut f64,
    bytes: usize,
    copy: impl FnOnce() -> plugin::Result<()>,
) -> plugin::Result<()> {
    let start = Instant::now();
    copy()?;
    let latest = bytes as f64 / start.elapsed().as_secs_f64();
    *rate = latest.max(rate.midpoint(latest));
    Ok(())
}

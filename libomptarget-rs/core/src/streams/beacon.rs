//! How far one stream's transfers are, for the streams that need them.

use std::sync::OnceLock;

use omptarget_plugin_api::{self as plugin, client};

use crate::mapping::Progress;
use crate::sync::atomic::{AtomicU64, Ordering};

/// Counts rounds of transfers. Only the stream's holder moves it on.
#[derive(Default)]
pub struct Beacon {
    /// Twice the number of finished rounds, and one more once the current round is queued.
    state: AtomicU64,
    /// Recorded anew in each round. A follower that comes too late waits for a later round's
    /// transfers, which is harmless.
    event: OnceLock<client::Event>,
}

impl Beacon {
    pub fn round(&self) -> u64 {
        self.state.load(Ordering::Relaxed) / 2
    }

    pub fn progress(&self, round: u64) -> Progress {
        match self.state.load(Ordering::Acquire).saturating_sub(2 * round) {
            0 => Progress::Planned,
            1 => Progress::Queued,
            _ => Progress::Finished,
        }
    }

    pub(super) fn mark_queued(
        &self,
        device: client::Device,
        stream: &client::Stream,
    ) -> plugin::Result<()> {
        let event = match self.event.get() {
            Some(event) => event,
            None => {
                let event = device.create_event(false)?;
                self.event.get_or_init(|| event)
            }
        };
        stream.record(event)?;
        self.state.store(2 * self.round() + 1, Ordering::Release);
        Ok(())
    }

    /// For a round that has been seen to be queued.
    pub(super) fn event(&self) -> &client::Event {
        self.event.get().expect("it was recorded")
    }

    pub fn finish_round(&self) {
        self.state.store(2 * self.round() + 2, Ordering::Release);
    }
}

//! Pooled completion signals: 1 while their work is pending, 0 after it, negative if it failed.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use omptarget_plugin_api::Result;
use parking_lot::Mutex;

use crate::driver::output;
use crate::fault;
use crate::platform::Hsa;
use crate::sys::*;

/// How often a long wait looks for faults and for output.
const WAITS_PER_SECOND: u64 = 10;

pub struct Signals {
    platform: &'static Hsa,
    spare: Mutex<Vec<&'static Slot>>,
}

struct Slot {
    home: &'static Signals,
    raw: hsa_signal_t,
    /// A signal is reused only when no packet, copy or event refers to it.
    holders: AtomicUsize,
}

impl Signals {
    pub fn new(platform: &'static Hsa) -> Result<&'static Self> {
        let signals: &Self = Box::leak(Box::new(Self {
            platform,
            spare: Mutex::default(),
        }));
        let initial = (0..platform.options.initial_signals).map(|_| signals.create());
        *signals.spare.lock() = initial.collect::<Result<_>>()?;
        Ok(signals)
    }

    fn create(&'static self) -> Result<&'static Slot> {
        // SAFETY: the pointer is valid, and an empty list lets every agent wait.
        let raw = output(|raw| unsafe {
            self.platform
                .driver
                .hsa_signal_create(1, 0, ptr::null(), raw)
        })?;
        Ok(Box::leak(Box::new(Slot {
            home: self,
            raw,
            holders: AtomicUsize::new(0),
        })))
    }

    /// A pending signal.
    pub fn take(&'static self) -> Result<Signal> {
        let spare = self.spare.lock().pop();
        let slot = match spare {
            Some(slot) => {
                // SAFETY: nothing refers to a spare signal.
                unsafe { self.platform.driver.hsa_signal_store_screlease(slot.raw, 1) };
                slot
            }
            None => self.create()?,
        };
        slot.holders.store(1, Ordering::Relaxed);
        Ok(Signal(slot))
    }
}

pub struct Signal(&'static Slot);

impl Signal {
    pub fn raw(&self) -> hsa_signal_t {
        self.0.raw
    }

    pub fn is_done(&self) -> Result<bool> {
        fault::check()?;
        // SAFETY: signals are never destroyed.
        outcome(unsafe {
            self.0
                .home
                .platform
                .driver
                .hsa_signal_load_scacquire(self.raw())
        })
    }

    /// Blocks until the work is done, calling `meanwhile` a few times a second.
    pub fn wait(&self, mut meanwhile: impl FnMut() -> Result<()>) -> Result<()> {
        let Hsa {
            driver,
            options,
            ticks_per_second,
            ..
        } = self.0.home.platform;
        let timeout = ticks_per_second / WAITS_PER_SECOND;
        let (start, mut waited) = (Instant::now(), Duration::ZERO);
        loop {
            fault::check()?;
            let spin =
                options.busy_wait.saturating_sub(waited).as_secs_f64() * *ticks_per_second as f64;
            let (state, timeout) = match spin as u64 {
                0 => (HSA_WAIT_STATE_BLOCKED, timeout),
                spin => (HSA_WAIT_STATE_ACTIVE, timeout.min(spin)),
            };
            // SAFETY: signals are never destroyed.
            if outcome(unsafe {
                driver.hsa_signal_wait_scacquire(
                    self.raw(),
                    HSA_SIGNAL_CONDITION_LT,
                    1,
                    timeout,
                    state,
                )
            })? {
                return Ok(());
            }
            meanwhile()?;
            waited = start.elapsed();
        }
    }
}

fn outcome(value: hsa_signal_value_t) -> Result<bool> {
    if value < 0 {
        // Whatever depends on the copy waits for 0, and so for ever.
        fault::report("an asynchronous copy failed".into());
        fault::check()?;
    }
    Ok(value == 0)
}

impl Clone for Signal {
    fn clone(&self) -> Self {
        self.0.holders.fetch_add(1, Ordering::Relaxed);
        Self(self.0)
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        if self.0.holders.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.home.spare.lock().push(self.0);
        }
    }
}

//! Signals.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::runtime::Handle;
use crate::status::{Result, Status};

/// What a handle points at, as in ROCr.
#[repr(C, align(64))]
struct Record {
    kind: i64,
    value: AtomicI64,
    rest: [u64; 6],
}

pub struct Signal {
    record: Box<Record>,
    /// The queue whose doorbell this is.
    pub queue: Option<Handle>,
    /// When the packet that completed it started and ended, if its queue kept times.
    pub times: Option<[u64; 2]>,
    /// Loads since the value was last stored.
    pub polls: u32,
    /// The GPU whose kernel completed it without making its writes visible to the host.
    pub unreleased: Option<usize>,
}

impl Signal {
    pub fn value(&self) -> i64 {
        self.record.value.load(Ordering::Acquire)
    }

    pub fn set(&mut self, value: i64) {
        self.record.value.store(value, Ordering::Release);
        (self.times, self.polls, self.unreleased) = (None, 0, None);
    }
}

#[derive(Default)]
pub struct Signals(HashMap<Handle, Signal>);

impl Signals {
    pub fn create(&mut self, value: i64, queue: Option<Handle>) -> Handle {
        let kind = if queue.is_some() { -1 } else { 1 };
        let record = Box::new(Record {
            kind,
            value: value.into(),
            rest: [0; 6],
        });
        let handle = &raw const *record as Handle;
        self.0.insert(
            handle,
            Signal {
                record,
                queue,
                times: None,
                polls: 0,
                unreleased: None,
            },
        );
        handle
    }

    pub fn destroy(&mut self, handle: Handle) {
        self.0.remove(&handle);
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut Signal> {
        let missing = || Status::InvalidSignal.because(format!("{handle:#x} is not a signal"));
        self.0.get_mut(&handle).ok_or_else(missing)
    }

    pub fn value(&self, handle: Handle) -> Option<i64> {
        self.0.get(&handle).map(Signal::value)
    }
}

/// What a wait, a dependency or a handler is waiting for.
#[derive(Clone, Copy)]
pub struct Condition {
    pub signal: Handle,
    test: fn(&i64, &i64) -> bool,
    operand: i64,
}

impl Condition {
    /// `comparison` is an `hsa_signal_condition_t`.
    pub fn new(signal: Handle, comparison: u32, operand: i64) -> Result<Self> {
        let tests = [i64::eq, i64::ne, i64::lt, i64::ge];
        let unknown =
            || Status::InvalidArgument.because(format!("{comparison} is not a condition"));
        Ok(Self {
            signal,
            test: *tests.get(comparison as usize).ok_or_else(unknown)?,
            operand,
        })
    }

    pub fn zero(signal: Handle) -> Self {
        Self {
            signal,
            test: i64::eq,
            operand: 0,
        }
    }

    pub fn accepts(&self, value: i64) -> bool {
        (self.test)(&value, &self.operand)
    }

    pub fn holds(&self, signals: &Signals) -> bool {
        signals
            .value(self.signal)
            .is_some_and(|value| self.accepts(value))
    }
}

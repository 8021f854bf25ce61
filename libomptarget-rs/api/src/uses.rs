//! Which streams may still be using a piece of memory or a module.
//!
//! Only the streams are remembered, not the places in them, so that a repeated use on one stream
//! costs a comparison and no driver call. Whoever has to wait does so for all that the stream holds.
//! The borrow checker sees to it that a write is never announced at the same time as another use.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::error::Result;
use crate::queue::Queue;

#[derive(Default)]
pub struct Uses {
    /// The address of one of the users, or 0.
    may_read: AtomicUsize,
    /// The address of the writer if it is the only user, or 0.
    may_write: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    writer: Option<Arc<Queue>>,
    /// Each is the writer, or ordered after its write.
    users: Vec<Arc<Queue>>,
}

#[inline]
fn address(queue: &Arc<Queue>) -> usize {
    Arc::as_ptr(queue).addr()
}

impl Uses {
    /// Comes before a read is queued.
    #[inline]
    pub fn read_in(&self, queue: &Arc<Queue>) -> Result<()> {
        if self.may_read.load(Ordering::Acquire) == address(queue) {
            Ok(())
        } else {
            self.add_reader(queue)
        }
    }

    /// Comes before a write is queued.
    #[inline]
    pub fn write_in(&self, queue: &Arc<Queue>) -> Result<()> {
        if self.may_write.load(Ordering::Acquire) == address(queue) {
            Ok(())
        } else {
            self.set_writer(queue)
        }
    }

    #[cold]
    fn add_reader(&self, queue: &Arc<Queue>) -> Result<()> {
        let mut state = self.state.lock();
        self.remember(0, 0);
        if !state.users.iter().any(|user| Arc::ptr_eq(user, queue)) {
            state
                .writer
                .iter()
                .try_for_each(|writer| queue.order_after(writer))?;
            state.users.retain(|user| !user.is_spent());
            state.users.push(queue.clone());
        }
        self.remember(address(queue), 0);
        Ok(())
    }

    #[cold]
    fn set_writer(&self, queue: &Arc<Queue>) -> Result<()> {
        let mut state = self.state.lock();
        let mut others = state.users.iter().filter(|user| !Arc::ptr_eq(user, queue));
        others.try_for_each(|user| queue.order_after(user))?;
        self.remember(address(queue), address(queue));
        state.writer = Some(queue.clone());
        state.users.clear();
        state.users.push(queue.clone());
        Ok(())
    }

    /// A thread that sees these queues its work behind the waits that this one has queued.
    fn remember(&self, may_read: usize, may_write: usize) {
        self.may_read.store(may_read, Ordering::Release);
        self.may_write.store(may_write, Ordering::Release);
    }

    /// Comes before the host reads.
    pub fn wait_for_writer(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.writer.iter().try_for_each(|writer| writer.wait())?;
        self.may_write.store(0, Ordering::Release);
        state.writer = None;
        Ok(())
    }

    /// Waits for every stream, while others may be adding uses.
    pub fn wait_for_users(&self) -> Result<()> {
        let users = self.state.lock().users.clone();
        users.iter().try_for_each(|user| user.wait())
    }

    /// Comes before the host writes.
    pub fn take_back(&self) -> Result<()> {
        self.wait_for_users()?;
        self.remember(0, 0);
        *self.state.lock() = State::default();
        Ok(())
    }

    /// Comes before freeing. If it is false, the device may still be running, so the caller leaks.
    pub fn settle(&self) -> bool {
        self.state
            .lock()
            .users
            .iter()
            .filter(|user| !user.settle())
            .count()
            == 0
    }
}

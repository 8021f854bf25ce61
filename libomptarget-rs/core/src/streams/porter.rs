//! Carries a stream's large copies of pageable memory, which keep a thread busy until they are over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_plugin_api::{self as plugin, Thread, Transfer, client};

use super::link::Link;

pub struct Porter {
    link: Arc<Link>,
    /// The copies that are not yet begun.
    pub load: Vec<Transfer>,
    /// It has the stream to itself, until it raises the flag.
    thread: Option<(Thread<plugin::Result<()>>, Arc<AtomicBool>)>,
}

impl Porter {
    pub fn new(link: Arc<Link>) -> Self {
        Self {
            link,
            load: Vec::new(),
            thread: None,
        }
    }

    /// Carries the load on this thread.
    ///
    /// # Safety
    /// Both sides of each copy are valid until the stream is idle.
    pub unsafe fn carry(&mut self, stream: &client::Stream) -> plugin::Result<()> {
        // SAFETY: the caller's promise.
        (self.load.drain(..)).try_for_each(|copy| unsafe { self.link.copy(stream, copy) })
    }

    /// The same on a thread of its own, if one can be had.
    ///
    /// # Safety
    /// As for [`carry`](Self::carry), and nothing uses the stream before [`join`](Self::join).
    pub unsafe fn set_off(&mut self, stream: &Arc<client::Stream>) -> plugin::Result<()> {
        let (mut other, is_back) = (Self::new(self.link.clone()), Arc::<AtomicBool>::default());
        other.load.clone_from(&self.load);
        let (own_stream, flag) = (stream.clone(), is_back.clone());
        let work = move || {
            // SAFETY: the caller's promise.
            let result = unsafe { other.carry(&own_stream) };
            flag.store(true, Ordering::Relaxed);
            result
        };
        let Ok(thread) = Thread::spawn(0, work) else {
            // SAFETY: the caller's promise.
            return unsafe { self.carry(stream) };
        };
        self.load.clear();
        self.thread = Some((thread, is_back));
        Ok(())
    }

    pub fn has_set_off(&self) -> bool {
        self.thread.is_some()
    }

    /// Whether [`join`](Self::join) would block.
    pub fn is_away(&self) -> bool {
        (self.thread.as_ref()).is_some_and(|(_, is_back)| !is_back.load(Ordering::Relaxed))
    }

    pub fn join(&mut self) -> plugin::Result<()> {
        self.thread
            .take()
            .map_or(Ok(()), |(thread, _)| thread.join())
    }
}

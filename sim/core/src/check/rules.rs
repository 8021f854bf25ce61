//! The rules by which two accesses that nothing orders are a race.
//!
//! A plain store of what memory holds already is a *rewrite*. It cannot change what anybody reads,
//! so it counts as a load. Compilers and the device runtime have all threads of a team store the
//! same value, and then load it.

use omptarget_findings::hooks::Parties;
use rustc_hash::{FxHashMap, FxHashSet};

use super::idle_loads::{IdleLoads, Pardon};
use super::order::{CHANNELS, Order, PlainOrder, Time};
use super::shadow::{CHUNK_BYTES, PAGE_BYTES, Page, Shadow, Stamp, chunks};
use super::{Access, Kernel, Lane, Operation, Purpose, Site, Step};

pub struct Race {
    pub(super) earlier: Access,
    pub(super) later: Access,
    pub(super) parties: Parties,
}

/// What makes some of a team's unordered accesses harmless.
#[derive(Default)]
pub struct Excuses {
    /// By the chunk that they have rewritten.
    rewriters: FxHashMap<u64, Rewriters>,
    pub idle_loads: IdleLoads,
}

/// The threads that have repeated a store which did not happen before theirs.
#[derive(Default)]
struct Rewriters {
    /// The latest such store.
    original: Time,
    first: Stamp,
    threads: [u64; 16],
}

pub struct Rules {
    pub kernel: Kernel,
    pub order: Order,
    /// For each word that has been accessed atomically: by its team, if shared, and its address.
    pub channels: FxHashMap<(Option<u64>, u64), u8>,
    /// Loads that do not race with a store, since its own thread had made them idly just before.
    pub pardons: FxHashSet<Pardon>,
    pub found: Vec<Race>,
    seen: FxHashSet<(Site, Operation, Site, Operation)>,
}

/// One thread's access, as the rules see it.
#[derive(Clone, Copy)]
pub struct Event {
    pub stamp: Stamp,
    /// The bytes that are being checked.
    pub address: u64,
    pub bytes: u32,
    /// The address and size that a report gives.
    pub whole: (u64, u32),
    pub is_shared: bool,
    pub is_rewrite: bool,
}

/// Records a plain access, unless it meets one that may be concurrent. Returns whether it did.
#[inline(always)]
pub fn access_in_plain_order(page: &mut Page, plain: PlainOrder, event: &Event) -> bool {
    let precedes = |it: &Stamp| plain.precedes(it.thread, it.time, event.stamp.thread);
    let both_precede = |[first, second]: &[Stamp; 2]| precedes(first) && precedes(second);
    let changes = event.stamp.is(Operation::Write) && !event.is_rewrite;
    page.cells(event.address, event.bytes.into()).all(|cell| {
        if !(page.writes.get(cell).is_none_or(precedes)
            && page.atomic_writes.get(cell).is_none_or(both_precede))
        {
            return false;
        }
        if !changes {
            remember(page.reads.entry(cell, page.cell_bits), plain, event.stamp);
        } else if page.reads.get(cell).is_none_or(both_precede) {
            *page.writes.entry(cell, page.cell_bits) = event.stamp;
        } else {
            return false;
        }
        true
    })
}

/// Keeps two of a cell's accesses, so that a later one is concurrent with one of them if with any.
#[inline(always)]
fn remember([first, second]: &mut [Stamp; 2], plain: PlainOrder, access: Stamp) {
    let precedes = |it: &Stamp| plain.precedes(it.thread, it.time, access.thread);
    if precedes(first) {
        *first = access;
    } else if precedes(second)
        || first.thread.distance(access.thread) >= first.thread.distance(second.thread)
    {
        *second = access;
    }
}

impl Rules {
    pub fn new(kernel: Kernel) -> Self {
        Self {
            order: Order::new(&kernel),
            kernel,
            channels: FxHashMap::default(),
            pardons: FxHashSet::default(),
            found: Vec::new(),
            seen: FxHashSet::default(),
        }
    }

    /// Handles what may be atomic, or may span pages.
    pub fn access_any(
        &mut self,
        shadow: &mut Shadow,
        excuses: &mut Excuses,
        step: &Step,
        lane: &Lane,
        mut event: Event,
    ) {
        use Operation::*;
        let word = (lane.is_shared.then_some(step.team), lane.address & !3);
        let is_internal = step.purpose == Purpose::Internal && lane.is_shared;
        let is_flag = || step.bytes <= 8 && self.channels.contains_key(&word);
        let operation = match step.operation {
            Write if self.kernel.hides_atomic_stores && is_flag() => AtomicWrite,
            Read if self.kernel.hides_atomic_stores && is_internal && is_flag() => AtomicRead,
            operation => operation,
        };
        let Stamp { time, thread, .. } = event.stamp;
        event.stamp = Stamp::new(time, thread, step.site, operation);
        event.is_rewrite &= operation == Write;
        let next = (self.channels.len() % CHANNELS) as u8;
        let channel = (!matches!(operation, Read | Write))
            .then(|| *self.channels.entry(word).or_insert(next));
        if step.purpose == Purpose::Masked {
            let changed = (lane.old ^ lane.new) as u32;
            let (low, high) = (changed.trailing_zeros() / 8, changed.leading_zeros() / 8);
            event.address += u64::from(low);
            event.bytes = step.bytes.saturating_sub(low + high);
        }

        let end = event.address + u64::from(event.bytes);
        while event.address < end {
            let page_end = (event.address + 1).next_multiple_of(PAGE_BYTES);
            event.bytes = (end.min(page_end) - event.address) as u32;
            let page = shadow.page(event.address);
            if let Some(channel) = channel.filter(|_| self.kernel.hides_atomic_stores) {
                self.take_store_for_atomic(page, &event, channel);
            }
            if !is_internal {
                self.access_page(page, excuses, &event);
            } else if operation == Write {
                for cell in page.cells(event.address, event.bytes.into()) {
                    *page.writes.entry(cell, page.cell_bits) = Stamp::default();
                }
            }
            event.address = page_end;
        }
        // Orderings and fences leave too little trace in the code, so each atomic has all it can.
        if let Some(channel) = channel {
            if step.observes {
                self.order.acquire(thread, channel);
            }
            if operation != AtomicRead {
                self.order.release(thread, channel);
            }
        }
    }

    /// A store that an atomic load meets may have been atomic, and then it has published data.
    fn take_store_for_atomic(&mut self, page: &mut Page, event: &Event, channel: u8) {
        for cell in page.cells(event.address, event.bytes.into()) {
            if let Some(&store) = page.writes.get(cell)
                && event.stamp.is(Operation::AtomicRead)
                && self.is_concurrent(store, event)
            {
                self.order.release(store.thread, channel);
                *page.writes.entry(cell, page.cell_bits) = Stamp::default();
            }
        }
    }

    #[inline(always)]
    fn is_concurrent(&self, earlier: Stamp, event: &Event) -> bool {
        earlier.time != 0
            && !(self.order).precedes(earlier.thread, earlier.time, event.stamp.thread)
    }

    #[inline(never)]
    pub fn access_page(&mut self, page: &mut Page, excuses: &mut Excuses, event: &Event) {
        let (stamp, plain) = (event.stamp, self.order.plain(event.stamp.thread.team()));
        let is_plain = stamp.is(Operation::Read) || stamp.is(Operation::Write);
        let changes =
            !(event.is_rewrite || stamp.is(Operation::Read) || stamp.is(Operation::AtomicRead));
        for cell in page.cells(event.address, event.bytes.into()) {
            if let Some(&write) = page.writes.get(cell)
                && !plain.precedes(write.thread, write.time, stamp.thread)
            {
                let reads = page.reads.get(cell).copied().unwrap_or_default();
                self.meet_write(write, reads, excuses, event);
            }
            for &write in page.atomic_writes.get(cell).into_iter().flatten() {
                if is_plain && self.is_concurrent(write, event) {
                    self.report(write, event);
                }
            }
            if !changes {
                remember(page.reads.entry(cell, page.cell_bits), plain, stamp);
                continue;
            }
            for &read in page.reads.get(cell).into_iter().flatten() {
                if (is_plain || !read.is(Operation::AtomicRead)) && self.is_concurrent(read, event)
                {
                    self.report(read, event);
                }
            }
            match is_plain {
                true => *page.writes.entry(cell, page.cell_bits) = stamp,
                false => remember(page.atomic_writes.entry(cell, page.cell_bits), plain, stamp),
            }
        }
    }

    /// For a store that neither a barrier nor program order puts before the event.
    fn meet_write(
        &mut self,
        write: Stamp,
        reads: [Stamp; 2],
        excuses: &mut Excuses,
        event: &Event,
    ) {
        let index = event.stamp.thread.index();
        let bit = if self.kernel.runs_in_step {
            u64::MAX
        } else {
            1 << (index % 64)
        };
        let word = index / 64;
        if event.is_rewrite {
            let barrier = self.order.last_barrier(event.stamp.thread.team()).max(1);
            for chunk in chunks(event.address, event.bytes) {
                let rewriters = excuses.rewriters.entry(chunk).or_default();
                // The chunk may hold several variables, whose stores take turns between two barriers.
                if rewriters.original < write.time && rewriters.first.time < barrier {
                    (rewriters.first, rewriters.threads) = (event.stamp, [0; _]);
                }
                rewriters.original = rewriters.original.max(write.time);
                rewriters.threads[word] |= bit;
            }
            return self.find_lost_update(write, reads, excuses, event);
        }
        let is_load = event.stamp.is(Operation::Read) || event.stamp.is(Operation::AtomicRead);
        let follows_rewrite = excuses
            .rewriters
            .get(&(event.address / CHUNK_BYTES))
            .is_some_and(|it| {
                it.original >= write.time
                    && (it.threads[word] & bit != 0 || !self.is_concurrent(it.first, event))
            });
        if !(is_load && follows_rewrite) && self.is_concurrent(write, event) {
            self.report(write, event);
        }
    }

    /// Threads that each add one to a counter may all store the same value. Their loads give
    /// them away, unless those are pardoned, or in order because the lanes run in step.
    fn find_lost_update(
        &mut self,
        write: Stamp,
        reads: [Stamp; 2],
        excuses: &Excuses,
        event: &Event,
    ) {
        let thread = event.stamp.thread;
        if event.is_shared && self.kernel.lacks_barriers {
            return;
        }
        let is_same_instruction = self.kernel.runs_in_step && write.time == self.order.now;
        let is_own_load = |read: &Stamp| {
            read.is(Operation::Read)
                && read.time > self.order.last_barrier(thread.team())
                && 1 << read.thread.distance(thread) <= u64::from(self.kernel.warp_size)
        };
        let has_loaded = is_same_instruction && reads.iter().any(is_own_load)
            || excuses.idle_loads.has(&self.kernel, thread, event.address);
        if has_loaded && self.is_concurrent(write, event) {
            self.report(write, event);
        }
    }

    fn is_pardoned(&self, load: Stamp, store: Stamp, event: &Event) -> bool {
        let has_pardon = |chunk| self.pardons.contains(&(chunk, load.site(), store.thread));
        load.is(Operation::Read) && chunks(event.address, event.bytes).any(has_pardon)
    }

    /// In an image whose atomics are not marked, only a load from global memory is surely plain.
    /// A rewrite is reported for the load that went before it.
    fn may_both_be_atomic(earlier: Stamp, event: &Event) -> bool {
        let is_sure =
            earlier.is(Operation::Read) || event.stamp.is(Operation::Read) || event.is_rewrite;
        event.is_shared || !is_sure
    }

    #[cold]
    fn report(&mut self, earlier: Stamp, event: &Event) {
        let later = event.stamp;
        let pair = (
            earlier.site(),
            earlier.operation(),
            later.site(),
            later.operation(),
        );
        if self.is_pardoned(earlier, later, event)
            || self.is_pardoned(later, earlier, event)
            || self.kernel.hides_programs_atomics && Self::may_both_be_atomic(earlier, event)
            || !self.seen.insert(pair)
        {
            return;
        }
        let access = |stamp: Stamp| Access {
            address: event.whole.0,
            bytes: event.whole.1,
            operation: stamp.operation(),
            site: stamp.site(),
            construct: self.kernel.construct,
        };
        self.found.push(Race {
            earlier: access(earlier),
            later: access(later),
            parties: match earlier.thread.team() == later.thread.team() {
                true => Parties::ThreadsOfOneTeam,
                false => Parties::Teams,
            },
        });
    }
}

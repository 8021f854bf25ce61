//! Judges the host's own accesses, in a program built with `--check`.

mod entries;
mod freeing;
mod private_scalars;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

pub use private_scalars::PrivateScalars;

use crate::findings::Use;
use crate::places::Place;
use crate::{Checker, with};

const PAGE_BITS: u32 = 12;
const BUCKETS: usize = 1 << 20;
/// Beyond this many pages, the lock is quicker than the buckets.
const MOST_PAGES_TESTED: usize = 64;

/// How many variables lie in the pages that fall in each. Most accesses end here, with no lock.
static WATCHED: [AtomicU32; BUCKETS] = [const { AtomicU32::new(0) }; BUCKETS];
static IS_INSTRUMENTED: AtomicBool = AtomicBool::new(false);

pub fn is_instrumented() -> bool {
    IS_INSTRUMENTED.load(Relaxed)
}

/// A library that is loaded later shows it by its first access.
pub fn look_for_instrumentation() {
    // SAFETY: the name is a C string, and the program's own `dlerror` is not to see a failure.
    let is_marked = unsafe {
        let mark = libc::dlsym(libc::RTLD_DEFAULT, c"__omptarget_checked".as_ptr());
        libc::dlerror();
        !mark.is_null()
    };
    IS_INSTRUMENTED.fetch_or(is_marked, Relaxed);
}

fn buckets(range: &Range<usize>) -> impl ExactSizeIterator<Item = &'static AtomicU32> {
    (range.start >> PAGE_BITS..(range.end.saturating_sub(1) >> PAGE_BITS) + 1)
        .map(|page| &WATCHED[page % BUCKETS])
}

pub fn watch(range: Range<usize>, is_watched: bool) {
    let change = if is_watched { 1 } else { u32::MAX };
    buckets(&range).for_each(|bucket| _ = bucket.fetch_add(change, Relaxed));
}

fn may_be_watched(range: &Range<usize>) -> bool {
    let mut buckets = buckets(range);
    !range.is_empty()
        && (buckets.len() > MOST_PAGES_TESTED || buckets.any(|bucket| bucket.load(Relaxed) > 0))
}

extern "C" fn access<const IS_WRITE: bool>(
    address: usize,
    bytes: usize,
    _: usize,
    returns_to: usize,
) {
    if !is_instrumented() {
        IS_INSTRUMENTED.store(true, Relaxed);
    }
    let range = address..address.saturating_add(bytes);
    if may_be_watched(&range) {
        with(|checker| checker.host_access(range, IS_WRITE, returns_to - 1));
    }
}

impl Checker {
    fn host_access(&mut self, host: Range<usize>, is_write: bool, code: usize) {
        if is_write {
            self.variables.note_declared_write(host.clone(), code);
            self.private_scalars.forget(host.clone());
        } else {
            self.judge_scalar_read(host.clone(), code);
        }
        for address in self.variables.addresses_of(host.clone()) {
            let variable = self
                .variables
                .starting_at(address)
                .expect("it was just found");
            let Some(start) = variable.host else {
                continue;
            };
            let range = host.start.saturating_sub(start)..(host.end - start).min(variable.bytes);
            self.traps.open(address);
            if is_write {
                variable.note_width(range.len());
                variable.note_host_write(range, code);
            } else if let Some(offset) = variable.first_unfetched(range.clone()) {
                variable.note_width(range.len());
                let writer = variable.touches.at(offset).map(|word| word.write.construct);
                let is_running =
                    writer.is_some_and(|writer| self.constructs.is_in_progress(writer));
                let at = Use {
                    place: Place::Code(code),
                    construct: Place::Unknown,
                };
                self.report.stale_on_host(
                    variable,
                    offset,
                    at,
                    variable.device_writer(offset),
                    is_running,
                );
            }
        }
    }
}

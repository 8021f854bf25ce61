//! The core's protocols order the data that they hand from thread to thread, on any processor.

use std::sync::atomic::{AtomicU64, Ordering};

use super::fake::{self, Memory, item};
use super::weak_memory::{explore, read, write};
use crate::internal::{ConstructKind, Device, MapFlags as Flags, Timing};
use crate::mapping::Progress;
use crate::streams::Beacon;
use crate::sync::{SpinLock, Turnstile};

/// Stands for what a protocol protects.
const DATA: usize = 0x1000;

#[test]
fn a_lock_orders_its_holders() {
    explore(
        3,
        || SpinLock::new(0),
        |count, _| *count.lock() += 1,
        |count| assert_eq!(*count.lock(), 2),
    );
}

#[test]
fn a_turnstile_orders_those_who_pass() {
    explore(
        3,
        Turnstile::default,
        |turnstile, _| turnstile.enter().into_iter().for_each(|_turn| write(DATA)),
        |turnstile| assert!(turnstile.enter().is_some()),
    );
}

#[test]
fn a_finished_round_shows_what_its_transfers_wrote() {
    explore(
        3,
        Beacon::default,
        |beacon, thread| {
            if thread == 1 {
                write(DATA);
                beacon.finish_round();
            } else {
                while beacon.progress(0) != Progress::Finished {
                    loom::thread::yield_now();
                }
                read(DATA);
            }
        },
        |beacon| assert_eq!(beacon.round(), 1),
    );
}

/// A device, a word for each thread, and one that both map.
type Shared = (&'static Device, [AtomicU64; 3]);

/// Has each of two threads copy the common word to its own in a region, and then read its own.
fn race(thread: fn(&Shared, usize)) {
    let shared = || {
        let words = [0, 0, 7].map(AtomicU64::new);
        (fake::device(fake::Kind::Unchecked), words)
    };
    explore(1, shared, thread, |(_, words)| {
        assert!(words.iter().all(|word| word.load(Ordering::Relaxed) == 7));
    });
}

fn copy_common_word((device, words): &Shared, thread: usize, timing: Timing) {
    let [own, common] = [thread, 2].map(|index| words[index].as_ptr() as usize);
    let items = [own, common].map(|word| item(word, 8, Flags::TO | Flags::FROM | Flags::ARGUMENT));
    let body = |memory: &Memory, arguments: &[u64]| {
        memory.write(arguments[0], memory.read(arguments[1]));
    };
    fake::run(device, ConstructKind::Target, timing, &items, body).unwrap();
    read(own);
}

#[test]
fn regions_that_share_a_mapping_are_ordered() {
    race(|shared, thread| copy_common_word(shared, thread, Timing::Blocking));
}

#[test]
fn deferred_regions_that_share_a_mapping_are_ordered() {
    race(|shared, thread| copy_common_word(shared, thread, Timing::Deferrable));
}

#[test]
fn a_regions_results_reach_every_thread_that_sees_it_end() {
    let start = || {
        let (device, word) = (
            fake::device(fake::Kind::Unchecked),
            Box::new(AtomicU64::new(0)),
        );
        let items = [item(
            word.as_ptr() as usize,
            8,
            Flags::FROM | Flags::ARGUMENT,
        )];
        let body = |memory: &Memory, arguments: &[u64]| memory.write(arguments[0], 7);
        let region = fake::start(
            device,
            ConstructKind::Target,
            Timing::Deferrable,
            &items,
            body,
        );
        (device, region.unwrap().unwrap(), word)
    };
    explore(
        2,
        start,
        |(device, region, word), _| {
            while !region.poll(device.runtime).unwrap() {
                loom::thread::yield_now();
            }
            read(word.as_ptr() as usize);
        },
        |(.., word)| assert_eq!(word.load(Ordering::Relaxed), 7),
    );
}

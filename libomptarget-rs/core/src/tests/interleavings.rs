//! Model-checks the entry states: the real planner and executor, under many thread schedules.

use std::sync::atomic::{AtomicU64, Ordering};

use super::fake::{self, Body, Memory, attachment, item};
use super::scheduler::{explore, let_others_run, yield_to_others};
use crate::internal::{
    ConstructKind as Kind, Device, MapFlags as Flags, MapItem, Timing, catch_up,
};

const SCHEDULES: usize = 500;
const IN: Flags = Flags::TO.union(Flags::ARGUMENT);

/// What a test's threads share: a device and some host words.
#[derive(Clone, Copy)]
struct Shared {
    device: &'static Device,
    words: &'static [AtomicU64; 8],
}

impl Shared {
    fn at(&self, word: usize) -> usize {
        self.words[word].as_ptr() as usize
    }

    fn region(&self, timing: Timing, items: &[MapItem], body: impl Body) {
        fake::run(self.device, Kind::Target, timing, items, body).unwrap();
    }

    fn data(&self, kind: Kind, timing: Timing, items: &[MapItem]) {
        fake::run(self.device, kind, timing, items, |_: &Memory, _: &[u64]| ()).unwrap();
    }
}

/// Runs `thread(shared, index, timing)` on three threads, one of which defers, on every kind of
/// device. Word `i` starts as `100 + i`. Nothing may stay mapped.
fn race(thread: fn(Shared, usize, Timing), check: fn(Shared)) {
    for kind in fake::KINDS {
        explore(SCHEDULES, move || {
            let words = Box::leak(Box::new(std::array::from_fn(|word| {
                AtomicU64::new(100 + word as u64)
            })));
            let shared = Shared {
                device: fake::device(kind),
                words,
            };
            let timings = [Timing::Blocking, Timing::Deferrable, Timing::Blocking]
                .into_iter()
                .enumerate();
            let threads: Vec<_> = timings
                .map(|(index, timing)| {
                    shuttle::thread::spawn(move || thread(shared, index, timing))
                })
                .collect();
            threads
                .into_iter()
                .for_each(|thread| thread.join().unwrap());
            catch_up(shared.device).unwrap();
            assert!(shared.device.mappings().is_empty());
            check(shared);
        });
    }
}

fn increment(memory: &Memory, arguments: &[u64]) {
    memory.write(arguments[0], memory.read(arguments[0]) + 1);
}

#[test]
fn no_update_is_lost_between_a_copy_back_and_a_copy_in() {
    race(
        |shared, _, timing| {
            for _ in 0..2 {
                shared.region(
                    timing,
                    &[item(shared.at(0), 8, IN | Flags::FROM)],
                    increment,
                );
            }
        },
        |shared| assert_eq!(shared.words[0].load(Ordering::Relaxed), 106),
    );
}

#[test]
fn data_regions_and_kernels_share_one_copy() {
    race(
        |shared, index, timing| {
            let items = [
                item(shared.at(0), 16, IN | Flags::FROM),
                item(shared.at(2 + index), 8, IN),
            ];
            shared.data(Kind::EnterData, timing, &items);
            shared.region(timing, &[item(shared.at(1), 0, IN)], increment);
            shared.data(Kind::ExitData, timing, &items);
        },
        |shared| assert_eq!(shared.words[1].load(Ordering::Relaxed), 104),
    );
}

#[test]
fn a_region_never_sees_an_unattached_pointer() {
    race(
        |shared, _, timing| {
            let items = [
                item(shared.at(0), 16, IN | Flags::FROM),
                item(shared.at(4), 32, IN),
                attachment(shared.at(1), shared.at(4)),
            ];
            shared.region(timing, &items, move |memory: &Memory, arguments: &[u64]| {
                let pointer = memory.read(arguments[0] + 8);
                let_others_run();
                assert_eq!(
                    (memory.read(arguments[0]), memory.read(pointer + 24)),
                    (100, 107)
                );
            });
        },
        |shared| assert_eq!(shared.words[1].load(Ordering::Relaxed), 101),
    );
}

#[test]
fn delete_never_frees_what_a_kernel_or_a_copy_is_using() {
    race(
        |shared, index, timing| {
            let whole = |flags| [item(shared.at(0), 32, flags)];
            match index {
                0 => shared.region(
                    timing,
                    &whole(IN),
                    move |memory: &Memory, arguments: &[u64]| {
                        let_others_run();
                        assert_eq!(memory.read(arguments[0] + 24), 103);
                    },
                ),
                1 => shared.data(Kind::Update, timing, &whole(Flags::FROM)),
                _ => {
                    shared.data(Kind::EnterData, timing, &whole(Flags::TO));
                    shared.data(Kind::ExitData, timing, &whole(Flags::DELETE | Flags::FROM));
                }
            }
        },
        |shared| assert_eq!(shared.words[3].load(Ordering::Relaxed), 103),
    );
}

/// Word 7 is outside the mapping. Thread 0's kernel runs until thread 2 has used its data.
#[test]
fn a_running_region_shares_its_new_mappings() {
    race(
        |shared, index, timing| {
            let (items, phase) = ([item(shared.at(0), 16, IN | Flags::FROM)], &shared.words[7]);
            let await_phase = move |wanted| {
                while phase.load(Ordering::Relaxed) < wanted {
                    yield_to_others();
                }
            };
            if index == 0 {
                shared.region(timing, &items, move |memory: &Memory, arguments: &[u64]| {
                    increment(memory, arguments);
                    phase.store(200, Ordering::Relaxed);
                    await_phase(201);
                });
                // Thread 2 still has a reference, so nothing has come back.
                assert_eq!(shared.words[0].load(Ordering::Relaxed), 100);
                phase.store(202, Ordering::Relaxed);
            } else if index == 2 {
                await_phase(200);
                shared.data(Kind::EnterData, timing, &items);
                shared.region(timing, &items, increment);
                phase.store(201, Ordering::Relaxed);
                await_phase(202);
                shared.data(Kind::ExitData, timing, &items);
            }
        },
        |shared| assert_eq!(shared.words[0].load(Ordering::Relaxed), 102),
    );
}

/// Word 7 is outside the mapping, and says whose turn it is. Each thread's region returns before the
/// next one's begins, so their kernels have to run in that order.
#[test]
fn regions_of_several_threads_keep_the_programs_order() {
    race(
        |shared, index, timing| {
            let (whole, turn) = (|flags| [item(shared.at(0), 8, flags)], &shared.words[7]);
            shared.data(Kind::EnterData, timing, &whole(Flags::TO));
            for round in 0..2 {
                while turn.load(Ordering::Relaxed) != 107 + 3 * round + index as u64 {
                    yield_to_others();
                }
                let append_digit = move |memory: &Memory, arguments: &[u64]| {
                    let before = memory.read(arguments[0]);
                    let_others_run();
                    memory.write(arguments[0], 10 * before + index as u64);
                };
                shared.region(timing, &whole(IN), append_digit);
                turn.fetch_add(1, Ordering::Relaxed);
            }
            shared.data(Kind::ExitData, timing, &whole(Flags::FROM));
        },
        |shared| assert_eq!(shared.words[0].load(Ordering::Relaxed), 100_012_012),
    );
}

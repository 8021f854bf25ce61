//! Checks the planner and the executor against the mapping rules, written as plainly as possible.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use proptest::prelude::*;

use super::fake::{self, Memory};
use crate::internal::{ConstructKind as Kind, MapFlags as Flags, Timing, catch_up};

const WORDS: usize = 96;

#[derive(Clone, Debug)]
struct Item {
    words: Range<usize>,
    flags: Flags,
}

#[derive(Clone, Debug)]
struct Step {
    kind: Kind,
    is_deferrable: bool,
    items: Vec<Item>,
    /// For `enter data`, by the word that is a pointer: the word that it points at, and `always`.
    attachments: BTreeMap<usize, (usize, bool)>,
    /// The host changes this word first.
    written: usize,
}

#[derive(Clone, Debug, PartialEq)]
struct Mapping {
    words: Range<usize>,
    /// The dynamic count and the hold count.
    counts: [u32; 2],
}

/// `None` is a word whose value is undefined.
struct Model {
    host: [Option<u64>; WORDS],
    device: [Option<u64>; WORDS],
    attached: BTreeSet<usize>,
    mappings: Vec<Mapping>,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Model {
    fn holder(&self, words: &Range<usize>) -> Option<usize> {
        let needed = words.start..words.end.max(words.start + 1);
        self.mappings
            .iter()
            .position(|m| m.words.start <= needed.start && needed.end <= m.words.end)
    }

    fn is_refused(&self, step: &Step) -> bool {
        step.items
            .iter()
            .filter(|item| self.holder(&item.words).is_none())
            .any(|item| {
                let extends = !item.words.is_empty()
                    && self.mappings.iter().any(|m| overlap(&m.words, &item.words));
                item.flags.contains(Flags::PRESENT)
                    || extends && matches!(step.kind, Kind::EnterData | Kind::Target)
            })
    }

    /// Each count that the items concern, once.
    fn counts(&self, items: &[Item], wanted: Flags) -> BTreeSet<(usize, usize)> {
        let items = items.iter().filter(|item| item.flags.contains(wanted));
        items
            .filter_map(|item| {
                Some((
                    self.holder(&item.words)?,
                    item.flags.contains(Flags::HOLD).into(),
                ))
            })
            .collect()
    }

    fn copy(&mut self, items: &[Item], direction: Flags, is_due: impl Fn(&Mapping, usize) -> bool) {
        for item in items.iter().filter(|item| item.flags.contains(direction)) {
            let holder = self.holder(&item.words);
            if holder
                .is_some_and(|m| item.flags.contains(Flags::ALWAYS) || is_due(&self.mappings[m], m))
            {
                for word in item
                    .words
                    .clone()
                    .filter(|word| !self.attached.contains(word))
                {
                    match direction {
                        Flags::TO => self.device[word] = self.host[word],
                        _ => self.host[word] = self.device[word],
                    }
                }
            }
        }
    }

    /// Returns the number of mappings that were there before.
    fn enter(&mut self, items: &[Item]) -> usize {
        let old = self.mappings.len();
        let mut absent: Vec<_> = items
            .iter()
            .map(|item| item.words.clone())
            .filter(|w| !w.is_empty() && self.holder(w).is_none())
            .collect();
        absent.sort_by_key(|words| words.start);
        for words in absent {
            self.device[words.clone()].fill(None);
            match self.mappings[old..].last_mut() {
                Some(last) if overlap(&last.words, &words) => {
                    last.words.end = last.words.end.max(words.end)
                }
                _ => self.mappings.push(Mapping {
                    words,
                    counts: [0, 0],
                }),
            }
        }
        for (mapping, count) in self.counts(items, Flags::empty()) {
            self.mappings[mapping].counts[count] += 1;
        }
        self.copy(items, Flags::TO, |_, place| place >= old);
        old
    }

    fn exit(&mut self, items: &[Item]) {
        for (mapping, count) in self.counts(items, Flags::empty()) {
            let count = &mut self.mappings[mapping].counts[count];
            *count = count.saturating_sub(1);
        }
        for (mapping, count) in self.counts(items, Flags::DELETE) {
            self.mappings[mapping].counts[count] = 0;
        }
        self.copy(items, Flags::FROM, |mapping, _| mapping.counts == [0, 0]);
        for gone in self
            .mappings
            .extract_if(.., |mapping| mapping.counts == [0, 0])
        {
            self.attached.retain(|word| !gone.words.contains(word));
        }
    }

    /// `address_of(word)` is where the real device has it.
    fn apply(
        &mut self,
        step: &Step,
        address_of: impl Fn(usize) -> u64,
        host_address_of: impl Fn(usize) -> u64,
    ) {
        match step.kind {
            Kind::EnterData => {
                let old = self.enter(&step.items);
                for (&pointer, &(pointee, always)) in &step.attachments {
                    match (
                        self.holder(&(pointer..pointer)),
                        self.holder(&(pointee..pointee)),
                    ) {
                        (Some(holder), Some(target)) if always || holder.max(target) >= old => {
                            self.attached.insert(pointer);
                            self.device[pointer] = Some(address_of(pointee));
                        }
                        (Some(holder), None) if holder >= old => {
                            self.device[pointer] = Some(host_address_of(pointee))
                        }
                        _ => {}
                    }
                }
            }
            Kind::ExitData => self.exit(&step.items),
            Kind::Update => [Flags::TO, Flags::FROM]
                .into_iter()
                .for_each(|way| self.copy(&step.items, way, |_, _| true)),
            Kind::Target => {
                self.enter(&step.items);
                for word in step
                    .items
                    .iter()
                    .flat_map(|item| item.words.clone())
                    .filter(|w| !self.attached.contains(w))
                {
                    self.device[word] = self.device[word].map(|value| value.wrapping_mul(3));
                }
                self.exit(&step.items);
            }
        }
    }
}

/// A wide step has a hundred items or more, which are single rows so that it is accepted.
fn step(is_wide: bool) -> impl Strategy<Value = Step> {
    let sometimes = |flag, chance| {
        prop::bool::weighted(chance).prop_map(move |on| if on { flag } else { Flags::empty() })
    };
    let flags = [
        sometimes(Flags::TO, 0.6),
        sometimes(Flags::FROM, 0.6),
        sometimes(Flags::ALWAYS, 0.15),
        sometimes(Flags::DELETE, 0.15),
        sometimes(Flags::HOLD, 0.1),
        sometimes(Flags::PRESENT, if is_wide { 0.0 } else { 0.02 }),
    ];
    // Mostly whole rows of eight, so that most constructs are accepted.
    let rows = (0..12usize, prop::sample::select(vec![1, 1, 1, 1, 2, 5]))
        .prop_map(|(row, rows)| 8 * row..(8 * (row + rows)).min(WORDS));
    let part = (0..WORDS, 0..4usize).prop_map(|(start, length)| start..(start + length).min(WORDS));
    let single_row = (0..12usize).prop_map(|row| 8 * row..8 * row + 8);
    let (words, items, attachments) = match is_wide {
        true => (single_row.boxed(), 100..130, 0..60),
        false => (prop_oneof![2 => rows, 1 => part].boxed(), 1..6, 0..4),
    };
    let item = (words, flags).prop_map(|(words, flags)| Item {
        words,
        flags: flags.into_iter().collect(),
    });
    let kind = prop::sample::select(vec![
        Kind::EnterData,
        Kind::ExitData,
        Kind::ExitData,
        Kind::Update,
        Kind::Target,
    ]);
    let attachments = prop::collection::btree_map(0..WORDS, (0..WORDS, any::<bool>()), attachments);
    (
        kind,
        any::<bool>(),
        prop::collection::vec(item, items),
        attachments,
        0..WORDS,
    )
        .prop_map(
            |(kind, is_deferrable, mut items, mut attachments, written)| {
                for item in items.iter_mut().filter(|_| kind != Kind::ExitData) {
                    item.flags.remove(Flags::DELETE);
                    if kind == Kind::Update && !item.flags.contains(Flags::FROM) {
                        item.flags |= Flags::TO;
                    }
                }
                attachments.retain(|_, _| kind == Kind::EnterData);
                Step {
                    kind,
                    is_deferrable,
                    items,
                    attachments,
                    written,
                }
            },
        )
}

fn check(kind: fake::Kind, steps: &[Step]) {
    let device = fake::device(kind);
    let mut memory = vec![0u64; WORDS];
    let first = memory.as_mut_ptr() as usize;
    let at = |word: usize| first + 8 * word;
    let on_device = |word| {
        // Asking as a program does would keep constructs from running ahead.
        let mut mappings = device.mappings().into_iter();
        let holder = mappings.find(|m| (m.host..m.host + m.bytes).contains(&at(word)))?;
        Some(holder.device.0 + at(word) - holder.host)
    };
    // SAFETY: both the words and the fake device's memory are the host's.
    let read = |address: usize| unsafe { (address as *const u64).read() };
    let mut model = Model {
        host: [Some(0); WORDS],
        device: [None; WORDS],
        attached: BTreeSet::new(),
        mappings: Vec::new(),
    };

    for (number, step) in steps.iter().enumerate() {
        model.host[step.written] = Some(number as u64 + 1);
        // SAFETY: it is one of the words.
        unsafe { (at(step.written) as *mut u64).write(number as u64 + 1) };
        let mut items: Vec<_> = (step.items.iter())
            .map(|item| {
                fake::item(
                    at(item.words.start),
                    8 * item.words.len(),
                    item.flags | Flags::ARGUMENT,
                )
            })
            .collect();
        items.extend(
            step.attachments
                .iter()
                .map(|(&pointer, &(pointee, always))| {
                    let mut item = fake::attachment(at(pointer), at(pointee));
                    item.flags.set(Flags::ALWAYS, always);
                    item
                }),
        );
        let (listed, attached) = (step.items.clone(), model.attached.clone());
        let triple = move |memory: &Memory, arguments: &[u64]| {
            for (item, base) in listed.iter().zip(arguments) {
                for word in item.words.clone().filter(|word| !attached.contains(word)) {
                    let address = base + 8 * (word - item.words.start) as u64;
                    memory.write(address, memory.read(address).wrapping_mul(3));
                }
            }
        };
        let timing = if step.is_deferrable {
            Timing::Deferrable
        } else {
            Timing::Blocking
        };
        let result = fake::run(device, step.kind, timing, &items, triple);
        assert_eq!(result.is_err(), model.is_refused(step), "{result:?}");
        if result.is_ok() {
            model.apply(
                step,
                |word| on_device(word).unwrap() as u64,
                |word| at(word) as u64,
            );
        }

        model.mappings.sort_by_key(|mapping| mapping.words.start);
        let real = device.mappings().into_iter().map(|m| Mapping {
            words: (m.host - first) / 8..(m.host + m.bytes - first) / 8,
            counts: [m.dynamic_count.unwrap(), m.hold_count],
        });
        assert_eq!(real.collect::<Vec<_>>(), model.mappings);
        let looks_at_device = !matches!(kind, fake::Kind::Behind) || number % 8 == 7;
        if looks_at_device {
            catch_up(device).unwrap();
        }
        for word in 0..WORDS {
            assert!(
                model.host[word].is_none_or(|value| value == read(at(word))),
                "host word {word}"
            );
            let on_both = (model.device[word].filter(|_| looks_at_device))
                .and_then(|value| Some((on_device(word)?, value)));
            assert!(
                on_both.is_none_or(|(address, value)| value == read(address)),
                "device word {word}"
            );
        }
    }
}

proptest! {
    #![proptest_config(super::seeded(400))]

    #[test]
    fn random_constructs_follow_the_rules(kind in 0..fake::KINDS.len(), steps in prop::collection::vec(step(false), 1..60)) {
        check(fake::KINDS[kind], &steps);
    }
}

proptest! {
    #![proptest_config(super::seeded(60))]

    #[test]
    fn so_do_wide_ones(kind in 0..fake::KINDS.len(), steps in prop::collection::vec(step(true), 12)) {
        check(fake::KINDS[kind], &steps);
    }
}

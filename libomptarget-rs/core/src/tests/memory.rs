//! Checks what the device holds against what is mapped. Nothing is copied, so the host addresses
//! need no memory behind them.

use std::collections::VecDeque;

use proptest::prelude::*;

use super::fake::{self, Kind, held_bytes};
use crate::internal::{ConstructKind, Device, MapFlags, MapItem, Timing};

const MIB: usize = 1 << 20;
const FIRST: usize = 1 << 40;

fn run(device: &'static Device, kind: ConstructKind, ranges: &[(usize, usize)]) {
    let item = |&(begin, bytes): &(usize, usize)| fake::item(begin, bytes, MapFlags::empty());
    let items: Vec<MapItem> = ranges.iter().map(item).collect();
    fake::run(
        device,
        kind,
        Timing::Blocking,
        &items,
        |_: &fake::Memory, _: &[u64]| (),
    )
    .unwrap();
}

#[test]
fn aligned_rows_take_little_more_than_their_size() {
    for bytes in (8..=22).map(|bits| 1 << bits) {
        let (device, rows) = (
            fake::device(Kind::Unchecked),
            (96 * MIB / bytes).min(20_000),
        );
        for row in (0..rows).map(|row| FIRST + row * bytes) {
            run(device, ConstructKind::EnterData, &[(row, bytes)]);
            assert_eq!(
                device.mapped_address(row).unwrap().unwrap().0 % bytes.min(2 * MIB),
                0
            );
        }
        assert!(
            held_bytes() <= rows * bytes * 5 / 4 + 16 * MIB,
            "rows of {bytes}"
        );
    }
}

#[test]
fn a_growing_array_seldom_calls_the_driver() {
    for (first, step) in [(1000, 64), (MIB, 64), (MIB, 16 << 10), (40 * MIB, 4096)] {
        let device = fake::device(Kind::Unchecked);
        for bytes in (0..1000).map(|index| first + step * index) {
            run(device, ConstructKind::Target, &[(FIRST + 16, bytes)]);
            assert!(held_bytes() <= bytes * 5 / 4 + 2 * MIB, "at {bytes}");
        }
        assert!(fake::allocations() < 30, "from {first}");
    }
}

#[test]
fn survivors_hold_only_their_own_bytes() {
    // Before and after what goes, which is aligned in several ways.
    for passing in [FIRST / 2, FIRST / 2 + 4096, 2 * FIRST, 2 * FIRST + 16] {
        let device = fake::device(Kind::Unchecked);
        for survivor in (0..5000).map(|step| FIRST + 8 * step) {
            run(
                device,
                ConstructKind::EnterData,
                &[(passing, 16 << 10), (survivor, 8)],
            );
            run(device, ConstructKind::ExitData, &[(passing, 16 << 10)]);
        }
        assert_eq!(held_bytes(), 2 * MIB);
    }
}

#[test]
fn a_pack_leaves_room_for_the_item_that_the_slab_is_for() {
    let device = fake::device(Kind::Unchecked);
    let small = (1..=125).map(|index| (FIRST + index * MIB + 16, 16 << 10));
    let ranges: Vec<_> = [(FIRST, 200 << 10)].into_iter().chain(small).collect();
    run(device, ConstructKind::EnterData, &ranges);
    assert_disjoint(device);
}

fn assert_disjoint(device: &Device) {
    let mut mappings = device.mappings();
    mappings.sort_by_key(|mapping| mapping.device);
    assert!(mappings.is_sorted_by(|one, next| one.device + one.bytes <= next.device));
}

/// A range's size, and its offset from an address that is aligned in every way.
fn range() -> impl Strategy<Value = (usize, usize)> {
    let size = (3..22u32, 0..8usize).prop_map(|(bits, eighths)| (8 + eighths) << bits >> 3);
    (size, 0..23u32).prop_map(|(bytes, bits)| (bytes, 1 << bits))
}

proptest! {
    #![proptest_config(super::seeded(12))]

    #[test]
    fn wide_constructs_get_disjoint_storage(steps in prop::collection::vec(prop::collection::vec(range(), 100..400), 6)) {
        let (device, mut places) = (fake::device(Kind::Unchecked), (FIRST..).step_by(16 * MIB));
        for new in steps {
            let new: Vec<_> = (new.iter().zip(&mut places)).map(|(&(bytes, offset), place)| (place + offset, bytes % 300_000 + 1)).collect();
            run(device, ConstructKind::EnterData, &new);
            assert_disjoint(device);
            run(device, ConstructKind::ExitData, &new.into_iter().step_by(2).collect::<Vec<_>>());
        }
    }

    #[test]
    fn any_pattern_stays_close_to_the_live_size(
        steps in prop::collection::vec((prop::collection::vec(range(), 1..8), 0..8usize, any::<usize>()), 600),
    ) {
        let device = fake::device(Kind::Unchecked);
        let (mut live, mut places, mut peak) = (VecDeque::new(), (FIRST..).step_by(16 * MIB), 0);
        for (new, leaving, choice) in steps {
            let new: Vec<_> = (new.iter().zip(&mut places)).map(|(&(bytes, offset), place)| (place + offset, bytes)).collect();
            run(device, ConstructKind::EnterData, &new);
            live.extend(new);
            peak = live.iter().map(|&(_, bytes)| bytes).sum::<usize>().max(peak);
            prop_assert!(held_bytes() <= peak * 3 / 2 + 24 * MIB, "{} for {}", held_bytes(), peak);
            let old: Vec<_> = (1..=leaving).filter_map(|n| live.remove(choice / n % live.len().max(1))).collect();
            run(device, ConstructKind::ExitData, &old);
        }
        assert_disjoint(device);

        // Only a heap that joins all its pieces again can give every slab back.
        run(device, ConstructKind::ExitData, live.make_contiguous());
        device.open().unwrap().pool.trim().unwrap();
        prop_assert_eq!(held_bytes(), 0);
    }
}

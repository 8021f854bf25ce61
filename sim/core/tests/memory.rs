//! What kernels and copies may touch.

use omptarget_sim_core::Rng;
use omptarget_sim_core::memory::{Access, CUDA_ADDRESSES, Kind, Memory, View, Watch};

fn check(view: &mut View, memory: &Memory, address: u64, size: u64) -> Result<(), String> {
    let window = view.window(
        memory,
        0,
        Access {
            address,
            size,
            write: false,
        },
    );
    window.map(drop).map_err(|cause| cause.notes.join("\n"))
}

#[test]
fn kernels_reach_exactly_the_live_parts_of_a_pool() {
    const SLOT: u64 = 64;
    let mut memory = Memory::new(CUDA_ADDRESSES, 1 << 20);
    let pool = memory.allocate(0, Kind::Device, 8 * SLOT).unwrap().base();
    memory.label(0, pool, 8 * SLOT, "").unwrap();
    let (mut view, mut rng, mut sizes) = (View::new(0, 0, false), Rng::new(1), [0; 8]);
    for _ in 0..2000 {
        let slot = rng.below(8);
        sizes[slot] = if sizes[slot] == 0 {
            1 + rng.below(48) as u64
        } else {
            0
        };
        memory
            .label(
                if sizes[slot] == 0 { 2 } else { 1 },
                pool + slot as u64 * SLOT,
                sizes[slot],
                "x",
            )
            .unwrap();
        for _ in 0..20 {
            let (offset, size) = (rng.below(8 * SLOT as usize) as u64, 1 << rng.below(4));
            let allowed = offset % SLOT + size <= sizes[(offset / SLOT) as usize];
            assert_eq!(
                check(&mut view, &memory, pool + offset, size).is_ok(),
                allowed
            );
        }
        assert!(
            memory.locate(pool, 8 * SLOT).is_ok(),
            "copies may cross parts"
        );
    }
}

#[test]
fn freed_memory_returns_its_room_but_not_its_address() {
    let (mut memory, mut view) = (Memory::new(CUDA_ADDRESSES, 1000), View::new(0, 0, false));
    let first = memory.allocate(0, Kind::Device, 800).unwrap().base();
    assert!(memory.allocate(0, Kind::Device, 800).is_none());
    assert!(memory.allocate(1, Kind::Device, 800).is_some());
    assert_eq!(check(&mut view, &memory, first, 8), Ok(()));
    memory.free(first);
    assert_ne!(memory.allocate(0, Kind::Device, 800).unwrap().base(), first);
    assert!(
        check(&mut view, &memory, first, 8)
            .unwrap_err()
            .contains("unmapped or freed")
    );
}

#[test]
fn other_devices_and_the_host_are_out_of_reach_unless_allowed() {
    let mut memory = Memory::new(CUDA_ADDRESSES, 1000);
    let (remote, host) = (
        memory.allocate(1, Kind::Device, 8).unwrap().base(),
        &raw const memory as u64,
    );
    let check =
        |peers, unified, address| check(&mut View::new(0, peers, unified), &memory, address, 8);
    assert!(
        check(0, true, remote)
            .unwrap_err()
            .contains("belongs to device 1")
    );
    assert!(
        check(2, false, host)
            .unwrap_err()
            .contains("host memory that is not mapped")
    );
    assert_eq!(
        (check(2, false, remote), check(0, true, host)),
        (Ok(()), Ok(()))
    );
    assert!(check(0, true, 0).is_err() && check(0, true, u64::MAX).is_err());
}

#[test]
fn only_an_access_inside_a_watched_range_conflicts() {
    let (mut memory, mut view) = (Memory::new(CUDA_ADDRESSES, 1000), View::new(0, 0, false));
    let base = memory.allocate(0, Kind::Device, 24).unwrap().base();
    view.watch(vec![Watch {
        range: base + 8..base + 16,
        written: true,
    }]);
    for (offset, conflicts) in [(0, false), (16, false), (8, true)] {
        check(&mut view, &memory, base + offset, 8).unwrap();
        assert_eq!(view.take_conflict().is_some(), conflicts);
    }
}

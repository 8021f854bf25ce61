//! Describing devices, allocating and pinning.

use std::collections::HashSet;
use std::slice;

use omptarget_image::Image;
use omptarget_plugin_api::{ErrorKind, Features, MemoryKind};

use crate::bench::{Bench, from_device, to_device};

crate::checks![
    devices_describe_themselves,
    allocations_are_aligned_and_distinct,
    absurd_sizes_are_out_of_memory,
    host_and_kernels_share_pinned_and_managed_memory,
    pinned_ranges_serve_kernels_and_copies,
    two_devices_can_pin_one_range,
    a_gpus_driver_knows_what_it_has_allocated_or_pinned,
];

const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];

fn devices_describe_themselves(bench: &Bench) {
    let devices = bench.plugin.devices();
    let uids: HashSet<_> = devices.iter().map(|info| info.uid.as_str()).collect();
    assert_eq!(uids.len(), devices.len(), "{devices:?}");

    let info = bench.device.info();
    let image = Image::parse(&bench.image).unwrap();
    assert!(
        image.target().fit(info.architecture.as_str()).is_some(),
        "{info:?}"
    );
    assert!(
        !info.name.as_str().is_empty() && info.memory_bytes > 0 && info.clock_hz > 0,
        "{info:?}"
    );
    assert!(info.compute_units > 0 && info.max_blocks > 0, "{info:?}");
    assert!(
        info.warp_size.is_power_of_two() && info.allocation_alignment.is_power_of_two(),
        "{info:?}"
    );
    let threads = [
        info.warp_size,
        info.default_threads_per_block,
        info.max_threads_per_block,
        info.threads_per_compute_unit,
    ];
    assert!(threads.is_sorted(), "{info:?}");
}

fn allocations_are_aligned_and_distinct(bench: &Bench) {
    let alignment = bench.device.info().allocation_alignment as usize;
    for kind in KINDS {
        let mut blocks = [1, 7, 4096, 100_001, 3 << 20]
            .map(|bytes| (bench.device.allocate(kind, bytes).unwrap(), bytes));
        blocks.sort();
        assert!(
            blocks.is_sorted_by(|&(first, bytes), &(second, _)| first + bytes <= second),
            "{blocks:?}"
        );
        for (address, bytes) in blocks {
            assert_eq!(address.0 % alignment, 0, "{kind:?}");
            unsafe { bench.device.free(kind, address, bytes) }.unwrap();
        }
    }
}

fn absurd_sizes_are_out_of_memory(bench: &Bench) {
    for kind in KINDS {
        for bytes in [1 << 60, usize::MAX - 100, usize::MAX] {
            let error = bench.device.allocate(kind, bytes).unwrap_err();
            assert_eq!(
                error.kind(),
                ErrorKind::OutOfMemory,
                "{kind:?}, {bytes}: {error}"
            );
        }
    }
    assert_eq!(bench.read::<u8>(bench.holding(&[5u8]), 1), [5]);
}

fn host_and_kernels_share_pinned_and_managed_memory(bench: &Bench) {
    let module = bench.load();
    let kernel = module.kernel("scale_and_add").unwrap();
    for kind in [MemoryKind::Pinned, MemoryKind::Managed] {
        let address = bench.device.allocate(kind, 800).unwrap();
        let values = || unsafe { slice::from_raw_parts_mut(address.0 as *mut u64, 100) };
        values().fill(4);
        bench.scale_and_add(&bench.stream, &kernel, address, [100, 10, 2]);
        bench.stream.wait().unwrap();
        assert_eq!(values(), [42; 100], "{kind:?}");
        unsafe { bench.device.free(kind, address, 800) }.unwrap();
    }
}

fn pinned_ranges_serve_kernels_and_copies(bench: &Bench) {
    let module = bench.load();
    let kernel = module.kernel("scale_and_add").unwrap();
    let mut values = vec![4u64; 1000];
    let host = values.as_mut_ptr() as usize;
    let seen_at = unsafe { bench.device.pin(host, 8000) }.unwrap();
    let scratch = bench.allocate(80);

    bench.scale_and_add(&bench.stream, &kernel, seen_at, [500, 10, 2]);
    unsafe { bench.stream.copy(&to_device(scratch, &values[495..505])) }.unwrap();
    unsafe { bench.stream.copy(&from_device(&mut values[990..], scratch)) }.unwrap();
    bench.stream.wait().unwrap();
    unsafe { bench.device.unpin(host) }.unwrap();
    assert_eq!(values[..500], [42; 500]);
    assert_eq!(values[989..], [4, 42, 42, 42, 42, 42, 4, 4, 4, 4, 4]);
}

fn two_devices_can_pin_one_range(bench: &Bench) {
    let peer = bench.peer();
    let module = peer.load();
    let kernel = module.kernel("scale_and_add").unwrap();
    let mut values = vec![4u64; 100];
    let host = values.as_mut_ptr() as usize;
    unsafe { bench.device.pin(host, 800) }.unwrap();
    let seen_at = unsafe { peer.device.pin(host, 800) }.unwrap();
    unsafe { bench.device.unpin(host) }.unwrap();

    peer.scale_and_add(&peer.stream, &kernel, seen_at, [100, 10, 2]);
    peer.stream.wait().unwrap();
    unsafe { peer.device.unpin(host) }.unwrap();
    assert_eq!(values, [42; 100]);
}

fn a_gpus_driver_knows_what_it_has_allocated_or_pinned(bench: &Bench) {
    let (device, mut values) = (bench.device, vec![0u8; 800]);
    let is_gpu = !device.info().features.contains(Features::SYNCHRONOUS);
    for kind in KINDS {
        let address = device.allocate(kind, 800).unwrap();
        assert_eq!(device.knows_address(address.0 + 799), is_gpu, "{kind:?}");
        unsafe { device.free(kind, address, 800) }.unwrap();
    }
    let host = values.as_mut_ptr() as usize;
    unsafe { device.pin(host, 800) }.unwrap();
    assert_eq!(device.knows_address(host + 8), is_gpu);
    unsafe { device.unpin(host) }.unwrap();
    assert!(!device.knows_address(host + 8) && !device.knows_address(1 << 40));
}

//! Streams run in order, and events order one against another.

use std::thread;

use crate::bench::{Bench, from_device, pattern, to_device};

crate::checks![
    a_stream_runs_mixed_work_in_order,
    a_copy_sees_the_host_memory_that_an_earlier_one_wrote,
    a_long_chain_needs_no_wait,
    polling_finishes_the_work,
    events_order_two_streams,
    an_event_covers_copies_to_the_host,
    an_event_of_an_idle_stream_holds_nothing_back,
    timed_events_measure_forwards,
    threads_share_a_device,
];

fn a_stream_runs_mixed_work_in_order(bench: &Bench) {
    let module = bench.load();
    let kernel = module.kernel("scale_and_add").unwrap();
    let (data, stream) = (bench.allocate(24), &bench.stream);
    let mut early = [0u64; 3];
    unsafe {
        stream.copy(&to_device(data, &[1u64, 2, 3])).unwrap();
        bench.scale_and_add(stream, &kernel, data, [3, 10, 4]);
        stream.copy(&from_device(&mut early, data)).unwrap();
        stream.fill(data + 8, 0, 8).unwrap();
        bench.scale_and_add(stream, &kernel, data, [3, 10, 5]);
        bench.scale_and_add(stream, &kernel, data, [3, 10, 6]);
    }
    assert_eq!(bench.read::<u64>(data, 3), [1456, 56, 3456]);
    assert_eq!(early, [14, 24, 34]);
}

fn a_copy_sees_the_host_memory_that_an_earlier_one_wrote(bench: &Bench) {
    for bytes in [100, 2 << 20] {
        let sent = pattern(bytes);
        let (first, second) = (bench.holding(&sent), bench.allocate(bytes));
        let mut between = vec![0u8; bytes];
        unsafe { bench.stream.copy(&from_device(&mut between, first)) }.unwrap();
        unsafe { bench.stream.copy(&to_device(second, &between)) }.unwrap();
        assert!(bench.read::<u8>(second, bytes) == sent, "{bytes} bytes");
    }
}

/// Longer than any queue or ring inside a plugin.
fn a_long_chain_needs_no_wait(bench: &Bench) {
    let module = bench.load();
    let kernel = module.kernel("scale_and_add").unwrap();
    let data = bench.holding(&[0u64]);
    (0..1200).for_each(|step| bench.scale_and_add(&bench.stream, &kernel, data, [1, 3, step]));
    let expected = (0..1200).fold(0u64, |value, step| value.wrapping_mul(3).wrapping_add(step));
    assert_eq!(bench.read::<u64>(data, 1), [expected]);
}

fn polling_finishes_the_work(bench: &Bench) {
    assert!(bench.stream.is_idle().unwrap());
    let module = bench.load();
    let kernel = module.kernel("scale_and_add").unwrap();
    let (data, mut result) = (bench.holding(&[4u64]), [0u64]);
    bench.scale_and_add(&bench.stream, &kernel, data, [1, 10, 2]);
    unsafe { bench.stream.copy(&from_device(&mut result, data)) }.unwrap();
    while !bench.stream.is_idle().unwrap() {
        thread::yield_now();
    }
    assert_eq!(result, [42]);
}

fn events_order_two_streams(bench: &Bench) {
    let module = bench.load();
    let kernel = module.kernel("scale_and_add").unwrap();
    let other = bench.device.create_stream().unwrap();
    let event = bench.device.create_event(false).unwrap();
    let data = bench.holding(&[0u64]);
    // One event serves every step, since a wait keeps the meaning that it had at the time.
    for digit in 1..=6 {
        let (first, next) = if digit % 2 == 1 {
            (&bench.stream, &other)
        } else {
            (&other, &bench.stream)
        };
        bench.scale_and_add(first, &kernel, data, [1, 10, digit]);
        first.record(&event).unwrap();
        next.wait_in_stream(&event).unwrap();
    }
    drop(event);
    assert_eq!(bench.read::<u64>(data, 1), [123456]);
    other.wait().unwrap();
}

fn an_event_covers_copies_to_the_host(bench: &Bench) {
    let event = bench.device.create_event(false).unwrap();
    let (data, mut result) = (bench.holding(&[42u64]), [0u64]);
    unsafe { bench.stream.copy(&from_device(&mut result, data)) }.unwrap();
    bench.stream.record(&event).unwrap();
    event.wait().unwrap();
    assert_eq!(result, [42]);
    bench.stream.wait().unwrap();
}

fn an_event_of_an_idle_stream_holds_nothing_back(bench: &Bench) {
    let event = bench.device.create_event(false).unwrap();
    bench.stream.record(&event).unwrap();
    event.wait().unwrap();
    bench.stream.wait_in_stream(&event).unwrap();
    assert_eq!(bench.read::<u8>(bench.holding(&[5u8]), 1), [5]);
}

fn timed_events_measure_forwards(bench: &Bench) {
    let module = bench.load();
    let kernel = module.kernel("scale_and_add").unwrap();
    let data = bench.holding(&[0u64; 5000]);
    let [start, middle, end] = [(); 3].map(|()| bench.device.create_event(true).unwrap());
    // AMD's hardware decides at a queue's first packet whether it keeps times.
    bench.scale_and_add(&bench.stream, &kernel, data, [5000, 1, 1]);
    bench.stream.record(&start).unwrap();
    for event in [&middle, &end] {
        bench.scale_and_add(&bench.stream, &kernel, data, [5000, 1, 1]);
        bench.stream.record(event).unwrap();
    }
    bench.stream.wait().unwrap();
    let [half, whole] = [middle, end].map(|event| event.elapsed_ns_since(&start).unwrap());
    assert!(
        0 < half && half < whole && whole < 180_000_000_000,
        "{half} ns, {whole} ns"
    );
}

fn threads_share_a_device(bench: &Bench) {
    let module = bench.load();
    let kernel = &module.kernel("scale_and_add").unwrap();
    let work = |thread: u64| {
        let (stream, data) = (bench.device.create_stream().unwrap(), bench.allocate(8));
        for round in 0..25 {
            let (sent, mut result) = ([thread], [0u64]);
            unsafe { stream.copy(&to_device(data, &sent)) }.unwrap();
            bench.scale_and_add(&stream, kernel, data, [1, 100, round]);
            unsafe { stream.copy(&from_device(&mut result, data)) }.unwrap();
            stream.wait().unwrap();
            assert_eq!(result, [thread * 100 + round]);
        }
    };
    thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || work(thread));
        }
    });
}

//! The plugin's environment variables. Those that upstream has keep its names and meanings.

use std::time::Duration;

use omptarget_plugin_api::settings::{self, number, size, switch};

pub struct Options {
    pub queues: usize,
    pub queue_packets: u32,
    pub prefer_idle_queues: bool,
    /// Replaces our estimate of a kernel's occupancy.
    pub teams_per_compute_unit: Option<u32>,
    /// Pageable memory is staged up to this size, and locked in place above it.
    pub largest_staged_copy: usize,
    pub initial_signals: usize,
    pub busy_wait: Duration,
    pub alternate_copy_engines: bool,
    /// Whether maps need not copy on a GPU that reaches host memory but is no APU.
    pub zero_copy_anywhere: bool,
    /// Added to the stack of a kernel whose compiler could not bound it.
    pub stack_bytes: u32,
    pub heap_bytes: usize,
    pub output_bytes: usize,
}

impl Options {
    pub fn read() -> Self {
        let count = |name, most, default| number(name, 1..=most).unwrap_or(default);
        let size_up_to = |name, most: usize, default| {
            let expected = format!("a size of at most {most} bytes");
            settings::read(name, &expected, |text| {
                settings::parse_size(text).filter(|&bytes| bytes <= most)
            })
            .unwrap_or(default)
        };
        let busy_wait = number("LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT", 0..=u64::MAX);
        Self {
            queues: count("LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES", 128, 4) as usize,
            queue_packets: count("LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE", 1 << 20, 512) as u32,
            prefer_idle_queues: switch("LIBOMPTARGET_AMDGPU_HSA_QUEUE_BUSY_TRACKING")
                .unwrap_or(true),
            teams_per_compute_unit: number("LIBOMPTARGET_AMDGPU_TEAMS_PER_CU", 1..=1 << 16)
                .map(|teams| teams as u32),
            largest_staged_copy: size("LIBOMPTARGET_AMDGPU_MAX_ASYNC_COPY_BYTES")
                .unwrap_or(1 << 20),
            initial_signals: number("LIBOMPTARGET_AMDGPU_NUM_INITIAL_HSA_SIGNALS", 0..=1 << 16)
                .unwrap_or(0) as usize,
            busy_wait: Duration::from_micros(busy_wait.unwrap_or(2_000_000)),
            alternate_copy_engines: switch("LIBOMPTARGET_AMDGPU_USE_MULTIPLE_SDMA_ENGINES")
                .unwrap_or(false),
            zero_copy_anywhere: switch("OMPX_APU_MAPS").unwrap_or(false),
            // No processor gives a thread more than 2 MiB.
            stack_bytes: size_up_to("LIBOMPTARGET_STACK_SIZE", 2 << 20, 16 << 10) as u32,
            heap_bytes: size_up_to("LIBOMPTARGET_HEAP_SIZE", 1 << 40, 8 << 20)
                .max(64 << 10)
                .next_multiple_of(4096),
            output_bytes: size_up_to("OMPTARGET_AMDGPU_PRINTF_SIZE", 1 << 32, 4 << 20)
                .max(4096)
                .next_power_of_two(),
        }
    }
}

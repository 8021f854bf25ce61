//! Tests of the whole core, on a fake plugin.

mod fake;
mod interleavings;
mod large_copies;
mod memory;
mod model;
pub mod scheduler;
pub mod weak_memory;
mod weak_ordering;

use proptest::test_runner::{Config, RngSeed};

/// Property tests run the same cases every time.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

//! Lets shuttle switch threads wherever the runtime takes a lock, waits or calls the driver.

use std::cell::Cell;

thread_local! {
    /// Shuttle runs all threads of a test on the one that started it.
    static IS_SCHEDULED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `test` under `schedules` seeded interleavings.
pub fn explore(schedules: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 20;
    IS_SCHEDULED.set(true);
    let scheduler = shuttle::scheduler::RandomScheduler::new_from_seed(1, schedules);
    shuttle::Runner::new(scheduler, config).run(test);
    IS_SCHEDULED.set(false);
}

pub fn let_others_run() {
    if IS_SCHEDULED.get() {
        shuttle::thread::sleep(std::time::Duration::ZERO);
    }
}

/// False outside [`explore`], where the caller has to wait in the usual way.
pub fn yield_to_others() -> bool {
    if IS_SCHEDULED.get() {
        shuttle::thread::yield_now();
    }
    IS_SCHEDULED.get() || super::weak_memory::yield_to_others()
}

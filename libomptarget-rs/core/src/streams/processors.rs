//! The processors that the process may use.

use std::{fs, mem};

#[derive(Clone, Copy, PartialEq)]
pub struct Processors([u64; size_of::<libc::cpu_set_t>() / 8]);

impl Processors {
    pub const NONE: Self = Self([0; _]);

    pub fn of_this_thread() -> Self {
        Self::of_thread(0)
    }

    fn of_thread(id: libc::pid_t) -> Self {
        let mut set = Self::NONE;
        // SAFETY: the words are a `cpu_set_t`. A failure leaves it empty.
        unsafe { libc::sched_getaffinity(id, mem::size_of_val(&set), set.0.as_mut_ptr().cast()) };
        set
    }

    /// Those of all its threads together, since `OMP_PROC_BIND` leaves each with one.
    pub fn of_process() -> Self {
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten();
        let ids = threads.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        ids.map(Self::of_thread)
            .fold(Self::of_this_thread(), |all, one| {
                Self(std::array::from_fn(|word| all.0[word] | one.0[word]))
            })
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Lets this thread run on any of them.
    pub fn adopt(&self) {
        // SAFETY: the words are a `cpu_set_t`. After a failure the thread has its creator's.
        unsafe { libc::sched_setaffinity(0, mem::size_of_val(self), self.0.as_ptr().cast()) };
    }
}

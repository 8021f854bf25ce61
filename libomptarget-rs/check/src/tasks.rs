//! Makes `nowait` constructs overlap whatever does not wait for them.
//!
//! Left alone, a short one is often over, or not yet begun, when the next construct runs. So the
//! first few from each place are begun before their creator goes on, and are then kept from ending.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::places::Place;

const TIMES_FOR_EACH_PLACE: u32 = 3;
/// In processor time of the construct's creator, so that a busy machine finds the same.
const HOLD: Duration = Duration::from_millis(20);
/// The creator may sleep, and a kernel may wait for the host.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// One that depends on another cannot begin yet.
const PATIENCE: Duration = Duration::from_millis(15);

static STARTS: AtomicUsize = AtomicUsize::new(0);
/// How many have done all their work but for the end.
static RUNS: AtomicUsize = AtomicUsize::new(0);
static CREATORS_CLOCK: AtomicI32 = AtomicI32::new(libc::CLOCK_MONOTONIC);
static IS_SIMULATED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("OMPTARGET_SIM").is_some());
/// The first takes longer, since libomp starts its helpers for it.
static IS_FIRST: AtomicBool = AtomicBool::new(true);

thread_local! {
    /// The function of the target task that this thread has made and is about to submit.
    static TARGET_TASK: Cell<Option<usize>> = const { Cell::new(None) };
}

type Counts<T> = LazyLock<Mutex<FxHashMap<T, u32>>>;

fn is_among_first<T: Hash + Eq>(counts: &Counts<T>, place: T) -> bool {
    let mut counts = counts.lock().expect("no holder panics");
    let count = counts.entry(place).or_default();
    *count = count.saturating_add(1);
    *count <= TIMES_FOR_EACH_PLACE
}

pub fn note_start() {
    STARTS.fetch_add(1, Ordering::Relaxed);
}

pub fn hold(place: Place) {
    static HELD: Counts<Place> = LazyLock::new(Mutex::default);
    RUNS.fetch_add(1, Ordering::Relaxed);
    let clock = CREATORS_CLOCK.load(Ordering::Relaxed);
    if let Some(start) = time_of(clock).filter(|_| is_among_first(&HELD, place)) {
        wait_until(
            || time_of(clock).is_none_or(|now| now > start + HOLD),
            LONGEST_WAIT,
        );
    }
}

/// `None` once the clock's thread has ended.
fn time_of(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the result has room.
    let is_read = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

fn wait_until(is_done: impl Fn() -> bool, longest: Duration) -> bool {
    let limit = Instant::now() + longest;
    while !is_done() && Instant::now() < limit {
        sleep(PATIENCE / 8);
    }
    is_done()
}

fn submit(submit: impl FnOnce() -> i32) -> i32 {
    static AWAITED: Counts<usize> = LazyLock::new(Mutex::default);
    let is_checked = crate::CHECKER.get().is_some() && *IS_SIMULATED;
    let is_awaited = TARGET_TASK
        .take()
        .is_some_and(|function| is_checked && is_among_first(&AWAITED, function));
    if !is_awaited {
        return submit();
    }
    let mut clock = 0;
    // SAFETY: the thread is this one, and the result has room.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    CREATORS_CLOCK.store(clock, Ordering::Relaxed);
    let [has_started, has_run] = [&STARTS, &RUNS].map(|count| {
        let before = count.load(Ordering::Relaxed);
        move || count.load(Ordering::Relaxed) != before
    });
    let result = submit();
    let is_first = IS_FIRST.swap(false, Ordering::Relaxed);
    if wait_until(has_started, if is_first { LONGEST_WAIT } else { PATIENCE }) {
        wait_until(has_run, LONGEST_WAIT);
    }
    result
}

/// libomp's function of that name, wherever a library has loaded libomp.
fn next(cache: &AtomicUsize, name: &CStr) -> usize {
    if cache.load(Ordering::Relaxed) == 0 {
        // SAFETY: `RTLD_NOLOAD` runs no code.
        let address = unsafe {
            let loaded = [c"libomp.so.5", c"libomp.so"]
                .map(|file| libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD));
            let library = loaded.into_iter().find(|library| !library.is_null());
            libc::dlsym(library.unwrap_or(libc::RTLD_NEXT), name.as_ptr())
        };
        cache.store(address as usize, Ordering::Relaxed);
    }
    cache.load(Ordering::Relaxed)
}

/// Defines a function of libomp's, in whose body `$libomps` calls the real one.
macro_rules! stand_in {
    ($name:ident $symbol:literal ($($argument:ident: $type:ty),*) -> $result:ty, |$libomps:ident| $body:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            // SAFETY: the caller links libomp, whose function has this type and contract.
            let $libomps = || unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(next(&NEXT, $symbol))($($argument),*) };
            $body
        }
    };
}

type Pointer = *mut c_void;

stand_in!(__kmpc_omp_target_task_alloc c"__kmpc_omp_target_task_alloc"
    (place: Pointer, thread: i32, flags: i32, bytes: usize, shared_bytes: usize, function: usize, device: i64) -> Pointer,
    |libomps| {
        TARGET_TASK.set(Some(function));
        libomps()
    }
);
stand_in!(__kmpc_omp_task c"__kmpc_omp_task" (place: Pointer, thread: i32, task: Pointer) -> i32, |libomps| submit(libomps));
stand_in!(__kmpc_omp_task_with_deps c"__kmpc_omp_task_with_deps"
    (place: Pointer, thread: i32, task: Pointer, count: i32, list: Pointer, other_count: i32, other_list: Pointer) -> i32,
    |libomps| submit(libomps)
);

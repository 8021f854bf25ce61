//! Lets loom run the real runtime on a weak memory model, such as Arm's.
//!
//! The runtime makes its atomics in `const` functions and behind `OnceLock`s, and loom's can be made
//! in neither. So a test makes spare ones first, and each address takes one when it is first used.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU64, Ordering};

const SPARES: usize = 48;

/// What loom knows of one word.
#[derive(Default)]
struct Shadow {
    /// The difference from the value that the word had when it was first used.
    atomic: AtomicU64,
    accesses: UnsafeCell<()>,
}

struct Shadows {
    spare: Vec<Rc<Shadow>>,
    /// By address, each with the word's first value.
    taken: HashMap<usize, (Rc<Shadow>, u64)>,
}

thread_local! {
    /// Loom runs all threads of a test on the one that started it.
    static SHADOWS: RefCell<Option<Shadows>> = const { RefCell::new(None) };
}

fn shadow(address: usize, value: u64) -> Option<(Rc<Shadow>, u64)> {
    SHADOWS.with_borrow_mut(|shadows| {
        let Shadows { spare, taken } = shadows.as_mut()?;
        let take = || (spare.pop().expect("SPARES is enough"), value);
        Some(taken.entry(address).or_insert_with(take).clone())
    })
}

/// Runs `thread(&shared, 0)` and `thread(&shared, 1)` in every way that has at most that many
/// preemptions. It fails if two accesses to a word are not ordered, unless both are reads.
pub fn explore<T: Send + Sync + 'static>(
    preemptions: usize,
    set_up: impl Fn() -> T + Send + Sync + 'static,
    thread: fn(&T, usize),
    check: fn(&T),
) {
    fn spawn(work: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
        let roomy = loom::thread::Builder::new().stack_size(1 << 16);
        roomy.spawn(work).unwrap()
    }
    let run = Arc::new(move || {
        let shared = Arc::new(set_up());
        let spare = (0..SPARES).map(|_| Rc::default()).collect();
        let taken = HashMap::new();
        SHADOWS.set(Some(Shadows { spare, taken }));
        let others = shared.clone();
        let other = spawn(move || thread(&others, 1));
        thread(&shared, 0);
        other.join().unwrap();
        SHADOWS.set(None);
        check(&shared);
    });
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(preemptions), 10_000);
    model.check(move || {
        let run = run.clone();
        spawn(move || run()).join().unwrap();
    });
}

/// Until the result is dropped, loom sees nothing. It is for statics, which other tests use too.
pub fn hide() -> impl Sized {
    struct Hidden(Option<Shadows>);
    impl Drop for Hidden {
        fn drop(&mut self) {
            SHADOWS.set(self.0.take());
        }
    }
    Hidden(SHADOWS.take())
}

/// False outside [`explore`].
pub fn yield_to_others() -> bool {
    let is_explored = SHADOWS.with_borrow(Option::is_some);
    if is_explored {
        loom::thread::yield_now();
    }
    is_explored
}

pub fn read(address: usize) {
    if let Some((word, _)) = shadow(address, 0) {
        word.accesses.with(|_| ());
    }
}

pub fn write(address: usize) {
    if let Some((word, _)) = shadow(address, 0) {
        word.accesses.with_mut(|_| ());
    }
}

pub fn copy(from: usize, to: usize, bytes: usize) {
    for offset in (0..bytes).step_by(8) {
        read(from + offset);
        write(to + offset);
    }
}

/// Orders this thread after all that have passed the same small number.
pub fn synchronise_on(number: usize) {
    if let Some((word, _)) = shadow(number, 0) {
        word.atomic.fetch_add(1, Ordering::AcqRel);
    }
}

/// In place of `std`'s. Outside [`explore`] they are ordinary atomics.
pub mod atomic {
    pub use std::sync::atomic::Ordering;
    use std::sync::atomic::{self as real, Ordering::*};

    macro_rules! atomics {
        ($($name:ident: $type:ty = $from_word:expr;)*) => {$(
            #[derive(Default)]
            pub struct $name(real::$name);

            #[allow(dead_code, reason = "no type needs every operation")]
            impl $name {
                pub const fn new(value: $type) -> Self {
                    Self(real::$name::new(value))
                }

                fn shadow(&self) -> Option<(std::rc::Rc<super::Shadow>, u64)> {
                    super::shadow(self.0.as_ptr() as usize, self.0.load(Relaxed) as u64)
                }

                pub fn load(&self, order: Ordering) -> $type {
                    let Some((word, first)) = self.shadow() else {
                        return self.0.load(order);
                    };
                    $from_word(word.atomic.load(order).wrapping_add(first))
                }

                pub fn store(&self, value: $type, order: Ordering) {
                    if let Some((word, first)) = self.shadow() {
                        // Loom lets a plain store and another thread's swap both come last.
                        word.atomic.swap((value as u64).wrapping_sub(first), order);
                    }
                    self.0.store(value, order);
                }

                pub fn swap(&self, value: $type, order: Ordering) -> $type {
                    let Some((word, first)) = self.shadow() else {
                        return self.0.swap(value, order);
                    };
                    let old = word.atomic.swap((value as u64).wrapping_sub(first), order);
                    self.0.store(value, Relaxed);
                    $from_word(old.wrapping_add(first))
                }

                pub fn compare_exchange(
                    &self,
                    old: $type,
                    new: $type,
                    success: Ordering,
                    failure: Ordering,
                ) -> Result<$type, $type> {
                    if let Some((word, first)) = self.shadow() {
                        let [old, new] = [old, new].map(|value| (value as u64).wrapping_sub(first));
                        (word.atomic.compare_exchange(old, new, success, failure))
                            .map_err(|seen| $from_word(seen.wrapping_add(first)))?;
                    }
                    self.0.compare_exchange(old, new, success, failure)
                }
            }
        )*};
    }

    atomics! {
        AtomicBool: bool = |word| word != 0;
        AtomicU64: u64 = |word| word;
        AtomicUsize: usize = |word| word as usize;
    }

    impl AtomicU64 {
        pub fn fetch_add(&self, amount: u64, order: Ordering) -> u64 {
            if let Some((word, _)) = self.shadow() {
                word.atomic.fetch_add(amount, order);
            }
            self.0.fetch_add(amount, order)
        }
    }
}

//! A simulator's side of `omptarget check`: finds races in a kernel, and tells the checker.
//!
//! An interpreter describes each memory instruction as a [`Step`] before it executes it, and says
//! when threads meet. `order` knows which accesses that orders, `shadow` remembers the latest
//! accesses of each byte, `rules` has the rules, and `idle_loads` an exception to them.

mod detector;
mod idle_loads;
mod order;
mod rules;
mod shadow;
mod sites;

pub use detector::Detector;
pub use omptarget_findings::hooks::{Access, ConstructId, Hooks, Operation, Site};
pub use omptarget_findings::{ATOMIC_COLUMN, ATOMICS_ARE_MARKED};
pub use rules::Race;
pub use sites::Sites;

use std::sync::LazyLock;

use omptarget_findings::hooks;

use crate::memory::{Kind, Memory};

/// The checker, if the program runs under it. The first call asks the dynamic loader, so make it
/// before taking a lock.
pub fn hooks() -> Option<&'static Hooks> {
    static HOOKS: LazyLock<Option<&Hooks>> = LazyLock::new(Hooks::find);
    *HOOKS
}

/// What the rules need to know of a kernel and its GPU.
#[derive(Clone, Copy, Default)]
pub struct Kernel {
    pub construct: ConstructId,
    pub team_size: u32,
    /// A power of two.
    pub warp_size: u32,
    /// A warp has one program counter, so each of its instructions follows all the earlier ones.
    pub runs_in_step: bool,
    /// The compiler has left out the barriers, since a team is one such warp.
    pub lacks_barriers: bool,
    /// The device runtime's atomic stores, and loads from shared memory, look like plain ones.
    pub hides_atomic_stores: bool,
    /// So do the program's own.
    pub hides_programs_atomics: bool,
}

impl Kernel {
    /// Tells the checker which races cannot be found in a launch of so many teams.
    pub fn note_limits(&self, hooks: &Hooks, teams: u64) {
        if self.runs_in_step && self.team_size > 1 {
            hooks.note_limit(
                "barriers between the threads of one wavefront, which need --sim sm_90",
            );
        }
        if self.hides_programs_atomics {
            hooks.note_limit(
                "races in LDS and between two stores, which need a build with `omptarget cc`",
            );
        }
        if teams > order::MOST_TEAMS {
            hooks.note_limit("races after the first 4 million teams of a kernel");
        }
    }
}

/// One memory instruction of one warp.
#[derive(Clone, Copy)]
pub struct Step {
    /// Its position in the grid.
    pub team: u64,
    /// A bit for each lane that runs it. Where lanes run in step, it counts for them all.
    pub lanes: u64,
    pub operation: Operation,
    pub site: Site,
    pub bytes: u32,
    pub purpose: Purpose,
    /// The threads learn what memory held, as they do not from an update whose result is unused.
    pub observes: bool,
}

/// What is known of an instruction beyond its operation.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Ordinary,
    /// Its function has no source lines, so it is the device runtime's or the compiler's. Those
    /// order their use of shared memory in ways of their own.
    Internal,
    /// A plain load that starts a loop of compare-and-swap, which mends whatever it read.
    Guess,
    /// A plain load with no source position of its own, or with that of a call. The optimiser may
    /// have moved it ahead of a condition, to where threads run it that have no use for the value.
    Moved,
    /// One such whose value goes straight into a choice, which is what is left of the condition.
    Chosen,
    /// An atomic update by which a compiler may be reaching only a byte or two of the word.
    Masked,
}

/// One thread's part in a [`Step`].
#[derive(Clone, Copy, Default)]
pub struct Lane {
    /// Within its team.
    pub thread: u32,
    pub address: u64,
    pub is_shared: bool,
    /// For a step that writes: the bytes before the step, and what this thread makes of them.
    pub old: u128,
    pub new: u128,
}

/// Splits the lanes where an access does not start at the end of the one before.
pub fn runs(lanes: &mut [Lane], bytes: u32) -> impl Iterator<Item = &mut [Lane]> {
    lanes.chunk_by_mut(move |low, high| low.address.wrapping_add(bytes.into()) == high.address)
}

impl Race {
    /// `name` gives the simulator's own name for the memory at an address, and where that starts.
    pub fn report(
        &self,
        hooks: &Hooks,
        memory: &Memory,
        name: impl FnOnce(u64) -> Option<(String, u64)>,
    ) {
        let address = self.later.address;
        let allocation = memory.find(address);
        // The host takes part in ordering these, as when it empties the ring that `printf` fills.
        if allocation.is_some_and(|allocation| allocation.kind() == Kind::Pinned) {
            return;
        }
        let (name, start) = name(address).unwrap_or((String::new(), address));
        let name = sites::as_written(&name);
        let race = hooks::Race {
            earlier: self.earlier,
            later: self.later,
            parties: self.parties,
            name: name.as_ptr(),
            name_bytes: name.len(),
            offset: address - start,
        };
        // SAFETY: the name outlives the call.
        unsafe { (hooks.race)(&race) };
    }
}

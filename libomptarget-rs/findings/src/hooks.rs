//! What a simulator tells the checker. Any thread may call these, with the simulator's locks held.

/// A line of the program, from [`Hooks::site`]. Zero is unknown.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

/// The construct that a kernel belongs to, from [`Hooks::launching`]. Zero is none.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConstructId(pub u32);

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    /// An atomic operation that both reads and writes.
    AtomicUpdate,
}

/// One thread's use of memory.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// As the kernel has it.
    pub address: u64,
    pub bytes: u32,
    pub operation: Operation,
    /// In the program's own code, if any of that is on the call stack.
    pub site: Site,
    pub construct: ConstructId,
}

/// Who made the two accesses of a race.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parties {
    ThreadsOfOneTeam,
    Teams,
}

/// Two accesses of one kernel that overlap, of which one writes, and that nothing orders.
#[repr(C)]
pub struct Race {
    pub earlier: Access,
    pub later: Access,
    pub parties: Parties,
    /// UTF-8. What the simulator calls the memory, such as a shared variable's name, or nothing.
    /// The checker's own name wins for mapped data.
    pub name: *const u8,
    pub name_bytes: usize,
    /// Of the later access, from the start of what `name` stands for.
    pub offset: u64,
}

#[repr(C)]
pub struct Hooks {
    /// The same for the same file, in UTF-8, and line. It is slow, so remember the answer.
    pub site: unsafe extern "C" fn(file: *const u8, file_bytes: usize, line: u32) -> Site,
    /// Call it inside the driver call that submits a kernel, on that call's thread.
    pub launching: extern "C" fn() -> ConstructId,
    /// Call it before each valid access to global memory takes effect. `storage` is where the
    /// simulator keeps the first byte, and the rest of that allocation lies around it. One call
    /// may stand for several `threads`, each of whose accesses starts where the last one ends.
    pub access: unsafe extern "C" fn(&Access, threads: u32, storage: *const u8),
    /// Call it for an access to global memory whose address is about to end the run.
    pub invalid: extern "C" fn(&Access),
    /// The checker merges repeats, but more slowly than a simulator can leave them out.
    pub race: unsafe extern "C" fn(&Race),
    /// Says, in UTF-8, what was not checked. Repeats are dropped.
    pub limit: unsafe extern "C" fn(text: *const u8, text_bytes: usize),
}

impl Hooks {
    pub fn note_limit(&self, text: &str) {
        // SAFETY: the text outlives the call.
        unsafe { (self.limit)(text.as_ptr(), text.len()) }
    }

    /// `None` unless the program runs under `omptarget check`. It asks the dynamic loader.
    pub fn find() -> Option<&'static Self> {
        // SAFETY: the checker defines it so.
        unsafe { crate::find_table(c"omptarget_internal_simulator_hooks") }
    }
}

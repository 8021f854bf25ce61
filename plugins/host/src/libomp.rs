//! The functions of libomp that we call on behalf of images.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LAZY};

/// The compiler's description of a construct, which only libomp reads.
pub type Location = *const c_void;

type Query = extern "C" fn() -> c_int;
type Setter = extern "C" fn(c_int);

macro_rules! functions {
    ($($(#[$comment:meta])* $field:ident = $symbol:literal: $type:ty,)*) => {
        pub struct Libomp {
            $($(#[$comment])* pub $field: $type,)*
        }

        /// # Safety
        /// The library is libomp, and stays loaded.
        unsafe fn read(library: &Library) -> Option<Libomp> {
            // SAFETY: the types are those of libomp's interface.
            unsafe { Some(Libomp { $($field: *library.get($symbol.to_bytes_with_nul()).ok()?,)* }) }
        }
    };
}

functions! {
    thread_number = c"omp_get_thread_num": Query,
    thread_count = c"omp_get_num_threads": Query,
    thread_limit = c"omp_get_thread_limit": Query,
    team_number = c"omp_get_team_num": Query,
    team_count = c"omp_get_num_teams": Query,
    level = c"omp_get_level": Query,
    in_explicit_task = c"omp_in_explicit_task": Query,
    /// Zero in an initial task.
    parent_task = c"__kmpc_get_parent_taskid": extern "C" fn() -> u64,
    stack_bytes = c"kmp_get_stacksize_s": extern "C" fn() -> usize,
    max_teams = c"omp_get_max_teams": Query,
    teams_thread_limit = c"omp_get_teams_thread_limit": Query,

    max_threads = c"omp_get_max_threads": Query,
    set_threads = c"omp_set_num_threads": Setter,
    dynamic = c"omp_get_dynamic": Query,
    set_dynamic = c"omp_set_dynamic": Setter,
    max_active_levels = c"omp_get_max_active_levels": Query,
    set_max_active_levels = c"omp_set_max_active_levels": Setter,
    default_device = c"omp_get_default_device": Query,
    set_default_device = c"omp_set_default_device": Setter,
    schedule = c"omp_get_schedule": extern "C" fn(&mut u32, &mut c_int),
    set_schedule = c"omp_set_schedule": extern "C" fn(u32, c_int),
    default_allocator = c"omp_get_default_allocator": extern "C" fn() -> usize,
    set_default_allocator = c"omp_set_default_allocator": extern "C" fn(usize),

    global_thread = c"__kmpc_global_thread_num": unsafe extern "C" fn(Location) -> c_int,
    set_thread_limit = c"__kmpc_set_thread_limit": unsafe extern "C" fn(Location, c_int, c_int),
    push_threads = c"__kmpc_push_num_threads": unsafe extern "C" fn(Location, c_int, c_int),
    push_binding = c"__kmpc_push_proc_bind": unsafe extern "C" fn(Location, c_int, c_int),
    push_teams = c"__kmpc_push_num_teams": unsafe extern "C" fn(Location, c_int, c_int, c_int),
    fork = c"__kmpc_fork_call": unsafe extern "C" fn(Location, c_int, *const c_void, ...),
    fork_teams = c"__kmpc_fork_teams": unsafe extern "C" fn(Location, c_int, *const c_void, ...),
    barrier = c"__kmpc_barrier": unsafe extern "C" fn(Location, c_int),
}

static LIBOMP: OnceLock<Libomp> = OnceLock::new();

/// The libomp that the calling image was linked against, which is therefore loaded.
pub fn libomp() -> &'static Libomp {
    find().expect("regions on the host device need LLVM's libomp, 18 or later")
}

/// `None` while the process has none.
pub fn find() -> Option<&'static Libomp> {
    // Found outside the cell, which would otherwise be a lock held across the loader's.
    LIBOMP.get().or_else(|| {
        // SAFETY: `RTLD_NOLOAD` runs no code, and the handle is never closed.
        let found = unsafe {
            let open = |name| Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD).ok();
            let library = ["libomp.so.5", "libomp.so", "libiomp5.so"]
                .into_iter()
                .find_map(open)?;
            read(&std::mem::ManuallyDrop::new(library))?
        };
        Some(LIBOMP.get_or_init(|| found))
    })
}

impl Libomp {
    /// Whether this thread is in a parallel region or a `teams` region.
    pub fn is_in_team(&self) -> bool {
        (self.parent_task)() != 0
            && ((self.level)() > 0 || (self.team_count)() > 1 || (self.in_explicit_task)() == 0)
    }
}

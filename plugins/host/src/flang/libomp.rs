//! The functions of libomp on which flang's entry points are built.

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use libloading::os::unix::{Library, RTLD_LAZY};

/// The compiler's description of a construct, which only libomp reads.
pub type Location = *const c_void;

type Query = extern "C" fn() -> c_int;

pub struct Libomp {
    pub thread_number: Query,
    pub thread_count: Query,
    pub max_threads: Query,
    pub thread_limit: Query,
    pub team_number: Query,
    pub team_count: Query,
    pub push_threads: unsafe extern "C" fn(Location, c_int, c_int),
    pub push_binding: unsafe extern "C" fn(Location, c_int, c_int),
    pub fork: unsafe extern "C" fn(Location, c_int, *const c_void, ...),
    pub barrier: unsafe extern "C" fn(Location, c_int),
    /// Keeps the functions loaded.
    _library: Library,
}

/// The libomp that the calling image was linked against, which is therefore loaded.
pub fn libomp() -> &'static Libomp {
    static LIBOMP: LazyLock<Libomp> =
        LazyLock::new(|| find().expect("Fortran regions on the host device need LLVM's libomp"));
    &LIBOMP
}

fn find() -> Option<Libomp> {
    // SAFETY: `RTLD_NOLOAD` runs no code, and the types are those of libomp's interface.
    unsafe {
        let open = |name| Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD).ok();
        let library = ["libomp.so.5", "libomp.so", "libiomp5.so"]
            .into_iter()
            .find_map(open)?;
        Some(Libomp {
            thread_number: *library.get(b"omp_get_thread_num\0").ok()?,
            thread_count: *library.get(b"omp_get_num_threads\0").ok()?,
            max_threads: *library.get(b"omp_get_max_threads\0").ok()?,
            thread_limit: *library.get(b"omp_get_thread_limit\0").ok()?,
            team_number: *library.get(b"omp_get_team_num\0").ok()?,
            team_count: *library.get(b"omp_get_num_teams\0").ok()?,
            push_threads: *library.get(b"__kmpc_push_num_threads\0").ok()?,
            push_binding: *library.get(b"__kmpc_push_proc_bind\0").ok()?,
            fork: *library.get(b"__kmpc_fork_call\0").ok()?,
            barrier: *library.get(b"__kmpc_barrier\0").ok()?,
            _library: library,
        })
    }
}

//! Our calls into libomp.
//!
//! We do not link it: its name differs between distributions, and a preloaded runtime finds itself
//! in shells and interpreters too. The program that has `target` constructs brings it in.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem;
use std::sync::OnceLock;

use omptarget_core::internal::is_another_thread_exiting;

use crate::abi::{Dependence, Ident};
use crate::files::file_holding;

/// `kmp_task_t`.
#[repr(C)]
pub struct Task {
    pub shareds: *mut c_void,
    rest: [usize; 4],
}

pub type TaskEntry = unsafe extern "C" fn(i32, *mut Task) -> i32;

pub struct Libomp {
    /// Absent from a libomp that was built without OMPT.
    pub connect_tool: Option<unsafe extern "C" fn(*mut c_void)>,
    pub wall_time: extern "C" fn() -> f64,
    pub default_device: extern "C" fn() -> c_int,
    pub set_default_device: extern "C" fn(c_int),
    /// Takes `NAME=value`.
    set_defaults: unsafe extern "C" fn(*const c_char),
    pub thread_number: extern "C" fn(&Ident) -> i32,
    /// All that libomp has, its helpers included.
    pub thread_count: extern "C" fn(&Ident) -> i32,
    /// Zero on a thread that libomp does not know, as is every thread once it has shut down.
    task_id: extern "C" fn() -> u64,
    pub level: extern "C" fn() -> c_int,
    pub in_explicit_task: extern "C" fn() -> c_int,
    pub wait_for_tasks: extern "C" fn(&Ident, i32) -> i32,
    pub has_task_team: extern "C" fn(i32) -> bool,
    /// The current task's place for a deferred construct's handle.
    pub async_handle: extern "C" fn(i32) -> *mut u64,
    pub allocate_target_task:
        unsafe extern "C" fn(&Ident, i32, i32, usize, usize, TaskEntry, i64) -> *mut Task,
    pub submit_task: unsafe extern "C" fn(
        &Ident,
        i32,
        *mut Task,
        i32,
        *const Dependence,
        i32,
        *const Dependence,
    ) -> i32,
    pub wait_for_dependences:
        unsafe extern "C" fn(&Ident, i32, i32, *const Dependence, i32, *const Dependence),
}

impl Libomp {
    /// As if the variable were in the environment.
    pub fn set_variable(&self, name: &str, value: i64) {
        let setting = CString::new(format!("{name}={value}")).expect("it has no NUL");
        // SAFETY: the setting is a C string.
        unsafe { (self.set_defaults)(setting.as_ptr()) };
    }

    /// Whether to keep away from libomp. While another thread ends the process it may shut down, and
    /// a thread that it does not know would then start it again, which aborts.
    #[inline]
    pub fn is_out_of_reach(&self) -> bool {
        is_another_thread_exiting() && (self.task_id)() == 0
    }
}

static LIBOMP: OnceLock<Libomp> = OnceLock::new();

/// `None` while the process has none.
#[inline]
pub fn libomp() -> Option<&'static Libomp> {
    // Found outside the cell, which would otherwise be a lock held across the loader's.
    LIBOMP
        .get()
        .or_else(|| find().map(|found| LIBOMP.get_or_init(|| found)))
}

#[cold]
fn find() -> Option<Libomp> {
    // SAFETY: `RTLD_NOLOAD` runs no code, and these are the functions' types in libomp.
    unsafe {
        let visible = libc::dlsym(libc::RTLD_DEFAULT, c"__kmpc_global_thread_num".as_ptr());
        let file = file_holding(visible as usize).map(|file| CStr::from_ptr(file.dli_fname));
        // The handle is never closed, which keeps libomp loaded for our pointers into it.
        let library = (file.into_iter().chain([c"libomp.so.5", c"libomp.so"]))
            .map(|name| libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))
            .find(|library| !library.is_null())
            .unwrap_or(libc::RTLD_DEFAULT);
        Some(Libomp {
            connect_tool: function(library, c"ompt_libomp_connect"),
            wall_time: function(library, c"omp_get_wtime")?,
            default_device: function(library, c"omp_get_default_device")?,
            set_default_device: function(library, c"omp_set_default_device")?,
            set_defaults: function(library, c"kmp_set_defaults")?,
            thread_number: function(library, c"__kmpc_global_thread_num")?,
            thread_count: function(library, c"__kmpc_global_num_threads")?,
            task_id: function(library, c"__kmpc_get_taskid")?,
            level: function(library, c"omp_get_level")?,
            in_explicit_task: function(library, c"omp_in_explicit_task")?,
            wait_for_tasks: function(library, c"__kmpc_omp_taskwait")?,
            has_task_team: function(library, c"__kmpc_omp_has_task_team")?,
            async_handle: function(library, c"__kmpc_omp_get_target_async_handle_ptr")?,
            allocate_target_task: function(library, c"__kmpc_omp_target_task_alloc")?,
            submit_task: function(library, c"__kmpc_omp_task_with_deps")?,
            wait_for_dependences: function(library, c"__kmpc_omp_wait_deps")?,
        })
    }
}

/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr());
        (!address.is_null()).then(|| mem::transmute_copy(&address))
    }
}

/// Waits for the earlier tasks that these dependences name.
pub fn wait_for(dependences: &[Dependence]) {
    if let Some(libomp) = libomp().filter(|_| !dependences.is_empty()) {
        // libomp reorders and overwrites the list.
        let mut list = dependences.to_vec();
        let thread = (libomp.thread_number)(Ident::UNKNOWN);
        // SAFETY: the list is valid, and the thread number is this thread's.
        unsafe {
            (libomp.wait_for_dependences)(
                Ident::UNKNOWN,
                thread,
                list.len() as i32,
                list.as_mut_ptr(),
                0,
                std::ptr::null(),
            )
        };
    }
}

/// At exit: finishes the `nowait` constructs that an initial thread has left pending. libomp would
/// wait for them too, but only once the drivers have gone.
pub fn finish_target_tasks() {
    if let Some(libomp) = LIBOMP.get()
        && (libomp.thread_count)(Ident::UNKNOWN) > 1
        && (libomp.level)() == 0
        && (libomp.in_explicit_task)() == 0
    {
        (libomp.wait_for_tasks)(Ident::UNKNOWN, (libomp.thread_number)(Ident::UNKNOWN));
    }
}

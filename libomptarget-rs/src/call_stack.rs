//! Asks the unwinder why we are being called, where libc offers no other way to know.

use std::ffi::{c_int, c_void};

const KEEP_WALKING: c_int = 0;
const STOP_WALKING: c_int = 5;

type Visitor = extern "C" fn(*mut c_void, &mut Caller) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visitor, found: &mut Caller) -> c_int;
    fn _Unwind_GetRegionStart(frame: *mut c_void) -> *const ();
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Other,
    Exit,
    Loader,
}

/// The innermost of `exit`, `dlopen` and `dlclose` on this thread's stack.
fn innermost_caller() -> Caller {
    extern "C" fn visit(frame: *mut c_void, found: &mut Caller) -> c_int {
        // SAFETY: the unwinder passes a live frame.
        *found = match unsafe { _Unwind_GetRegionStart(frame) } {
            function if function == libc::exit as _ => Caller::Exit,
            function if function == libc::dlopen as _ || function == libc::dlclose as _ => {
                Caller::Loader
            }
            _ => return KEEP_WALKING,
        };
        STOP_WALKING
    }
    let mut found = Caller::Other;
    // SAFETY: the visitor takes the argument that is passed with it.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found
}

/// Whether this thread is running exit handlers, rather than unloading a library.
pub fn is_exiting() -> bool {
    innermost_caller() == Caller::Exit
}

/// Whether this thread holds the dynamic loader's lock, as it does in a library's constructor.
pub fn is_inside_loader() -> bool {
    innermost_caller() == Caller::Loader
}

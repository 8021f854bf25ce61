//! The handlers of the faults and steps that the traps cause. Every other signal is passed on.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem;
use std::sync::Mutex;

use libc::{SIGSEGV, SIGTRAP, sigaction, siginfo_t, ucontext_t};

use super::{Verdict, machine, page_of, protect};
use crate::with;

type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// What the program had for `SIGSEGV` and for `SIGTRAP`.
// SAFETY: zeros are the default action.
static EARLIER: Mutex<[sigaction; 2]> = Mutex::new(unsafe { mem::zeroed() });

thread_local! {
    /// The pages that are open for this thread's current instruction. A gather may touch sixteen.
    static STEPPING: Cell<([usize; 32], usize)> = const { Cell::new(([0; 32], 0)) };
}

/// Before each kernel, since the program may have installed its own meanwhile.
pub fn install() {
    for (index, (signal, handler)) in [(SIGSEGV, on_fault as Handler), (SIGTRAP, on_step)]
        .into_iter()
        .enumerate()
    {
        // SAFETY: zeros are a valid action, and the handlers stay loaded.
        unsafe {
            let (mut ours, mut earlier): (sigaction, sigaction) = mem::zeroed();
            (ours.sa_sigaction, ours.sa_flags) =
                (handler as usize, libc::SA_SIGINFO | libc::SA_NODEFER);
            sigaction(signal, &ours, &mut earlier);
            if earlier.sa_sigaction != ours.sa_sigaction {
                EARLIER.lock().expect("no holder panics")[index] = earlier;
            }
        }
    }
}

unsafe fn pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let earlier = EARLIER.lock().expect("no holder panics")[usize::from(signal == SIGTRAP)];
    // SAFETY: the action is what the program had installed, with the type that its flags say.
    unsafe {
        match earlier.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                sigaction(signal, &earlier, std::ptr::null_mut());
                libc::raise(signal);
            }
            handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(handler)(signal, info, context)
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, raw_context: *mut c_void) {
    // SAFETY: the system passes both.
    let (address, context) = unsafe {
        (
            (*info).si_addr() as usize,
            &mut *raw_context.cast::<ucontext_t>(),
        )
    };
    let error = std::io::Error::last_os_error().raw_os_error().unwrap_or(0);
    match with(|checker| checker.judge_fault(address, context)) {
        Some(Verdict::Retry) => {}
        Some(Verdict::Step) => {
            let (mut pages, count) = STEPPING.get();
            pages[count % pages.len()] = page_of(address).start;
            STEPPING.set((pages, (count + 1).min(pages.len())));
            machine::set_stepping(context, true);
        }
        // The checker itself has met a page that another thread's kernel is watched on.
        None if crate::variable::host_has(address, 1) && protect(page_of(address), true) => {}
        // SAFETY: the arguments are the signal's.
        Some(Verdict::NotOurs) | None => unsafe { pass_on(signal, info, raw_context) },
    }
    // SAFETY: it is this thread's own.
    unsafe { *libc::__errno_location() = error };
}

unsafe extern "C" fn on_step(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let (pages, count) = STEPPING.take();
    if count == 0 {
        // SAFETY: the arguments are the signal's.
        return unsafe { pass_on(signal, info, context) };
    }
    // SAFETY: the system passes it.
    machine::set_stepping(unsafe { &mut *context.cast() }, false);
    with(|checker| {
        pages[..count]
            .iter()
            .for_each(|&page| checker.traps.end_step(page))
    });
}

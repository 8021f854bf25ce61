//! The routines for which libomp would answer as the host, or change the host's state.
//!
//! Each device's copy of an image is bound to these instead, which also holds on the threads that
//! a kernel forks.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use omptarget_plugin_api::Controls;

use crate::libomp::{Location, libomp};

pub const MAX_DEVICES: usize = 64;

/// A device's number, and the control variables that belong to a whole device. Zero is unset.
struct Variables {
    number: AtomicI32,
    teams: AtomicI32,
    teams_thread_limit: AtomicI32,
    threads: AtomicI32,
}

static DEVICES: [Variables; MAX_DEVICES] = [const {
    Variables {
        number: AtomicI32::new(0),
        teams: AtomicI32::new(0),
        teams_thread_limit: AtomicI32::new(0),
        threads: AtomicI32::new(0),
    }
}; _];

thread_local! {
    /// The `num_teams` and `thread_limit` of the `teams` construct that is about to start.
    static CLAUSES: Cell<(c_int, c_int)> = const { Cell::new((0, 0)) };
}

pub fn start_device(index: usize, number: i32, controls: &Controls) {
    let device = &DEVICES[index];
    device.number.store(number, Relaxed);
    device
        .teams
        .store(controls.teams.unwrap_or(0) as i32, Relaxed);
    let limit = [controls.teams_thread_limit, controls.thread_limit]
        .into_iter()
        .flatten()
        .min();
    device
        .teams_thread_limit
        .store(limit.unwrap_or(0) as i32, Relaxed);
    (device.threads).store(controls.threads.unwrap_or(0) as i32, Relaxed);
}

/// Zero if the device has none.
pub fn teams_thread_limit(index: usize) -> u32 {
    DEVICES[index].teams_thread_limit.load(Relaxed) as u32
}

/// The function that an image on the device `index` should get for the import `name`.
pub fn replacement(name: &[u8], index: usize) -> Option<usize> {
    macro_rules! eight_by_eight {
        ($($row:literal)*) => { [$(eight_by_eight!($row: 0 1 2 3 4 5 6 7)),*] };
        ($row:literal: $($column:literal)*) => { [$(functions_of::<{ 8 * $row + $column }> as fn() -> Functions),*] };
    }
    let functions = const { eight_by_eight!(0 1 2 3 4 5 6 7) }[index / 8][index % 8]();
    let function = match name {
        b"omp_is_initial_device" | b"omp_is_initial_device_" => is_initial_device as _,
        b"omp_get_device_num" | b"omp_get_device_num_" => functions.number,
        b"omp_get_max_teams" | b"omp_get_max_teams_" => functions.max_teams,
        b"omp_get_teams_thread_limit" | b"omp_get_teams_thread_limit_" => functions.thread_limit,
        b"omp_set_num_teams" => functions.set_teams,
        b"omp_set_teams_thread_limit" => functions.set_thread_limit,
        b"__kmpc_push_num_teams" => push_teams as _,
        b"__kmpc_fork_teams" => functions.fork_teams,
        _ => return None,
    };
    Some(function as usize)
}

struct Functions {
    number: *const (),
    max_teams: *const (),
    thread_limit: *const (),
    set_teams: *const (),
    set_thread_limit: *const (),
    fork_teams: *const (),
}

fn functions_of<const DEVICE: usize>() -> Functions {
    Functions {
        number: number::<DEVICE> as _,
        max_teams: max_teams::<DEVICE> as _,
        thread_limit: thread_limit::<DEVICE> as _,
        set_teams: set_teams::<DEVICE> as _,
        set_thread_limit: set_thread_limit::<DEVICE> as _,
        fork_teams: fork_teams::<DEVICE> as _,
    }
}

fn or_else(value: c_int, otherwise: impl FnOnce() -> c_int) -> c_int {
    if value > 0 { value } else { otherwise() }
}

extern "C" fn is_initial_device() -> c_int {
    0
}

extern "C" fn number<const DEVICE: usize>() -> c_int {
    DEVICES[DEVICE].number.load(Relaxed)
}

extern "C" fn max_teams<const DEVICE: usize>() -> c_int {
    or_else(DEVICES[DEVICE].teams.load(Relaxed), || {
        (libomp().max_teams)()
    })
}

extern "C" fn thread_limit<const DEVICE: usize>() -> c_int {
    or_else(DEVICES[DEVICE].teams_thread_limit.load(Relaxed), || {
        (libomp().teams_thread_limit)()
    })
}

extern "C" fn set_teams<const DEVICE: usize>(teams: c_int) {
    DEVICES[DEVICE].teams.store(teams.max(0), Relaxed);
}

extern "C" fn set_thread_limit<const DEVICE: usize>(limit: c_int) {
    DEVICES[DEVICE]
        .teams_thread_limit
        .store(limit.max(0), Relaxed);
}

extern "C" fn push_teams(_: Location, _thread: c_int, teams: c_int, thread_limit: c_int) {
    CLAUSES.set((teams, thread_limit));
}

/// Gives libomp the construct's clauses, or else the device's variables. Returns its `fork_teams`.
unsafe extern "C" fn prepare_teams(location: Location, device: usize) -> *const () {
    let (libomp, device, (teams, limit)) = (libomp(), &DEVICES[device], CLAUSES.take());
    let teams = or_else(teams, || device.teams.load(Relaxed));
    let limit = or_else(limit, || device.teams_thread_limit.load(Relaxed));
    // Inside `teams`, libomp gives a parallel region the whole team, whatever the task's variable.
    let limit = match device.threads.load(Relaxed) {
        0 => limit,
        threads => or_else(limit, || threads).min(threads),
    };
    if (teams, limit) != (0, 0) {
        // SAFETY: compilers make this call at this point, with this location.
        unsafe { (libomp.push_teams)(location, (libomp.global_thread)(location), teams, limit) };
    }
    libomp.fork_teams as _
}

/// Goes on to libomp with its arguments as they came, of which there may be any number.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn fork_teams<const DEVICE: usize>() {
    naked_asm!(
        ".irp saved, rdi, rsi, rdx, rcx, r8, r9, rax",
        "push \\saved",
        ".endr",
        "mov esi, {device}",
        "call {prepare}",
        "mov r11, rax",
        ".irp saved, rax, r9, r8, rcx, rdx, rsi, rdi",
        "pop \\saved",
        ".endr",
        "jmp r11",
        device = const DEVICE,
        prepare = sym prepare_teams,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn fork_teams<const DEVICE: usize>() {
    naked_asm!(
        ".irp saved, x0, x1, x2, x3, x4, x5, x6, x7, x30",
        "str \\saved, [sp, -16]!",
        ".endr",
        "mov x1, {device}",
        "bl {prepare}",
        "mov x16, x0",
        ".irp saved, x30, x7, x6, x5, x4, x3, x2, x1, x0",
        "ldr \\saved, [sp], 16",
        ".endr",
        "br x16",
        device = const DEVICE,
        prepare = sym prepare_teams,
    )
}

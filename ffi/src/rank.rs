//! `OMPTARGET_DEVICE_BY_RANK`: each process of an MPI job gets its own default device.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_core::internal::Family;
use omptarget_plugin_api::settings::{number, switch, warn};

use crate::devices::by_number;
use crate::libomp::libomp;

const SETTING: &str = "OMPTARGET_DEVICE_BY_RANK";
/// Slurm's comes last: under an `mpirun` inside an allocation it counts the launchers, not the ranks.
const RANK_VARIABLES: [&str; 3] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "SLURM_LOCALID",
];

fn number_in(variable: &str) -> Option<i32> {
    number(variable, 0..=i32::MAX as u64).map(|number| number as i32)
}

/// This process's place among those on its node, if the user wants that to choose the device.
fn local_rank() -> Option<i32> {
    static RANK: OnceLock<Option<i32>> = OnceLock::new();
    *RANK.get_or_init(|| {
        if switch(SETTING) != Some(true) || number_in("OMP_DEFAULT_DEVICE").is_some() {
            return None;
        }
        let rank = RANK_VARIABLES.into_iter().find_map(number_in);
        if rank.is_none() {
            let [open_mpi, mpich, slurm] = RANK_VARIABLES;
            warn(format_args!(
                "ignoring {SETTING}: none of {open_mpi}, {mpich} and {slurm} is set"
            ));
        }
        rank
    })
}

/// Ranks go round the GPUs, or round the host devices if those come first.
fn device_of_rank() -> Option<i32> {
    let rank = local_rank()?;
    let is_host = |number| Some(by_number(number)?.family() == Family::Host);
    let first = is_host(0)?;
    let count = (0..)
        .take_while(|&number| is_host(number) == Some(first))
        .count();
    Some(rank % count as i32)
}

/// Hands the choice to libomp, which keeps the default device, as soon as there is one to make.
pub fn choose_default_device() {
    static IS_CHOSEN: AtomicBool = AtomicBool::new(false);
    if let Some(device) = device_of_rank()
        && let Some(libomp) = libomp()
        && !IS_CHOSEN.swap(true, Ordering::Relaxed)
    {
        // The first is for threads that libomp has yet to meet, and the second for this one.
        libomp.set_variable("OMP_DEFAULT_DEVICE", device.into());
        (libomp.set_default_device)(device);
    }
}

/// The default device, in a process that may have no libomp.
pub fn default_device() -> i32 {
    choose_default_device();
    current_default_device()
}

#[inline]
pub fn current_default_device() -> i32 {
    thread_local! {
        static LATEST: Cell<Option<i32>> = const { Cell::new(None) };
    }
    match libomp().filter(|libomp| !libomp.is_out_of_reach()) {
        Some(libomp) => {
            let device = (libomp.default_device)();
            LATEST.set(Some(device));
            device
        }
        None => (LATEST
            .get()
            .or_else(|| number_in("OMP_DEFAULT_DEVICE"))
            .or_else(device_of_rank))
        .unwrap_or(0),
    }
}

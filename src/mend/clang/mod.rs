//! What clang gets wrong in C and C++ for GPUs.

mod constants;
mod debug_aliasing;
mod loops;
pub mod results;
mod scan;
mod short_products;
mod task_variables;
mod team_variables;

use super::llvm::Module;
use super::{Device, GPUS, LATEST, Mend, marks, recursion};

pub const MENDS: &[Mend<Module>] = &[
    Mend::new(19..=LATEST, GPUS, scan::refuse),
    Mend::new(19..=LATEST, GPUS, constants::copy_from_host),
    Mend::new(19..=LATEST, GPUS, debug_aliasing::allow),
    Mend::new(19..=LATEST, GPUS, loops::nests::flatten),
    Mend::new(19..=LATEST, GPUS, loops::last_values::copy_from_last_thread),
    Mend::new(19..=LATEST, GPUS, team_variables::move_off_stack),
    Mend::new(19..=LATEST, &[Device::Amd], marks::mark_atomics),
    Mend::new(19..=LATEST, GPUS, recursion::hide_results),
    Mend::new(
        19..=LATEST,
        &[Device::Amd],
        results::keep_variables_on_stack,
    ),
    Mend::new(
        23..=LATEST,
        &[Device::Amd],
        task_variables::pass_generic_addresses,
    ),
    Mend::new(23..=LATEST, &[Device::Amd], short_products::widen),
];

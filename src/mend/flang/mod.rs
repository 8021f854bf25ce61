//! What flang gets wrong, or leaves to a runtime that GPUs lack.

mod code;
mod constructs;
pub mod diagnostics;

use std::ops::RangeInclusive;

pub use constructs::private_scalars;

use super::Device::{Amd, Host, Nvidia};
use super::{DEVICES, EVERYWHERE, GPUS, LATEST, Mend, llvm, marks, mlir, recursion};

/// The versions whose operations and kernels the mends know the shape of.
pub const KNOWN_VERSIONS: RangeInclusive<u32> = 22..=22;

/// Follows a variable's name in that of its descriptor.
pub const DESCRIPTOR: &str = " (descriptor)";

/// For code that flang 22 rejects as soon as it has made it. Each returns whether it found its fault.
pub const OF_REJECTED_CODE: &[fn(&mut mlir::Module) -> bool] = &[
    constructs::named_constants::declare_in_regions,
    constructs::holders::give_directions,
];

/// These come first, while constructs, clauses and variables are still explicit. Those of maps go
/// from their bounds to their flags, and to the absent arguments among the result. One that adds a
/// region's argument must do so everywhere.
pub const OF_CONSTRUCTS: &[Mend<mlir::Module>] = {
    use constructs::*;
    &[
        Mend::new(22..=22, &[Host], procedures::refuse_dropped),
        Mend::new(22..=22, EVERYWHERE, static_variables::share_with_host),
        Mend::new(22..=22, DEVICES, static_variables::refuse_undeclared),
        Mend::new(22..=22, DEVICES, static_variables::hide_undeclared),
        Mend::new(22..=22, DEVICES, static_variables::follow_links),
        Mend::new(22..=22, DEVICES, recipes::restore_calls),
        Mend::new(22..=22, &[Host], dependences::wait_first),
        Mend::new(22..=22, EVERYWHERE, implicit_maps::prefer_maps),
        Mend::new(22..=22, &[Host], implicit_maps::refuse_private_characters),
        Mend::new(22..=22, EVERYWHERE, whole_objects::drop_guesses),
        Mend::new(22..=22, &[Host], components::refuse_of_arrays),
        Mend::new(22..=22, &[Host], components::map_in_place),
        Mend::new(22..=22, EVERYWHERE, whole_objects::map_the_rest),
        Mend::new(22..=22, &[Host], deep_copies::choose_mappers),
        Mend::new(22..=22, &[Host], holders::copy_only_list_items),
        Mend::new(22..=22, &[Host], sections_of_arrays::restore_extents),
        Mend::new(
            22..=22,
            &[Host],
            sections_of_arrays::map_all_that_is_reduced,
        ),
        Mend::new(22..=22, &[Host], components::subtract_lower_bounds),
        Mend::new(22..=22, &[Host], component_data::map_alone),
        Mend::new(22..=22, &[Host], component_data::send_bounds_in_mappers),
        Mend::new(22..=22, EVERYWHERE, declared_maps::add_plain_maps),
        Mend::new(22..=22, EVERYWHERE, components::span_elements),
        Mend::new(22..=22, &[Host], gaps::allow_for_gaps),
        Mend::new(22..=22, &[Host], element_sizes::count_bytes),
        Mend::new(22..=22, &[Host], device_addresses::make_descriptors),
        Mend::new(22..=22, EVERYWHERE, implicit_maps::map_characters),
        Mend::new(22..=22, &[Host], implicit_maps::copy_c_pointers),
        Mend::new(
            22..=22,
            EVERYWHERE,
            implicit_maps::keep_large_scalars_private,
        ),
        Mend::new(22..=22, EVERYWHERE, optional_arguments::guard_copies),
        Mend::new(22..=22, EVERYWHERE, optional_arguments::map_nothing),
        Mend::new(22..=22, EVERYWHERE, optional_arguments::pass_presence),
        Mend::new(22..=22, &[Host], optional_arguments::read_stand_ins),
        Mend::new(22..=22, &[Host], sections_of_arrays::allow_empty),
        Mend::new(22..=22, &[Host], do_concurrent::refuse_shared_scratch),
        Mend::new(22..=22, EVERYWHERE, do_concurrent::return_scalars),
        Mend::new(22..=22, EVERYWHERE, loop_indices::keep_last_values),
        Mend::new(22..=22, &[Host], temporary_descriptors::unmap_at_once),
        Mend::new(22..=22, &[Host], deferred_constructs::keep_storage_alive),
        Mend::new(22..=22, &[Host], implicit_maps::warn_of_lost_results),
        Mend::new(22..=22, &[Host], default_device::ask_once),
        Mend::new(22..=22, &[Host], names::name_variables),
        Mend::new(22..=22, &[Host], names::mark_places),
        Mend::new(22..=22, EVERYWHERE, constant_addresses::hide_addresses),
        Mend::new(22..=22, &[Host], main_thread::keep_bounds_in_region),
        Mend::new(22..=22, GPUS, main_thread::mark_regions),
        Mend::new(22..=22, GPUS, array_reductions::combine_atomically),
        Mend::new(22..=22, DEVICES, worksharing::run_workshare_on_one_thread),
        Mend::new(22..=22, &[Host], worksharing::drop_schedules_in_teams),
        Mend::new(22..=22, DEVICES, worksharing::refuse_linear),
        Mend::new(22..=22, DEVICES, worksharing::mark_chunks),
        Mend::new(22..=22, DEVICES, worksharing::mark_ordered_loops),
        Mend::new(22..=22, DEVICES, worksharing::end_loops_with_barriers),
        Mend::new(22..=22, GPUS, worksharing::run_sections_in_turn),
        Mend::new(22..=22, &[Amd], tasks::run_in_place),
        Mend::new(22..=22, &[Amd], critical::admit_lanes_in_turn),
        Mend::new(22..=22, GPUS, arithmetic::call_own_functions),
        Mend::new(22..=22, &[Nvidia], arithmetic::pass_complex_as_pairs),
    ]
};

/// These follow, on LLVM's IR before it is optimised.
pub const OF_CODE: &[Mend<llvm::Module>] = {
    use code::*;
    &[
        Mend::new(22..=22, EVERYWHERE, atomics::pass_whole_values),
        Mend::new(22..=22, &[Host], places::fill_in),
        Mend::new(22..=22, &[Host], mappers::check_elements),
        Mend::new(22..=22, &[Host], mappers::reuse_variables),
        Mend::new(22..=22, &[Host], mappers::close_circles),
        Mend::new(22..=22, &[Host], descriptors::name_address_fields),
        Mend::new(22..=22, &[Host], host_teams::reduce_without_waiting),
        Mend::new(22..=22, &[Host], host_teams::run_inactive_regions_alone),
        Mend::new(22..=22, &[Host], host_teams::distribute_apart),
        Mend::new(22..=22, DEVICES, symbols::load_links),
        Mend::new(22..=22, DEVICES, loops::pass_chunks),
        Mend::new(22..=22, DEVICES, loops::keep_order),
        Mend::new(22..=22, DEVICES, loops::withdraw_independence),
        Mend::new(22..=22, GPUS, unsupported::refuse),
        Mend::new(22..=22, GPUS, heap::check_allocations),
        Mend::new(22..=22, GPUS, heap::place_automatic_arrays),
        Mend::new(22..=22, GPUS, generic_mode::start_workers),
        Mend::new(22..=22, GPUS, sharing::move_variables_off_stack),
        Mend::new(22..=22, GPUS, loops::show_bodies),
        Mend::new(22..=22, &[Nvidia], symbols::rename_locks),
        Mend::new(22..=22, GPUS, symbols::hide_procedures),
        Mend::new(22..=22, GPUS, convergence::mark_functions),
        Mend::new(19..=LATEST, GPUS, recursion::hide_results),
        Mend::new(19..=LATEST, GPUS, math::call_vendor_library),
        Mend::new(19..=LATEST, &[Amd], lines::describe_helpers),
        Mend::new(19..=LATEST, &[Amd], marks::mark_atomics),
        Mend::new(19..=LATEST, &[Nvidia], lines::keep_only_numbers),
    ]
};

/// A call of this, which [`code`] removes, is how [`constructs`] asks for generic mode.
const NEEDS_MAIN_THREAD: &str = "__omptarget_rs_needs_main_thread";
/// Likewise, a loop's body starts with a call that has the chunk for its teams or its threads.
const TEAM_CHUNK: &str = "__omptarget_rs_team_chunk";
const THREAD_CHUNK: &str = "__omptarget_rs_thread_chunk";
/// Likewise, a call of this name and `file:line:column` says where the next construct stands.
const PLACE: &str = "omptarget.place.";
/// Likewise, a call of this name and a symbol gives the address of a `link` variable.
const LINKED: &str = "omptarget.linked.";
/// Likewise, a call of this name and a place stops the program if an array's elements are of an extended
/// type. It takes their address, their size and that of the declared type.
const CHECK_ELEMENTS: &str = "omptarget.check_elements.";
/// Likewise, a mapper whose name ends in this stands for the one whose name is the rest.
const RECURSIVE_MAPPER: &str = ".again";

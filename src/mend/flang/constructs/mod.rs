//! Mends of flang's own intermediate code: HLFIR, with MLIR's OpenMP operations.

pub mod arithmetic;
pub mod array_reductions;
pub mod component_data;
pub mod components;
pub mod constant_addresses;
pub mod critical;
pub mod declared_maps;
pub mod deep_copies;
pub mod default_device;
pub mod deferred_constructs;
pub mod dependences;
pub mod device_addresses;
pub mod do_concurrent;
pub mod element_sizes;
pub mod gaps;
pub mod holders;
pub mod implicit_maps;
pub mod loop_indices;
pub mod main_thread;
pub mod named_constants;
pub mod names;
pub mod optional_arguments;
pub mod private_scalars;
pub mod procedures;
pub mod recipes;
pub mod sections_of_arrays;
pub mod static_variables;
pub mod tasks;
pub mod temporary_descriptors;
pub mod whole_objects;
pub mod worksharing;

mod component_uses;
mod default_mappers;
mod derived_types;
mod operations;

//! The loops that clang writes for worksharing constructs on a GPU.

pub mod last_values;
pub mod nests;
mod shapes;

//! The mapping table, and the planner that turns a construct's list items into work.
//!
//! Nothing here touches a device or the program's memory. A step is a function of a [`Plan`] and
//! the locked [`Table`]. It first only looks, and changes the table once nothing can make it fail.
//!
//! The few functions that run for every item are always inlined, which `map_small` needs for its floor.

mod attach;
mod copies;
mod enter;
mod entry;
mod exit;
mod item;
mod look_up;
mod permanent;
mod placement;
mod plan;
mod results;
mod table;
mod update;

pub use enter::{Hold, enter};
pub use entry::{Mapping, Progress, Ticket};
pub use exit::{abandon, exit, finish, foresee_copies_back, leave_region};
pub use item::{MapFlags, MapItem, SharedVariable, StridedItem};
pub use permanent::{add_global, associate, disassociate, look_up_byte, remove_global};
pub use plan::{Blocked, Context, InPlace, Plan, Policy, Segment, Source};
pub use results::{MOST_RESULT_BYTES, set_results_aside};
pub use table::Table;
pub use update::update;

//! The stream layer, through which all work reaches a device. It owns staging, the order between
//! streams, and what finishes when, and it tells the listeners of each copy and kernel.

mod batches;
mod beacon;
mod host_memory;
mod link;
mod pipeline;
mod porter;
mod processors;
mod staging;
mod stopwatch;
mod stream;
mod timeline;
mod window;

pub use batches::Pace;
pub use beacon::Beacon;
pub use host_memory::{addresses_in, is_writable, write_pointers};
pub use link::Link;
pub use staging::BUFFER_BYTES;
pub use stream::Stream;
pub use window::Window;

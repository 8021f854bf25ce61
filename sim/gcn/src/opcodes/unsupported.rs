//! Names of instructions that the simulator does not execute, for its error message.

use crate::decode::Format;

pub fn name(_format: Format, _code: u32) -> Option<&'static str> {
    None
}

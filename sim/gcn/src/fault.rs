//! Why a kernel stopped.

use std::fmt;

/// What went wrong, and for which work-item.
#[derive(Debug)]
pub struct Fault {
    pub cause: Cause,
    /// The address of the instruction.
    pub pc: u64,
    /// Return addresses of the calls in progress, innermost first.
    pub callers: Vec<u64>,
    pub group: [u32; 3],
    pub item: [u32; 3],
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// The [`Memory`](crate::Memory) refused, and knows why.
    #[error("invalid {0}")]
    Refused(Request),
    #[error("misaligned {0}")]
    Misaligned(Request),
    #[error("{request} is outside the {size} bytes of shared memory (LDS)")]
    OutsideLds { request: Request, size: usize },
    #[error("stack overflow: {request} is outside the {size} bytes of the thread's stack")]
    OutsideScratch { request: Request, size: usize },
    #[error("the kernel trapped")]
    Trap,
    #[error("deadlock: every running thread waits for memory that nothing will change")]
    Deadlock,
    #[error("jump to {0:#x}, which is not code of this image")]
    BadJump(u64),
    #[error("the simulator does not know {0}")]
    Unsupported(String),
}

/// One access to memory.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub usage: Use,
    pub address: u64,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Atomic,
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usage = match self.usage {
            Use::Read => "read",
            Use::Write => "write",
            Use::Atomic => "atomic update",
        };
        write!(f, "{usage} of {} bytes at {:#x}", self.size, self.address)
    }
}

/// A fault as a wavefront knows it.
pub(crate) struct LaneFault {
    pub cause: Cause,
    /// `None` where the instruction belongs to the wavefront as a whole.
    pub lane: Option<usize>,
}

impl From<Cause> for Box<LaneFault> {
    fn from(cause: Cause) -> Self {
        Box::new(LaneFault { cause, lane: None })
    }
}

impl Cause {
    pub(crate) fn in_lane(self, lane: usize) -> Box<LaneFault> {
        Box::new(LaneFault {
            cause: self,
            lane: Some(lane),
        })
    }
}

pub(crate) type Outcome<T = ()> = Result<T, Box<LaneFault>>;

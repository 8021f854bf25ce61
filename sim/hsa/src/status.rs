//! `hsa_status_t`.

use std::ffi::CStr;

macro_rules! statuses {
    ($($name:ident = $code:literal $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Status { $($name = $code,)* }

        impl Status {
            pub fn text(code: u32) -> Option<&'static CStr> {
                match code { $($code => Some($text),)* _ => None }
            }
        }
    };
}

statuses! {
    Success = 0 c"HSA_STATUS_SUCCESS: no error",
    InvalidMemoryPool = 40 c"HSA_STATUS_ERROR_INVALID_MEMORY_POOL: no such memory pool",
    ApertureViolation = 41 c"HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: a kernel left its address space",
    IllegalInstruction = 42 c"HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION: a kernel reached an illegal instruction",
    Error = 0x1000 c"HSA_STATUS_ERROR: the call failed",
    InvalidArgument = 0x1001 c"HSA_STATUS_ERROR_INVALID_ARGUMENT: an argument is not valid",
    InvalidQueueCreation = 0x1002 c"HSA_STATUS_ERROR_INVALID_QUEUE_CREATION: the agent has no such queues",
    InvalidAllocation = 0x1003 c"HSA_STATUS_ERROR_INVALID_ALLOCATION: the allocation is not possible",
    InvalidAgent = 0x1004 c"HSA_STATUS_ERROR_INVALID_AGENT: no such agent",
    InvalidSignal = 0x1006 c"HSA_STATUS_ERROR_INVALID_SIGNAL: no such signal",
    InvalidQueue = 0x1007 c"HSA_STATUS_ERROR_INVALID_QUEUE: no such queue",
    OutOfResources = 0x1008 c"HSA_STATUS_ERROR_OUT_OF_RESOURCES: memory or another resource ran out",
    InvalidPacketFormat = 0x1009 c"HSA_STATUS_ERROR_INVALID_PACKET_FORMAT: a packet is malformed",
    ResourceFree = 0x100a c"HSA_STATUS_ERROR_RESOURCE_FREE: the resource cannot be released",
    NotInitialized = 0x100b c"HSA_STATUS_ERROR_NOT_INITIALIZED: the runtime has not been started",
    IncompatibleArguments = 0x100d c"HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS: the arguments do not go together",
    InvalidIsa = 0x100f c"HSA_STATUS_ERROR_INVALID_ISA: no such instruction set",
    InvalidCodeObject = 0x1010 c"HSA_STATUS_ERROR_INVALID_CODE_OBJECT: the code object is not valid",
    InvalidExecutable = 0x1011 c"HSA_STATUS_ERROR_INVALID_EXECUTABLE: no such executable",
    FrozenExecutable = 0x1012 c"HSA_STATUS_ERROR_FROZEN_EXECUTABLE: the executable is frozen",
    InvalidSymbolName = 0x1013 c"HSA_STATUS_ERROR_INVALID_SYMBOL_NAME: no symbol has that name",
    VariableUndefined = 0x1015 c"HSA_STATUS_ERROR_VARIABLE_UNDEFINED: a symbol is not defined",
    Exception = 0x1016 c"HSA_STATUS_ERROR_EXCEPTION: a kernel raised a hardware exception",
    InvalidSymbol = 0x1019 c"HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL: no such symbol",
    InvalidReader = 0x1021 c"HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER: no such reader",
}

/// A failed call. One with a reason is explained on stderr; the rest are ordinary answers.
pub struct Error {
    pub code: u32,
    pub reason: Option<String>,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Status {
    pub fn because(self, reason: impl Into<String>) -> Error {
        Error {
            code: self as u32,
            reason: Some(reason.into()),
        }
    }

    /// Fails with this status unless `condition` holds.
    pub fn unless(self, condition: bool, reason: &str) -> Result {
        if condition {
            Ok(())
        } else {
            Err(self.because(reason))
        }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self {
            code: status as u32,
            reason: None,
        }
    }
}

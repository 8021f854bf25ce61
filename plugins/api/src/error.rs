//! What a plugin call can fail with.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The distinctions that change what the core does next.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// This machine has no such driver or device, which is normal.
    Unavailable,
    /// The core empties its caches and tries once more.
    OutOfMemory,
    /// The driver has shut down, as it does at exit and in a forked child.
    ShutDown,
    /// The device cannot do this; the core may have another way.
    Unsupported,
    Other,
}

/// A failure, with a message for users that names the failed driver call and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<Box<str>>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    #[cold]
    pub fn other(message: impl Into<Box<str>>) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn into_message(self) -> Box<str> {
        self.message
    }
}

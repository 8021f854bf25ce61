//! Failures, with the construct, the device and the variable that they concern.

use std::fmt;

use omptarget_plugin_api as plugin;

use crate::source::{Location, Name, Position};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A list item or mapping, as messages show it.
#[derive(Debug)]
pub struct Variable {
    pub name: Option<String>,
    pub address: usize,
    pub bytes: usize,
}

impl Variable {
    pub(crate) fn new(name: Name, address: usize, bytes: usize) -> Self {
        Self {
            name: name.expression(),
            address,
            bytes,
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { address, bytes, .. } = self;
        match &self.name {
            Some(name) => write!(f, "'{name}' ({bytes} bytes at {address:#x})"),
            None => write!(f, "{bytes} bytes at {address:#x}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0} has the 'present' modifier, but is not mapped")]
    NotPresent(Variable),
    #[error("cannot map {item}: it lies partly inside and partly outside the mapped {mapped}")]
    PartlyMapped { item: Variable, mapped: Variable },
    #[error("cannot map {0}: its length is negative or runs past the end of memory")]
    ImpossibleSize(Variable),
    #[error("cannot map {0}: the pointer is null")]
    NullSection(Variable),
    #[error("cannot copy {0}: that is memory of {1}, not of the host")]
    DeviceAddress(Variable, String),
    #[error("cannot allocate device memory for {0}: {1}")]
    NoMemory(Variable, #[source] plugin::Error),
    #[error("cannot copy {0}: {1}")]
    Copy(Variable, #[source] plugin::Error),
    #[error("cannot run kernel {0}: {1}")]
    Kernel(String, #[source] plugin::Error),
    #[error("cannot load the {0} image: {1}")]
    Load(String, #[source] plugin::Error),
    #[error(transparent)]
    Plugin(#[from] plugin::Error),
    /// The program asked for something that cannot be done; the text says what and why.
    #[error("{0}")]
    Refused(String),
}

#[derive(Debug)]
struct Details {
    cause: Cause,
    /// `Some(None)` for a construct that was compiled without `-g`.
    construct: Option<Option<Position>>,
    device: Option<String>,
    /// The regions that had returned ahead of their kernels.
    in_flight: Vec<String>,
}

/// Boxed, so that results stay small on the paths that succeed.
#[derive(Debug)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub fn refused(reason: impl Into<String>) -> Self {
        Cause::Refused(reason.into()).into()
    }

    pub fn cause(&self) -> &Cause {
        &self.0.cause
    }

    /// Says in which construct it happened, unless that is known.
    #[cold]
    pub fn at(mut self, location: Location) -> Self {
        if location != Location::default() {
            self.0.construct.get_or_insert_with(|| location.position());
        }
        self
    }

    #[cold]
    pub(crate) fn on(mut self, device: &impl fmt::Display) -> Self {
        self.0.device.get_or_insert_with(|| device.to_string());
        self
    }

    /// Names the regions in flight, if it could be the late news of a fault in one of them.
    #[cold]
    pub(crate) fn behind(mut self, regions: impl FnOnce() -> Vec<String>) -> Self {
        if self.driver_kind() == Some(plugin::ErrorKind::Other) && !self.is_late() {
            self.0.in_flight = regions();
        }
        self
    }

    /// Whether it may be the fault of a region that has returned already.
    pub fn is_late(&self) -> bool {
        !self.0.in_flight.is_empty()
    }

    /// Whether the driver had already shut down, as it does while the process exits.
    pub fn is_after_shutdown(&self) -> bool {
        self.driver_kind() == Some(plugin::ErrorKind::ShutDown)
    }

    fn driver_kind(&self) -> Option<plugin::ErrorKind> {
        use Cause::{Copy, Kernel, Load, NoMemory, Plugin};
        match self.cause() {
            NoMemory(_, error)
            | Copy(_, error)
            | Kernel(_, error)
            | Load(_, error)
            | Plugin(error) => Some(error.kind()),
            _ => None,
        }
    }

    fn hint(&self) -> Option<&'static str> {
        match self.cause() {
            Cause::NotPresent(_) => {
                Some("map it in an enclosing 'target data' or with 'target enter data'")
            }
            Cause::PartlyMapped { .. } => {
                Some("a mapping cannot grow; map the whole range the first time")
            }
            Cause::DeviceAddress(..) => Some(
                "pass a device pointer with 'is_device_ptr', and give routines the number of its device",
            ),
            _ => None,
        }
    }
}

impl From<Cause> for Error {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(Details {
            cause,
            construct: None,
            device: None,
            in_flight: Vec::new(),
        }))
    }
}

impl From<plugin::Error> for Error {
    #[cold]
    fn from(error: plugin::Error) -> Self {
        Cause::from(error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Some(position)) = &self.0.construct {
            write!(f, "{position}: ")?;
        }
        if let Some(device) = &self.0.device {
            write!(f, "{device}: ")?;
        }
        write!(f, "{}", self.0.cause)?;
        if let Some(hint) = self.hint() {
            write!(f, "\n  hint: {hint}")?;
        }
        if self.is_late() {
            let regions = self.0.in_flight.join("\n    ");
            write!(
                f,
                "\n  the fault may be in one of these regions, which were in flight:\n    {regions}"
            )?;
            write!(f, "\n  hint: run with OMPTARGET_RUN_AHEAD=off to find it")?;
        }
        if let Some(None) = self.0.construct {
            write!(f, "\n  hint: build with -g for names and line numbers")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.source()
    }
}

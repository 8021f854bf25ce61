//! What can be said of a numbered device without opening it.

use std::fmt;

use omptarget_image::Family;
use omptarget_plugin_api::{DeviceInfo, Features};

pub const MAX_DEVICES: usize = 256;

#[derive(Clone, Copy)]
pub struct Identity {
    pub(crate) number: i32,
    pub(crate) family: Family,
    pub(crate) index: usize,
    pub(crate) info: &'static DeviceInfo,
}

impl Identity {
    pub fn number(&self) -> i32 {
        self.number
    }

    pub fn family(&self) -> Family {
        self.family
    }

    /// Its place among the devices of its family.
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn info(&self) -> &'static DeviceInfo {
        self.info
    }

    pub fn has(&self, feature: Features) -> bool {
        self.info.features.contains(feature)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {} ({})", self.number, self.info.architecture)
    }
}

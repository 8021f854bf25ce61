//! A module as one device has it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_image::Counters;
use omptarget_plugin_api::client::{self, Stream};
use omptarget_plugin_api::{
    self as plugin, DeviceAddress, Direction, ErrorKind, Features, Global, MemoryKind, Transfer,
};

use crate::error::Result;
use crate::instrumented;
use crate::mapping::SharedVariable;
use crate::module::Module;
use crate::streams::is_writable;

pub(crate) struct LoadedModule {
    pub module: Arc<Module>,
    /// The error says why no image suits the device.
    pub image: Result<LoadedImage, String>,
    /// From a region's id to its place among the module's symbols.
    pub kernels: HashMap<usize, usize>,
    /// From the host address of each of its variables to the image's storage for it.
    pub globals: HashMap<usize, DeviceAddress>,
    pub is_destroyed: AtomicBool,
}

pub struct LoadedImage {
    pub handle: client::Module,
    pub(crate) device: client::Device,
    pub(crate) indirect_calls: Option<Global>,
    pub(crate) counters: Option<Counters>,
    /// Only for a GPU.
    pub(crate) printing_kernels: HashSet<Box<str>>,
}

impl Drop for LoadedImage {
    fn drop(&mut self) {
        if let Some(table) = self.indirect_calls {
            // SAFETY: it is our allocation, and the image's kernels have finished. A failure would
            // only leak it.
            let _ = unsafe {
                self.device
                    .free(MemoryKind::Device, table.address, table.bytes)
            };
        }
    }
}

impl LoadedModule {
    /// Its variables that another of the modules defines too, as inline and template variables
    /// are. Constants are the same everywhere, and under unified shared memory there is only the
    /// host's storage.
    pub fn shared_variables(&self, modules: &[Arc<Self>]) -> Vec<SharedVariable> {
        let others = || {
            modules
                .iter()
                .filter(|other| other.module.id != self.module.id)
        };
        let is_on_host = self
            .image
            .as_ref()
            .is_ok_and(|image| image.device.info().features.contains(Features::SYNCHRONOUS));
        let is_shared = |variable: &SharedVariable| {
            others().any(|other| other.globals.contains_key(&variable.host))
                && !self.module.requires_shared_memory
                && is_writable(variable.host)
                && (!is_on_host || is_writable(variable.device.0))
        };
        let variables = self
            .globals
            .iter()
            .map(|(&host, &device)| SharedVariable { host, device });
        variables.filter(is_shared).collect()
    }

    pub fn run_destructors(&self) -> Result<()> {
        let Ok(image) = &self.image else {
            return Ok(());
        };
        if self.is_destroyed.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        // SAFETY: the program linked this image, so it is trusted.
        let outcome = unsafe { image.handle.run_destructors() };
        if let Some(counters) = &image.counters {
            instrumented::write_profile(counters, &image.device, &image.handle);
        }
        match outcome {
            Err(error) if error.kind() != ErrorKind::ShutDown => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// Reads the start of a variable. Words past its end are zero.
pub(crate) fn read_words<const N: usize>(
    stream: &Stream,
    from: Global,
) -> plugin::Result<[u64; N]> {
    // Leaked on failure, since the copy may then still be queued.
    let mut words = std::mem::ManuallyDrop::new(Box::new([0u64; N]));
    let transfer = Transfer {
        direction: Direction::FromDevice,
        destination: words.as_mut_ptr() as usize,
        source: from.address.0,
        bytes: size_of::<[u64; N]>().min(from.bytes),
    };
    // SAFETY: both sides are valid, and `words` outlives the wait.
    unsafe { stream.copy(&transfer) }?;
    stream.wait()?;
    Ok(*std::mem::ManuallyDrop::into_inner(words))
}

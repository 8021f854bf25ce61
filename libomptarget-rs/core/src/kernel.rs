//! Finds a region's kernel, and remembers it.

use std::sync::Arc;

use omptarget_plugin_api::{self as plugin, client};

use crate::error::{Cause, Error, Result};
use crate::exit;
use crate::geometry::{Configuration, EnvironmentArgument, LaunchRequest};
use crate::loaded::{LoadedModule, read_words};
use crate::mapping::SharedVariable;
use crate::source::KernelName;
use crate::streams::Stream;
use crate::sync::SpinLock;

type Modules = SpinLock<Vec<Arc<LoadedModule>>>;

pub struct Kernel {
    pub name: KernelName,
    /// Those of its image.
    pub shared_variables: Vec<SharedVariable>,
    pub handle: client::Kernel,
    pub may_print: bool,
    /// `None` for bare kernels, and on a synchronous device.
    pub configuration: Option<Configuration>,
    /// The latest two answers of `resident_blocks`, with their threads and dynamic shared bytes.
    occupancy: [Option<((u32, u32), u32)>; 2],
}

impl Kernel {
    /// How many blocks of this shape the device runs at once.
    pub fn resident_blocks(&mut self, threads: u32, shared_bytes: u32) -> plugin::Result<u32> {
        let shape = (threads, shared_bytes);
        if let Some(&(_, blocks)) = self.occupancy.iter().flatten().find(|old| old.0 == shape) {
            return Ok(blocks);
        }
        // SAFETY: a cached kernel is forgotten before its module is unloaded.
        let blocks = unsafe { self.handle.resident_blocks(threads, shared_bytes) }?;
        self.occupancy = [Some((shape, blocks)), self.occupancy[0]];
        Ok(blocks)
    }
}

/// The kernels that one lane has launched, by region.
#[derive(Default)]
pub struct KernelCache {
    kernels: Vec<Kernel>,
    /// The place of the latest one, which is likely to be the next as well.
    latest: usize,
}

impl KernelCache {
    pub fn clear(&mut self) {
        self.kernels.clear();
    }

    /// After [`select`](Self::select).
    pub fn latest(&mut self) -> &mut Kernel {
        &mut self.kernels[self.latest]
    }

    /// Makes the region's kernel the latest.
    #[inline]
    pub fn select(
        &mut self,
        modules: &Modules,
        stream: &mut Stream,
        request: &LaunchRequest,
    ) -> Result<&Kernel> {
        if self
            .kernels
            .get(self.latest)
            .is_none_or(|kernel| kernel.name.id != request.region)
        {
            self.latest = match self
                .kernels
                .binary_search_by_key(&request.region, |kernel| kernel.name.id)
            {
                Ok(place) => place,
                Err(place) => {
                    self.kernels.insert(place, find(modules, stream, request)?);
                    place
                }
            };
        }
        Ok(self.latest())
    }
}

#[cold]
fn find(modules: &Modules, stream: &mut Stream, request: &LaunchRequest) -> Result<Kernel> {
    let (region, modules) = (request.region, modules.lock().clone());
    let holders: Vec<_> = modules
        .iter()
        .filter(|loaded| loaded.kernels.contains_key(&region))
        .collect();
    let Some(loaded) = holders
        .iter()
        .find(|loaded| loaded.image.is_ok())
        .or(holders.first())
    else {
        return Err(Error::refused(
            "this region is in no registered image; link with the flags and the clang version that compiled it",
        ));
    };
    let image = loaded.image.as_ref().map_err(|images| {
        Error::refused(format!(
            "no image suits this device: the region's binary holds {images}"
        ))
    })?;
    if request.environment == EnvironmentArgument::Last {
        loaded.module.note_launch_from_clang_23();
    }
    // Another thread may have loaded the module before its constructor got to `atexit`.
    if loaded.module.is_first_launch() {
        exit::watch();
    }
    let name = loaded.module.symbols[loaded.kernels[&region]].name.clone();
    let mut describe = || {
        let handle = image.handle.kernel(&name)?;
        if stream.is_synchronous() {
            return Ok((handle, None));
        }
        let environment = image.handle.global(&format!("{name}_kernel_environment"))?;
        let words = environment
            .map(|global| read_words(stream.handle(), global))
            .transpose()?;
        Ok((handle, words.map_or(Ok(None), Configuration::from_words)?))
    };
    let (handle, configuration) =
        describe().map_err(|error| Cause::Kernel(name.to_string(), error))?;
    Ok(Kernel {
        name: KernelName::new(Some(region), &name),
        shared_variables: loaded.shared_variables(&modules),
        handle,
        may_print: image.printing_kernels.contains(&name),
        configuration,
        occupancy: [None; 2],
    })
}

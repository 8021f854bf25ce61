//! An image's constructors and destructors.
//!
//! `nvlink` builds no `.init_array`. Instead LLVM emits a variable
//! `__init_array_object_<function>_<hash>_<priority>` that holds each function's address, and a
//! kernel `nvptx$device$init` that calls everything from `__init_array_start` to
//! `__init_array_end`. The host builds that array. `fini` is the same, and is walked backwards.

use omptarget_image::Variable;
use omptarget_plugin_api::{DeviceAddress, Direction, Error, Launch, MemoryKind, Result, Transfer};

use crate::memory;
use crate::module::Module;
use crate::stream::Stream;

const POINTER: usize = size_of::<u64>();

pub struct Functions {
    /// `init` or `fini`.
    phase: &'static str,
    /// The variables that hold the addresses, by rising priority.
    holders: Vec<String>,
}

impl Functions {
    pub fn find(phase: &'static str, variables: &[Variable<'_>]) -> Self {
        let prefix = format!("__{phase}_array_object_");
        let names = variables.iter().map(|variable| variable.name);
        let mut holders: Vec<_> = names
            .filter(|name| name.starts_with(&prefix))
            .map(String::from)
            .collect();
        holders.sort_by_key(|name| name.rsplit('_').next()?.parse::<u32>().ok());
        Self { phase, holders }
    }

    /// # Safety
    /// The functions are `module`'s, and it is their time to run.
    pub unsafe fn run(&self, module: &Module) -> Result<()> {
        if self.holders.is_empty() {
            return Ok(());
        }
        let context = module.handle.context;
        let stream = Stream::new(context)?;
        let bytes = self.holders.len() * POINTER;
        let array = memory::allocate(context.enter()?, MemoryKind::Device, bytes)?;
        let bounds = [array, array + bytes];
        // SAFETY: the caller's promise. The wait comes before the bounds and the array go away.
        unsafe {
            let queued = self.queue(module, &stream, &bounds);
            let finished = stream.wait();
            let freed = memory::free(context.enter()?, MemoryKind::Device, array);
            queued.and(finished).and(freed)
        }
    }

    /// # Safety
    /// `bounds` delimit room for all addresses, and stay valid until the stream has finished.
    unsafe fn queue(
        &self,
        module: &Module,
        stream: &Stream,
        bounds: &[DeviceAddress; 2],
    ) -> Result<()> {
        let phase = self.phase;
        let address_of = |name: &str| match module.global(name)? {
            Some(global) if global.bytes == POINTER => Ok(global.address.0),
            _ => Err(Error::other(format!(
                "the image lacks the pointer variable {name}"
            ))),
        };
        // SAFETY: both sides of each copy below hold one pointer.
        let copy = |direction, destination, source| unsafe {
            stream.copy(&Transfer {
                direction,
                destination,
                source,
                bytes: POINTER,
            })
        };
        for (index, holder) in self.holders.iter().enumerate() {
            copy(
                Direction::WithinDevice,
                bounds[0].0 + index * POINTER,
                address_of(holder)?,
            )?;
        }
        for (name, bound) in ["start", "end"].into_iter().zip(bounds) {
            let variable = address_of(&format!("__{phase}_array_{name}"))?;
            copy(Direction::ToDevice, variable, &raw const *bound as usize)?;
        }
        let (kernel, _) = module.kernel(&format!("nvptx$device${phase}"))?;
        // SAFETY: the kernel takes no arguments, and its array is complete.
        unsafe { kernel.launch(stream, &Launch::single_thread(&[])) }
    }
}

//! The host's side of `malloc`, `printf` and `assert`, which AMD's driver does not provide.
//!
//! The device runtime declares a variable for each service that an image uses. All images on a
//! GPU share one heap and one ring, which are made when the first of them asks.

use std::ffi::c_void;
use std::sync::OnceLock;

use omptarget_plugin_api::{Direction, Error, Global, Result, Transfer};
use parking_lot::Mutex;

use crate::copy::single_row;
use crate::gpu::Gpu;
use crate::module::Module;
use crate::output::Ring;
use crate::stream::Stream;

/// Takes the address and size of zeroed device memory.
const HEAP: &str = "__omptarget_rs_heap";
/// The same in LLVM 19's device runtime. It keeps its allocator's state in the variable, so each
/// such image needs a heap of its own.
const LLVM_HEAP: &str = "__omp_rtl_device_memory_pool";
/// Takes the address of a [`Ring`].
const OUTPUT: &str = "__omptarget_rs_output";

#[derive(Default)]
pub struct Services {
    /// Its address, once it exists. The lock also covers making the ring.
    heap: Mutex<Option<usize>>,
    ring: OnceLock<Ring>,
}

impl Services {
    pub fn connect(&self, module: &Module) -> Result<()> {
        let gpu = module.gpu;
        let mut heap = self.heap.lock();
        if let Some(variable) = module.global(HEAP)? {
            let address = heap.map_or_else(|| make_heap(gpu), Ok)?;
            *heap = Some(address);
            write(gpu, variable, &[address, gpu.platform.options.heap_bytes])?;
        }
        if let Some(variable) = module.global(LLVM_HEAP)? {
            write(
                gpu,
                variable,
                &[make_heap(gpu)?, gpu.platform.options.heap_bytes],
            )?;
        }
        if let Some(variable) = module.global(OUTPUT)? {
            let ring = match self.ring.get() {
                Some(ring) => ring,
                None => {
                    let ring = make_ring(gpu)?;
                    self.ring.get_or_init(|| ring)
                }
            };
            write(gpu, variable, &[ring.address()])?;
        }
        Ok(())
    }

    /// Prints what kernels have written since the last call.
    #[inline]
    pub fn print_output(&self) {
        // A forked child lacks the ring's pages.
        if let Some(ring) = self
            .ring
            .get()
            .filter(|_| crate::fault::check_process().is_ok())
        {
            ring.print();
        }
    }
}

fn zeroed(gpu: &Gpu, bytes: usize) -> Result<usize> {
    let (address, driver) = (gpu.pool.allocate(bytes)?, gpu.agent.driver);
    // SAFETY: the memory is ours, and a whole number of words.
    unsafe { driver.hsa_amd_memory_fill(address as *mut c_void, 0, bytes / 4) }?;
    Ok(address)
}

fn make_heap(gpu: &Gpu) -> Result<usize> {
    let bytes = gpu.platform.options.heap_bytes;
    zeroed(gpu, bytes).map_err(|cause| {
        Error::new(
            cause.kind(),
            format!("cannot make a heap of LIBOMPTARGET_HEAP_SIZE={bytes}: {cause}"),
        )
    })
}

fn make_ring(gpu: &Gpu) -> Result<Ring> {
    let pool = &gpu.platform.host_pool;
    let counters = match gpu.agent.has_atomics_on(pool)? {
        true => None,
        false => Some(zeroed(gpu, 2 * size_of::<u64>())?),
    };
    Ring::allocate(pool, gpu.platform.options.output_bytes, counters)
}

fn write(gpu: &'static Gpu, variable: Global, words: &[usize]) -> Result<()> {
    let bytes = size_of_val(words);
    if variable.bytes != bytes {
        return Err(Error::other(
            "the image's device runtime is newer than this library",
        ));
    }
    let (destination, source) = (variable.address.0, words.as_ptr() as usize);
    let stream = Stream::new(gpu)?;
    let mut timeline = stream.timeline();
    // SAFETY: both sides have this size, and we wait.
    unsafe {
        timeline.copy(single_row(&Transfer {
            direction: Direction::ToDevice,
            destination,
            source,
            bytes,
        }))
    }?;
    timeline.wait()
}

//! Loading images and finding their symbols.

use super::write_text;
use crate::device::SHARED_PER_TEAM;
use crate::driver::{Driver, Function, Handle, LoadedModule};
use crate::entry::{Out, exports};
use crate::error::{Code, Result, invalid, require};
use crate::image::Image;
use crate::queue::Work;
use omptarget_sim_ptx::{LoadError, Module, Program};
use std::ffi::{CStr, c_char};
use std::sync::Arc;

const ERROR_LOG_BUFFER: u32 = 5;
const ERROR_LOG_BUFFER_SIZE: u32 = 6;

/// The newest PTX that a driver compiles. Each CUDA release since 11.0 is paired with one.
fn newest_ptx(driver_version: u32) -> (u32, u32) {
    (driver_version / 1000 - 4, driver_version % 1000 / 10)
}

impl Driver {
    /// # Safety
    /// As for `Image::read`, unless `image` is null.
    unsafe fn load(&mut self, result: Out<Handle>, image: *const u8) -> Result {
        let device = self.current()?;
        result.check()?;
        require(!image.is_null(), "the image is null")?;
        // SAFETY: the caller's promise covers it.
        let image = unsafe { Image::read(image) }?;
        let program = Program::parse(&image.ptx)
            .map_err(|error| Code::InvalidPtx.because(error.to_string()))?;
        if image.cubin.is_none() && program.version > newest_ptx(self.version) {
            let (major, minor) = program.version;
            return Err(Code::UnsupportedPtxVersion
                .because(format!("PTX {major}.{minor} is newer than the driver")));
        }
        image.check_target(program.target, self.devices[device].architecture)?;
        let mut module =
            Module::load(&program, &image.lines, &mut self.memory, device).map_err(|error| {
                match error {
                    LoadError::Invalid(reason) => Code::InvalidPtx.because(reason),
                    LoadError::OutOfMemory => Code::OutOfMemory.into(),
                }
            })?;
        for (name, bytes) in &image.bounded_stacks {
            let mut kernels = module.kernels.iter_mut();
            if let Some(kernel) = kernels.find(|it| it.name == *name) {
                // Our frames are not ptxas's, so they come on top.
                kernel.least_stack_size = kernel.stack_size + bytes;
            }
        }
        let handle = self.new_handle();
        self.modules.insert(
            handle,
            LoadedModule {
                device,
                module: Arc::new(module),
            },
        );
        result.set(handle)
    }

    fn module(&self, handle: Handle) -> Result<&Arc<Module>> {
        let found = self.modules.get(&handle).ok_or_else(|| {
            Code::InvalidHandle
                .because(format!("{handle:#x} is not a module, or has been unloaded"))
        })?;
        self.require_current(found.device, "module")
            .map(|()| &found.module)
    }
}

/// # Safety
/// `name` must be a C string, or null.
unsafe fn symbol_name<'a>(name: *const c_char) -> Result<&'a str> {
    require(!name.is_null(), "the name is null")?;
    // SAFETY: the caller's promise covers it.
    unsafe { CStr::from_ptr(name) }
        .to_str()
        .map_err(|_| Code::NotFound.into())
}

exports! {
    Health fn cuModuleLoadData(driver, module: Out<Handle>, image: *const u8) {
        // SAFETY: the caller passes a whole image.
        unsafe { driver.load(module, image) }
    }

    /// Of the options, only the error log has an effect.
    Health fn cuModuleLoadDataEx(driver, module: Out<Handle>, image: *const u8, count: u32, options: *const u32, values: *mut usize) {
        require(count == 0 || !options.is_null() && !values.is_null(), "the options are null")?;
        // SAFETY: the caller passes a whole image, `count` options, and a log of the size it gives.
        unsafe {
            let value = |option| (0..count as usize).find(|&index| *options.add(index) == option).map(|index| values.add(index));
            let outcome = driver.load(module, image);
            if let (Some(log), Some(size)) = (value(ERROR_LOG_BUFFER), value(ERROR_LOG_BUFFER_SIZE)) && *log != 0 && *size as u32 > 0 {
                let reason = outcome.as_ref().err().and_then(|error| error.reason.as_deref());
                *size = write_text(*log as *mut c_char, *size as u32 as usize, reason.unwrap_or_default());
            }
            outcome
        }
    }

    Health fn cuModuleUnload(driver, handle: Handle) {
        let module = driver.module(handle)?.clone();
        if driver.queues.all_work().any(|work| matches!(work, Work::Kernel { module, .. } if *module == handle)) {
            return Err(invalid("kernels of this module are still queued; wait for them first"));
        }
        module.free_globals(&mut driver.memory);
        driver.modules.remove(&handle);
        driver.functions.retain(|_, function| function.module != handle);
        Ok(())
    }

    Health fn cuModuleGetGlobal_v2(driver, address: Out<u64>, size: Out<u64>, module: Handle, name: *const c_char) {
        // SAFETY: the caller passes a C string.
        let range = driver.module(module)?.global(unsafe { symbol_name(name) }?).ok_or(Code::NotFound)?;
        address.set_if_wanted(range.start);
        size.set_if_wanted(range.end - range.start);
        Ok(())
    }

    Health fn cuModuleGetFunction(driver, function: Out<Handle>, module: Handle, name: *const c_char) {
        // SAFETY: the caller passes a C string.
        let (name, kernels) = (unsafe { symbol_name(name) }?, &driver.module(module)?.kernels);
        let kernel = kernels.iter().position(|kernel| kernel.name == name).ok_or(Code::NotFound)?;
        let max_dynamic_shared = SHARED_PER_TEAM.saturating_sub(kernels[kernel].shared_size);
        if let Some((&known, _)) = driver.functions.iter().find(|(_, known)| (known.module, known.kernel) == (module, kernel)) {
            return function.set(known);
        }
        let handle = driver.new_handle();
        driver.functions.insert(handle, Function { module, kernel, max_dynamic_shared });
        function.set(handle)
    }
}

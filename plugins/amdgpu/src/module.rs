//! Loaded code objects.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr;

use omptarget_image::{Image, ImageError};
use omptarget_plugin_api::{DeviceAddress, Error, Global, Launch, Result};

use crate::agent::number;
use crate::driver::output;
use crate::fault;
use crate::gpu::Gpu;
use crate::kernel::{Kernel, Shape};
use crate::stream::Stream;
use crate::sys::*;

// The loader runs neither. The linker builds these kernels if an image needs them.
pub const CONSTRUCTORS: &str = "amdgcn.device.init";
pub const DESTRUCTORS: &str = "amdgcn.device.fini";

pub struct Module {
    pub gpu: &'static Gpu,
    kernels: HashMap<String, Shape>,
    // Each of these three must outlive the one before it. A zero handle is one not yet made.
    executable: hsa_executable_t,
    reader: hsa_code_object_reader_t,
    image: Box<[u8]>,
}

impl Module {
    /// # Safety
    /// The image is trusted code.
    pub unsafe fn load(gpu: &'static Gpu, bytes: &[u8]) -> Result<Self> {
        fault::check()?;
        let unreadable = |cause: ImageError| Error::other(cause.to_string());
        let kernels = Image::parse(bytes)
            .map_err(unreadable)?
            .kernels()
            .map_err(unreadable)?;
        let mut module = Self {
            gpu,
            kernels: kernels
                .iter()
                .map(|kernel| Ok((kernel.name.into(), Shape::new(kernel)?)))
                .collect::<Result<_>>()?,
            executable: Default::default(),
            reader: Default::default(),
            image: bytes.into(),
        };
        let Self {
            executable,
            reader,
            image,
            ..
        } = &mut module;
        let (driver, agent) = (gpu.agent.driver, gpu.agent.raw);
        let profile = gpu.agent.number(HSA_AGENT_INFO_PROFILE)? as hsa_profile_t;
        let no_options = c"".as_ptr();
        // SAFETY: the caller's promise, and parsing has checked the image's offsets.
        unsafe {
            driver.hsa_code_object_reader_create_from_memory(
                image.as_ptr().cast(),
                image.len(),
                reader,
            )?;
            driver.hsa_executable_create_alt(
                profile,
                HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                no_options,
                executable,
            )?;
            driver
                .hsa_executable_load_agent_code_object(
                    *executable,
                    agent,
                    *reader,
                    no_options,
                    ptr::null_mut(),
                )
                .map_err(|failure| {
                    let hint = match failure.status {
                        HSA_STATUS_ERROR_INVALID_CODE_OBJECT => {
                            " (ROCm before 6.2 needs -mcode-object-version=5)"
                        }
                        _ => "",
                    };
                    let error = Error::from(failure);
                    Error::new(error.kind(), format!("{error}{hint}"))
                })?;
            driver.hsa_executable_freeze(*executable, no_options)?;
        }
        gpu.services.connect(&module)?;
        Ok(module)
    }

    /// A way to read the named symbol's attributes, if there is such a symbol.
    fn symbol(
        &self,
        name: &str,
    ) -> Result<Option<impl Fn(hsa_executable_symbol_info_t) -> Result<u64> + use<>>> {
        fault::check_process()?;
        let Some(name) = CString::new(name).ok().filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        let (driver, agent) = (self.gpu.agent.driver, self.gpu.agent.raw);
        // SAFETY: the executable is frozen, and the pointers are valid.
        match output(|symbol| unsafe {
            driver.hsa_executable_get_symbol_by_name(self.executable, name.as_ptr(), &agent, symbol)
        }) {
            Ok(symbol) => Ok(Some(move |attribute| {
                // SAFETY: `number` leaves room for the value.
                Ok(number(|value| unsafe {
                    driver.hsa_executable_symbol_get_info(symbol, attribute, value)
                })?)
            })),
            Err(failure) if failure.status == HSA_STATUS_ERROR_INVALID_SYMBOL_NAME => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    pub fn global(&self, name: &str) -> Result<Option<Global>> {
        match self.symbol(name)? {
            Some(get)
                if get(HSA_EXECUTABLE_SYMBOL_INFO_TYPE)? == HSA_SYMBOL_KIND_VARIABLE.into() =>
            {
                Ok(Some(Global {
                    address: DeviceAddress(
                        get(HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)? as usize
                    ),
                    bytes: get(HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE)? as usize,
                }))
            }
            _ => Ok(None),
        }
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        match (self.kernels.get(name), self.symbol(&format!("{name}.kd"))?) {
            (Some(shape), Some(get)) => Ok(Kernel::new(
                self.gpu,
                shape.clone(),
                get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?,
            )),
            _ => Err(Error::other(format!(
                "the image has no kernel named {name}"
            ))),
        }
    }

    /// Runs [`CONSTRUCTORS`] or [`DESTRUCTORS`], if the image has any.
    ///
    /// # Safety
    /// It is their time to run.
    pub unsafe fn run(&self, name: &str) -> Result<()> {
        if !self.kernels.contains_key(name) {
            return Ok(());
        }
        let (kernel, stream) = (self.kernel(name)?, Stream::new(self.gpu)?);
        let mut timeline = stream.timeline();
        // SAFETY: the caller's promise; these kernels take no arguments.
        unsafe { kernel.launch(&mut timeline, &Launch::single_thread(&[])) }?;
        timeline.wait()
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // After a fault its kernels may never finish, so everything stays.
        if fault::check().is_err() {
            return std::mem::forget(std::mem::take(&mut self.image));
        }
        let driver = self.gpu.agent.driver;
        // SAFETY: we own both, and the module's kernels have finished.
        unsafe {
            if self.executable.handle != 0 {
                let _ = driver.hsa_executable_destroy(self.executable);
            }
            if self.reader.handle != 0 {
                let _ = driver.hsa_code_object_reader_destroy(self.reader);
            }
        }
    }
}

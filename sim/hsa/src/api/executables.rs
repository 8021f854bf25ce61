//! Code object readers, executables and their symbols.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use omptarget_sim_core::memory::host_has;

use super::{Answer, List, Out};
use crate::agent::Agent;
use crate::entry::exports;
use crate::loader::{Executable, Image, Symbol};
use crate::runtime::{Handle, Runtime};
use crate::status::{Result, Status};

exports! {
    fn hsa_code_object_reader_create_from_memory(runtime, image: u64, size: u64, reader: Out<Handle>) {
        runtime.create_reader(image, size, &reader)
    }

    /// The older way to make a reader.
    fn hsa_code_object_deserialize(runtime, image: u64, size: u64, _options: *const c_char, reader: Out<Handle>) {
        runtime.create_reader(image, size, &reader)
    }

    fn hsa_code_object_reader_destroy | hsa_code_object_destroy(runtime, reader: Handle) {
        runtime.objects.readers.remove(&reader).ok_or(Status::InvalidReader)?;
        // ROCr minds only under a debugger, and LLVM's own plugin does this.
        let in_use = runtime.objects.executables.values().any(|executable| executable.readers.contains(&reader));
        if in_use && runtime.settings.strict {
            runtime.warn("a code object reader is destroyed before its executable");
        }
        Ok(())
    }

    fn hsa_executable_create_alt(runtime, profile: u32, rounding: u32, _options: *const c_char, executable: Out<Handle>) {
        executable.check()?;
        Status::InvalidArgument.unless(profile <= 1 && rounding <= 2, "the profile or the rounding mode is unknown")?;
        let handle = runtime.new_handle();
        runtime.objects.executables.insert(handle, Executable::default());
        executable.set(handle)
    }

    fn hsa_executable_load_agent_code_object(runtime, handle: Handle, agent: Handle, reader: Handle, _options: *const c_char, loaded: Out<Handle>) {
        let base = runtime.load(handle, agent, reader)?;
        let _optional = loaded.set(base);
        Ok(())
    }

    fn hsa_executable_load_code_object(runtime, handle: Handle, agent: Handle, reader: Handle, _options: *const c_char) {
        runtime.load(handle, agent, reader).map(drop)
    }

    fn hsa_executable_freeze(runtime, executable: Handle, _options: *const c_char) {
        let executable = runtime.executable(executable)?;
        Status::FrozenExecutable.unless(!executable.frozen, "the executable is frozen already")?;
        if let Some(name) = executable.images.iter().find_map(|image| image.undefined.as_ref()) {
            return Err(Status::VariableUndefined.because(format!("nothing defines {name}")));
        }
        executable.frozen = true;
        Ok(())
    }

    fn hsa_executable_validate(runtime, executable: Handle, problems: Out<u32>) {
        let images = &runtime.executable(executable)?.images;
        problems.set(images.iter().filter(|image| image.undefined.is_some()).count() as u32)
    }

    fn hsa_executable_destroy(runtime, executable: Handle) {
        runtime.take_packets();
        let bases: Vec<_> = runtime.executable(executable)?.images.iter().map(|image| image.base).collect();
        let running = bases.iter().any(|&base| runtime.objects.work.uses_image(base));
        Status::ResourceFree.unless(!running, "a kernel of the executable has not finished")?;
        bases.into_iter().for_each(|base| runtime.memory.free(base));
        runtime.objects.executables.remove(&executable);
        Ok(())
    }

    /// Every symbol of a code object belongs to an agent, so none is found without one.
    fn hsa_executable_get_symbol_by_name(runtime, executable: Handle, name: *const c_char, agent: List<Handle>, result: Out<Handle>) {
        Status::InvalidArgument.unless(!name.is_null(), "the name is null")?;
        // SAFETY: the caller gives a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let gpu = Agent::find(&runtime.profile, agent.one().map_err(|_| Status::InvalidSymbolName)?)?.gpu();
        let images = runtime.executable(executable)?.images.iter().filter(|image| Some(image.gpu) == gpu);
        let symbol = images.flat_map(|image| &image.symbols).find(|symbol| symbol.name == name);
        result.set(std::ptr::from_ref(symbol.ok_or(Status::InvalidSymbolName)?) as Handle)
    }

    fn hsa_executable_symbol_get_info(runtime, symbol: Handle, attribute: u32, answer: Answer) {
        let (executable, image, symbol) = runtime.symbol(symbol).ok_or(Status::InvalidSymbol)?;
        let kernel = image.kernels.get(&symbol.address).filter(|kernel| kernel.metadata.symbol == symbol.name);
        let address = if executable.frozen { symbol.address } else { 0 };
        match (attribute, kernel.map(|kernel| kernel.descriptor)) {
            (0, _) => answer.give(u32::from(kernel.is_some())),                  // TYPE
            (1, _) => answer.give(symbol.name.len() as u32),                     // NAME_LENGTH
            (2, _) => answer.give_bytes(symbol.name.as_bytes()),                 // NAME
            (9, None) => answer.give(symbol.size as u32),                        // VARIABLE_SIZE
            (21, None) | (22, Some(_)) => answer.give(address),                  // VARIABLE_ADDRESS, KERNEL_OBJECT
            (11, Some(kernel)) => answer.give(kernel.kernarg_size),              // KERNARG_SEGMENT_SIZE
            (12, Some(_)) => answer.give(16u32),                                 // KERNARG_SEGMENT_ALIGNMENT
            (13, Some(kernel)) => answer.give(kernel.group_size),                // GROUP_SEGMENT_SIZE
            (14, Some(kernel)) => answer.give(kernel.private_size),              // PRIVATE_SEGMENT_SIZE
            (15, Some(kernel)) => answer.give(kernel.uses_dynamic_stack()),      // DYNAMIC_CALLSTACK
            _ => Err(Status::InvalidArgument.into()),
        }
    }
}

/// LLVM's plugin looks these up when it loads, and never calls them.
macro_rules! not_implemented {
    ($($name:ident)*) => {
        exports! { $(fn $name(_) { Err(Status::Error.because("the simulator does not implement this function")) })* }
    };
}

not_implemented! { hsa_executable_create hsa_executable_iterate_symbols hsa_memory_copy }

impl Runtime {
    fn create_reader(&mut self, image: u64, size: u64, reader: &Out<Handle>) -> Result {
        reader.check()?;
        Status::InvalidArgument.unless(image != 0 && size != 0, "the image is empty")?;
        let handle = self.new_handle();
        self.objects
            .readers
            .insert(handle, image..image.saturating_add(size));
        reader.set(handle)
    }

    /// Returns the address of the loaded image.
    fn load(&mut self, handle: Handle, agent: Handle, reader: Handle) -> Result<u64> {
        Status::FrozenExecutable.unless(
            !self.executable(handle)?.frozen,
            "nothing can be loaded after the freeze",
        )?;
        let gpu = Agent::find_gpu(&self.profile, agent)?;
        let range = self
            .objects
            .readers
            .get(&reader)
            .ok_or(Status::InvalidReader)?;
        let size = range.end - range.start;
        Status::InvalidCodeObject.unless(
            host_has(range.start, size),
            "the reader's image is no longer mapped",
        )?;
        // SAFETY: the image must outlive its reader.
        let file = unsafe { std::slice::from_raw_parts(range.start as *const u8, size as usize) };
        let image = Image::load(file, gpu, &self.profile, &mut self.memory)?;
        let base = image.base;
        let executable = self.executable(handle)?;
        executable.images.push(Arc::new(image));
        executable.readers.push(reader);
        Ok(base)
    }

    fn executable(&mut self, handle: Handle) -> Result<&mut Executable> {
        let missing =
            || Status::InvalidExecutable.because(format!("{handle:#x} is not an executable"));
        self.objects
            .executables
            .get_mut(&handle)
            .ok_or_else(missing)
    }

    /// A symbol's handle is where its record is.
    fn symbol(&self, handle: Handle) -> Option<(&Executable, &Image, &Symbol)> {
        self.objects.executables.values().find_map(|executable| {
            executable.images.iter().find_map(|image| {
                let index = (handle as usize).checked_sub(image.symbols.as_ptr().addr())?
                    / size_of::<Symbol>();
                Some((executable, &**image, image.symbols.get(index)?))
            })
        })
    }
}

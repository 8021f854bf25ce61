//! Asking about kernels, and launching them.

use crate::device::{self, MAX_GRID, MAX_STACK, MAX_TEAM, MAX_THREADS_PER_TEAM, MULTIPROCESSORS};
use crate::driver::{Driver, Function, Handle};
use crate::entry::{Out, exports};
use crate::error::{Code, Result, invalid, require};
use crate::queue::{self, Work};
use omptarget_sim_core::Rng;
use omptarget_sim_core::memory::View;
use omptarget_sim_ptx::{Kernel, Launch, LaunchShape};

const MAX_DYNAMIC_SHARED_SIZE: u32 = 8;
const PREFERRED_SHARED_CARVEOUT: u32 = 9;

fn max_threads(kernel: &Kernel) -> u32 {
    kernel
        .max_threads
        .unwrap_or(u32::MAX)
        .min(MAX_THREADS_PER_TEAM)
}

impl Driver {
    fn function(&self, handle: Handle) -> Result<(&Function, &Kernel)> {
        let function = self.functions.get(&handle);
        let function = function.ok_or_else(|| {
            Code::InvalidHandle.because(format!(
                "{handle:#x} is not a function, or its module has been unloaded"
            ))
        })?;
        Ok((
            function,
            &self.modules[&function.module].module.kernels[function.kernel],
        ))
    }

    fn teams_per_multiprocessor(
        &self,
        handle: Handle,
        threads: u32,
        dynamic_shared: u64,
    ) -> Result<u32> {
        let (function, kernel) = self.function(handle)?;
        let fits = threads <= max_threads(kernel) && dynamic_shared <= function.max_dynamic_shared;
        Ok(if fits {
            device::occupancy(threads, kernel.shared_size + dynamic_shared)
        } else {
            0
        })
    }

    fn shape(
        &self,
        handle: Handle,
        grid: [u32; 3],
        team: [u32; 3],
        dynamic_shared: u32,
    ) -> Result<LaunchShape> {
        let (function, kernel) = self.function(handle)?;
        let device = self.modules[&function.module].device;
        let refuse = |code: Code, reason: String| {
            Err(code.because(format!("kernel {}: {reason}", kernel.name)))
        };
        let within = |sizes: [u32; 3], limits: [u32; 3]| {
            sizes
                .iter()
                .zip(limits)
                .all(|(size, limit)| (1..=limit).contains(size))
        };
        if !within(grid, MAX_GRID) || !within(team, MAX_TEAM) {
            return refuse(
                Code::InvalidValue,
                format!(
                    "a grid of {grid:?} with blocks of {team:?} is outside the device's limits"
                ),
            );
        }
        let threads = team.iter().product();
        if threads > max_threads(kernel) {
            return refuse(
                Code::InvalidValue,
                format!(
                    "{threads} threads are more than its limit of {}",
                    max_threads(kernel)
                ),
            );
        }
        if kernel.shared_size > device::SHARED_PER_TEAM
            || u64::from(dynamic_shared) > function.max_dynamic_shared
        {
            let (fixed, allowed) = (kernel.shared_size, function.max_dynamic_shared);
            return refuse(
                Code::InvalidValue,
                format!(
                    "too much shared memory: {fixed} static bytes, and {dynamic_shared} dynamic ones of {allowed} allowed"
                ),
            );
        }
        if kernel.parameter_size() > if self.version >= 12010 { 32764 } else { 4096 } {
            return refuse(
                Code::InvalidValue,
                format!(
                    "{} bytes of parameters are too many",
                    kernel.parameter_size()
                ),
            );
        }
        if kernel.stack_size > MAX_STACK {
            return refuse(
                Code::LaunchOutOfResources,
                format!(
                    "it needs {} bytes of stack a thread, and the limit is {MAX_STACK}",
                    kernel.stack_size
                ),
            );
        }
        Ok(LaunchShape {
            device,
            grid,
            team,
            dynamic_shared,
            // nvlink records no size for a stack that it cannot bound, so the driver has only the limit.
            stack_size: if kernel.dynamic_stack {
                (self.devices[device].state.stack_limit).max(kernel.least_stack_size)
            } else {
                kernel.stack_size
            },
            multiprocessors: MULTIPROCESSORS,
            resident_teams: MULTIPROCESSORS
                * self.teams_per_multiprocessor(handle, threads, dynamic_shared.into())?,
            seed: self.settings.seed,
        })
    }
}

/// Copies the arguments from whichever of the two forms is given.
///
/// # Safety
/// The pointers must be as `cuLaunchKernel` describes them.
unsafe fn arguments(
    kernel: &Kernel,
    pointers: *const *const u8,
    mut extra: *const usize,
) -> Result<Vec<u8>> {
    let size = kernel.parameter_size();
    require(
        pointers.is_null() || extra.is_null(),
        "both kernelParams and extra are given",
    )?;
    // SAFETY: the caller passes a pointer for each parameter, or a list of pairs that ends in 0.
    unsafe {
        if extra.is_null() {
            require(
                !pointers.is_null() || size == 0,
                "the kernel has parameters, and none is given",
            )?;
            let mut bytes = vec![0; size];
            for (index, parameter) in kernel.parameters.iter().enumerate() {
                let argument = *pointers.add(index);
                require(!argument.is_null(), "a pointer in kernelParams is null")?;
                argument.copy_to(bytes[parameter.offset..].as_mut_ptr(), parameter.size);
            }
            return Ok(bytes);
        }
        let (mut buffer, mut length) = (std::ptr::null(), 0);
        while *extra != 0 {
            match (*extra, *extra.add(1)) {
                (1, address) => buffer = address as *const u8,
                (2, address) if address != 0 => length = *(address as *const usize),
                (key, _) => {
                    return Err(invalid(format!(
                        "the entry of extra with key {key} is not valid"
                    )));
                }
            }
            extra = extra.add(2);
        }
        if length != size || buffer.is_null() && size > 0 {
            let code = if length > size {
                Code::LaunchOutOfResources
            } else {
                Code::InvalidValue
            };
            return Err(code.because(format!(
                "kernel {} takes {size} bytes of arguments, and {length} are given",
                kernel.name
            )));
        }
        Ok(if size == 0 {
            Vec::new()
        } else {
            std::slice::from_raw_parts(buffer, size).to_vec()
        })
    }
}

exports! {
    Health fn cuFuncGetAttribute(driver, value: Out<i32>, attribute: u32, handle: Handle) {
        let (function, kernel) = driver.function(handle)?;
        value.set(match attribute {
            0 => max_threads(kernel) as i32,
            1 => kernel.shared_size as i32,
            3 => kernel.stack_size as i32,
            4 => device::REGISTERS_PER_THREAD as i32,
            5 | 6 => driver.devices[driver.modules[&function.module].device].architecture.number as i32,
            MAX_DYNAMIC_SHARED_SIZE => function.max_dynamic_shared as i32,
            PREFERRED_SHARED_CARVEOUT => -1,
            2 | 7 | 10..=15 => 0,
            _ => return Err(invalid(format!("there is no attribute {attribute}"))),
        })
    }

    Health fn cuFuncSetAttribute(driver, handle: Handle, attribute: u32, value: i32) {
        let room = device::SHARED_PER_TEAM_ON_REQUEST.saturating_sub(driver.function(handle)?.1.shared_size);
        match attribute {
            MAX_DYNAMIC_SHARED_SIZE if (0..=room as i32).contains(&value) => {
                driver.functions.entry(handle).and_modify(|function| function.max_dynamic_shared = value as u64);
                Ok(())
            }
            MAX_DYNAMIC_SHARED_SIZE => Err(invalid(format!("{value} bytes of dynamic shared memory are asked for, and {room} are possible"))),
            PREFERRED_SHARED_CARVEOUT => Ok(()),
            _ => Err(invalid(format!("attribute {attribute} cannot be set"))),
        }
    }

    /// Callers count the parameters by asking until it fails, so that is not reported.
    Health fn cuFuncGetParamInfo(driver, handle: Handle, index: usize, offset: Out<usize>, size: Out<usize>) {
        driver.require_version(12040)?;
        let parameter = driver.function(handle)?.1.parameters.get(index).ok_or(Code::InvalidValue)?;
        size.set_if_wanted(parameter.size);
        offset.set(parameter.offset)
    }

    Health fn cuOccupancyMaxActiveBlocksPerMultiprocessor(driver, teams: Out<u32>, handle: Handle, threads: i32, dynamic_shared: u64) {
        require(threads > 0, "the block size must be positive")?;
        teams.set(driver.teams_per_multiprocessor(handle, threads as u32, dynamic_shared)?)
    }

    Health fn cuOccupancyMaxPotentialBlockSize(driver, grid: Out<u32>, team: Out<u32>, handle: Handle, shared_for: Option<extern "C" fn(u32) -> u64>, dynamic_shared: u64, limit: u32) {
        let largest = max_threads(driver.function(handle)?.1).min(if limit == 0 { u32::MAX } else { limit });
        let mut best = (0, 0);
        for threads in (32..largest).step_by(32).chain([largest]) {
            let teams = driver.teams_per_multiprocessor(handle, threads, shared_for.map_or(dynamic_shared, |shared_for| shared_for(threads)))?;
            if teams > 0 && teams * threads >= best.0 * best.1 {
                best = (teams, threads);
            }
        }
        grid.set(best.0 * MULTIPROCESSORS)?;
        team.set(best.1)
    }

    /// Only the default stream needs a current context: any other brings its own.
    Health fn cuLaunchKernel(driver, handle: Handle, grid_x: u32, grid_y: u32, grid_z: u32, team_x: u32, team_y: u32, team_z: u32,
        dynamic_shared: u32, stream: Handle, pointers: *const *const u8, extra: *const usize) {
        let stream = driver.stream(stream)?;
        let shape = driver.shape(handle, [grid_x, grid_y, grid_z], [team_x, team_y, team_z], dynamic_shared)?;
        if driver.queues.stream(stream).device != shape.device {
            return Err(Code::InvalidHandle.because("the function and the stream are of different contexts"));
        }
        let rng = Rng::new(driver.rng.bits());
        let (function, kernel) = driver.function(handle)?;
        // SAFETY: the caller passes the arguments in one of the two forms.
        let arguments = unsafe { arguments(kernel, pointers, extra) }?;
        let (device, module) = (shape.device, function.module);
        let view = View::new(device, driver.devices[device].state.peers, driver.settings.unified_memory);
        let mut launch = Box::new(Launch::new(driver.modules[&module].module.clone(), function.kernel, shape, arguments, view, rng));
        launch.offer_to_checker();
        let state = &mut driver.devices[device].state;
        state.heap_in_use |= launch.kernel().uses_heap;
        state.printf_in_use |= launch.kernel().uses_printf;
        driver.kernel_figures.entry(launch.kernel().name.clone()).or_default().launches += 1;
        let work = Work::Kernel { launch, module, stuck_since: None, overtaken_by: Vec::new() };
        queue::enqueue(driver, stream, work).map(drop)
    }
}

//! Kernels with a main thread, which wakes the team's other threads for each parallel region.
//!
//! flang gives those threads nothing to run, so such a region is skipped. It avoids that for one
//! parallel loop inside `teams distribute` by having every thread run the statements around it.

use std::collections::HashSet;

use anyhow::Result;

use super::kernels::{
    GENERIC, GENERIC_AS_SPMD, Kernel, calls_in_one_thread, may_start_threads, parallel, setting,
};
use crate::mend::flang::NEEDS_MAIN_THREAD;
use crate::mend::llvm::{Linkage, Module, Value};
use crate::mend::{Compilation, Device};

const MOST_THREADS: u64 = 1024;

pub fn start_workers(module: &mut Module, compilation: &Compilation) -> Result<()> {
    let marks = module.calls_of(NEEDS_MAIN_THREAD);
    let marked: HashSet<_> = marks.iter().map(|mark| mark.function()).collect();
    marks.into_iter().for_each(Value::erase);

    let starting_threads = calls_in_one_thread(module).reaching(may_start_threads);
    let mut with_no_workers = HashSet::new();
    for kernel in Kernel::all(module) {
        let mode = kernel.get(setting::MODE);
        if mode != GENERIC && mode != GENERIC_AS_SPMD && !marked.contains(&kernel.function) {
            with_no_workers.extend(
                module
                    .defined_functions()
                    .filter(|&part| kernel.has_part(part)),
            );
            continue;
        }
        make_generic(module, &kernel);
        if starting_threads.contains(&kernel.function) {
            make_room_for_main_thread(module, &kernel, compilation.device);
        }
    }
    for call in module.calls_of(parallel::NAME) {
        if !with_no_workers.contains(&call.function()) {
            call.set_operand(
                parallel::WRAPPER,
                wrapper_of(module, call.operand(parallel::BODY)),
            );
        }
    }
    Ok(())
}

/// The optimiser may still find that all threads can run it.
fn make_generic(module: &Module, kernel: &Kernel) {
    kernel.set(setting::MODE, GENERIC);
    kernel.set(setting::NEEDS_WORKER_LOOP, 1);
    if let Some(mode) = module.variable(&format!("{}_exec_mode", kernel.function.name())) {
        mode.set_initializer(mode.content_type().constant(GENERIC));
    }
}

/// The main thread has a warp to itself, which must not count against `thread_limit` or `num_threads`.
fn make_room_for_main_thread(module: &Module, kernel: &Kernel, device: Device) {
    let most = kernel.get(setting::MAX_THREADS);
    if !(1..MOST_THREADS).contains(&most) {
        return;
    }
    let (warp, attribute, start) = match device {
        Device::Amd => (64, "amdgpu-flat-work-group-size", "1,"),
        _ => (32, "nvvm.maxntid", ""),
    };
    let most = (most + warp).min(MOST_THREADS);
    kernel.set(setting::MAX_THREADS, most);
    for part in module
        .defined_functions()
        .filter(|&part| kernel.has_part(part))
    {
        for (key, start) in [(attribute, start), ("omp_target_thread_limit", "")] {
            if part.text_attribute(key).is_some() {
                module.set_text_attribute(part, key, &format!("{start}{most}"));
            }
        }
    }
}

/// What a worker calls, with its number: that fetches the region's arguments and runs `body`.
fn wrapper_of(module: &Module, body: Value) -> Value {
    let (number, pointer) = (module.integer(32), module.pointer());
    let kind = module.void().function(&[module.integer(16), number]);
    let wrapper = module.add_function(&format!("{}.wrapper", body.name()), kind);
    wrapper.set_linkage(Linkage::Internal);
    // Without the same processor, the body could not be inlined here.
    for key in ["target-cpu", "target-features"] {
        if let Some(value) = body.text_attribute(key) {
            module.set_text_attribute(wrapper, key, &value);
        }
    }
    let code = module.in_new_block(wrapper);
    let [thread, bound, list] = [number, number, pointer].map(|kind| code.variable(kind, 8));
    code.store(wrapper.parameters()[1], thread);
    code.store(number.zero(), bound);
    code.call("__kmpc_get_shared_variables", module.void(), &[list]);
    let list = code.load(pointer, list);
    let mut arguments = vec![thread, bound];
    let shared = 0..(body.parameters().len() - arguments.len()) as u64;
    arguments.extend(shared.map(|index| code.load(pointer, code.element(pointer, list, index))));
    code.call(&body.name(), module.void(), &arguments);
    code.return_nothing();
    wrapper
}

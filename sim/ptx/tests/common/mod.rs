//! Runs a kernel's body over one buffer.

use omptarget_sim_core::memory::{CUDA_ADDRESSES, Kind, Memory, View};
use omptarget_sim_core::{Fault, Rng};
use omptarget_sim_ptx::{
    Heap, Launch, LaunchShape, Machine, Module, Program, Progress, SourceLines,
};
use std::sync::Arc;

/// `body` finds the buffer's address in `%data`, its thread's number in the grid in `%id`, and
/// the address of that thread's word in `%mine`.
pub fn module(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n{declarations}
        .entry test(.param .u64 buffer) {{
            .reg .b64 %data, %mine, %d<16>; .reg .b32 %id, %r<16>; .reg .pred %p<8>;
            ld.param.u64 %data, [buffer];
            mov.u32 %id, %tid.x; mov.u32 %r0, %ntid.x; mov.u32 %r1, %ctaid.x;
            mad.lo.u32 %id, %r0, %r1, %id;
            mad.wide.u32 %mine, %id, 8, %data;
            {body}
        }}"
    )
}

pub struct Finished {
    pub data: Vec<u64>,
    pub output: String,
    pub instructions: u64,
}

pub fn run(
    ptx: &str,
    [teams, threads]: [u32; 2],
    seed: u64,
    data: &[u64],
) -> Result<Finished, Box<Fault>> {
    let mut memory = Memory::new(CUDA_ADDRESSES, 1 << 30);
    let module = Module::load(
        &Program::parse(ptx).unwrap(),
        &SourceLines::default(),
        &mut memory,
        0,
    )
    .unwrap();
    let size = size_of_val(data) as u64;
    let buffer = memory.allocate(0, Kind::Device, size).unwrap().base();
    memory
        .write(
            buffer,
            &data
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .collect::<Vec<_>>(),
        )
        .unwrap();
    let shape = LaunchShape {
        device: 0,
        grid: [teams, 1, 1],
        team: [threads, 1, 1],
        dynamic_shared: 0,
        stack_size: module.kernels[0].stack_size + 1024,
        multiprocessors: 4,
        resident_teams: 16,
        seed,
    };
    let mut launch = Launch::new(
        Arc::new(module),
        0,
        shape,
        buffer.to_le_bytes().into(),
        View::new(0, 0, false),
        Rng::new(seed),
    );
    let mut heap = Heap {
        limit: 4096,
        used: 0,
    };
    loop {
        match launch.run(Machine {
            memory: &mut memory,
            heap: &mut heap,
        })? {
            Progress::Finished => break,
            Progress::Stuck => return Err(launch.stuck()),
            Progress::Running | Progress::Polling => {}
        }
    }
    // SAFETY: the allocation is aligned and has this many words.
    let data = unsafe {
        std::slice::from_raw_parts(memory.locate(buffer, size).unwrap().cast(), data.len())
    };
    Ok(Finished {
        data: data.to_vec(),
        output: String::from_utf8(launch.output).unwrap(),
        instructions: launch.instructions,
    })
}

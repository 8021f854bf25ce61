//! Takes a level out of the loop nests that clang writes for static schedules with a chunk of 1,
//! which are the default on a GPU. The device runtime cannot: the loops are around its calls.
//!
//! Both edits are optional, so code of another shape is left alone, and both are harmless with a
//! device runtime that knows nothing of them. `device-rtl/openmp/static_loops.cpp` is the other half.

use anyhow::Result;

use super::shapes::*;
use crate::mend::Compilation;
use crate::mend::llvm::{Module, Opcode, Value};

const BLOCK_SIZE: &str = "__kmpc_get_hardware_num_threads_in_block";
const STATIC_CHUNKED: i64 = 33;
const DISTRIBUTE_CHUNKED: i64 = 91;
/// In place of the step, which is always 1 and which runtimes ignore.
const ACROSS_GRID: u64 = 0;

pub fn flatten(module: &mut Module, _: &Compilation) -> Result<()> {
    for function in module.defined_functions() {
        stride_over_grid(function);
        for call in calls_in(function, AMONG_THREADS) {
            run_chunk_once(module, call);
        }
    }
    Ok(())
}

fn is(call: Value, operand: usize, value: i64) -> bool {
    call.operand(operand).as_integer() == Some(value)
}

fn deals_singly(call: Value) -> bool {
    is(call, SCHEDULE, STATIC_CHUNKED) && is(call, CHUNK, 1)
}

/// The block that `instruction` always branches to, if its name starts so.
fn jump_of(instruction: Value, start: &str) -> Option<Value> {
    let [block] = instruction.successors().try_into().ok()?;
    block.name().starts_with(start).then_some(block)
}

/// The block that follows `call`, if its loop goes through chunks.
fn loop_over_chunks(call: Value) -> Option<Value> {
    jump_of(call.next()?, "omp.dispatch.cond")
}

/// Whether `call` has the chunk that clang picks when there is no `dist_schedule`.
fn has_default_chunk(call: Value) -> bool {
    let chunk = call.operand(CHUNK);
    let narrow = if chunk.is(Opcode::ZeroExtend) {
        chunk.operand(0)
    } else {
        chunk
    };
    narrow.is_call_of(BLOCK_SIZE)
}

/// `distribute parallel for` opens a region for each chunk, to run one iteration on each thread.
/// This makes it one region with a grid-stride loop. That needs all teams to have one size.
fn stride_over_grid(function: Value) -> Option<()> {
    let outer = only_call(function, AMONG_TEAMS)?;
    let (parallel, region) = combined_region(function)?;
    let inner = only_call(region, AMONG_THREADS)?;
    let chunk = outer.operand(CHUNK);
    let threads = match parallel.operand(THREADS).as_integer()? {
        -1 => chunk,
        count @ 1..=0xffff => chunk.kind().constant(count as u64),
        _ => return None,
    };
    let suits = is(outer, SCHEDULE, DISTRIBUTE_CHUNKED)
        && has_default_chunk(outer)
        && is(parallel, CONDITION, 1)
        && deals_singly(inner)
        && loop_over_chunks(inner).is_none();
    suits.then(|| {
        outer.set_operand(CHUNK, threads);
        for call in [outer, inner] {
            call.set_operand(STEP, call.operand(STEP).kind().constant(ACROSS_GRID));
        }
    })
}

/// A plain `for` has a loop over chunks around a loop within each, even for a chunk of 1. This
/// ends the inner one after a turn, and spares the outer one a counter for the chunk's end.
fn run_chunk_once(module: &Module, call: Value) -> Option<()> {
    let head = loop_over_chunks(call).filter(|_| deals_singly(call))?;
    let mut rest =
        (call.function().instructions().into_iter()).skip_while(|&earlier| earlier != call);
    let entry = rest.find(|entry| entry.block().name().starts_with("omp.dispatch.body"))?;
    let inner = jump_of(entry, "omp.inner.for.cond")?;
    let [_, exit] = rest.find_map(|test| <[_; 2]>::try_from(test.successors()).ok())?;
    let latch = rest.find(|latch| latch.successors() == [inner])?;

    let code = module.before(head.instructions()[0]);
    let start = code.load(call.operand(CHUNK).kind(), call.operand(LOWER));
    code.store(start, call.operand(UPPER));
    latch.set_operand(0, exit);
    Some(())
}

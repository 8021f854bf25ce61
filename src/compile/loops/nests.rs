//! Takes a level out of the loop nests that clang writes for static schedules with a chunk of 1,
//! which are the default on a GPU. The device runtime cannot: the loops are around its calls.
//!
//! Both edits are optional, so code of another shape is left alone, and both are harmless with a
//! device runtime that knows nothing of them. `device-rtl/openmp/static_loops.cpp` is the other half.

use std::ops::Range;

use super::text::*;

const BLOCK_SIZE: &str = "@__kmpc_get_hardware_num_threads_in_block(";
const STATIC_CHUNKED: &str = "33";
const DISTRIBUTE_CHUNKED: &str = "91";
/// In place of the step, which is always 1 and which runtimes ignore.
const ACROSS_GRID: &str = "0";

pub fn flatten(module: &Module, body: &Range<usize>) -> Vec<Edit> {
    let loops = module.calls(body, &[AMONG_THREADS]);
    let plain = loops.iter().map(|call| module.run_chunk_once(body, call));
    let edits = plain.chain([module.stride_over_grid(body)]);
    edits.flatten().flatten().collect()
}

fn deals_singly(call: &Call) -> bool {
    call.value(SCHEDULE) == STATIC_CHUNKED && call.value(CHUNK) == "1"
}

impl Module<'_> {
    /// The line of the label that follows `call`, if its loop goes through chunks.
    fn loop_over_chunks(&self, call: &Call) -> Option<usize> {
        jump_of(self.lines[call.line + 1]).filter(|to| to.starts_with("omp.dispatch.cond"))?;
        let label = (call.line + 2..).find(|&line| !self.lines[line].is_empty())?;
        (self.lines[label].starts_with("omp.dispatch.cond")).then_some(label)
    }

    /// Whether `call` has the chunk that clang picks when there is no `dist_schedule`.
    fn has_default_chunk(&self, call: &Call) -> bool {
        let before = &self.lines[call.line.saturating_sub(4)..call.line];
        let definition = |name: &str| {
            let start = format!("  {name} = ");
            before.iter().find_map(|line| line.strip_prefix(&start))
        };
        let chunk = definition(call.value(CHUNK));
        let narrow = chunk.and_then(|value| value.strip_prefix("zext i32 ")?.split(' ').next());
        (narrow.map_or(chunk, definition)).is_some_and(|value| value.contains(BLOCK_SIZE))
    }

    /// `distribute parallel for` opens a region for each chunk, to run one iteration on each thread.
    /// This makes it one region with a grid-stride loop. That needs all teams to have one size.
    fn stride_over_grid(&self, body: &Range<usize>) -> Option<[Edit; 2]> {
        let outer = self.only_call(body, &[AMONG_TEAMS])?;
        let (parallel, region) = self.combined_region(body)?;
        let inner = self.only_call(region, &[AMONG_THREADS])?;
        let threads = match parallel.value(THREADS) {
            "-1" => outer.value(CHUNK),
            literal => literal
                .parse::<u16>()
                .ok()
                .filter(|&n| n > 0)
                .and(Some(literal))?,
        };
        let suits = outer.value(SCHEDULE) == DISTRIBUTE_CHUNKED
            && self.has_default_chunk(&outer)
            && parallel.value(CONDITION) == "1"
            && deals_singly(&inner)
            && self.loop_over_chunks(&inner).is_none();
        suits.then(|| {
            [
                outer.with(&[(STEP, ACROSS_GRID), (CHUNK, threads)]),
                inner.with(&[(STEP, ACROSS_GRID)]),
            ]
        })
    }

    /// A plain `for` has a loop over chunks around a loop within each, even for a chunk of 1. This
    /// ends the inner one after a turn, and spares the outer one a counter for the chunk's end.
    fn run_chunk_once(&self, body: &Range<usize>, call: &Call) -> Option<[Edit; 2]> {
        let head = self.loop_over_chunks(call).filter(|_| deals_singly(call))?;
        let find = |from: usize, is_sought: &dyn Fn(&str) -> bool| {
            (from..body.end).find(|&line| is_sought(self.lines[line]))
        };
        let entry = find(head, &|line| line.starts_with("omp.dispatch.body"))? + 1;
        let inner = jump_of(self.lines[entry]).filter(|to| to.starts_with("omp.inner.for.cond"))?;
        let test = find(entry, &|line| line.starts_with("  br i1 "))?;
        let exit = self.lines[test]
            .split("label %")
            .nth(2)?
            .split(',')
            .next()?;
        let latch = find(test, &|line| jump_of(line) == Some(inner))?;

        let index = call.operands[CHUNK].0;
        let [lower, upper] = [LOWER, UPPER].map(|n| [call.operands[n].0, call.value(n)].join(" "));
        let start = format!("%omp.chunk.{head}");
        let copy = format!("\n  {start} = load {index}, {lower}\n  store {index} {start}, {upper}");
        Some([
            (head, [self.lines[head], &copy].concat()),
            (latch, self.lines[latch].replacen(inner, exit, 1)),
        ])
    }
}

/// The block that `line` always branches to.
fn jump_of(line: &str) -> Option<&str> {
    line.strip_prefix("  br label %")?.split(',').next()
}

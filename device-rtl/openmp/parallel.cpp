// `#pragma omp parallel` (OpenMP 5.2, section 10.1).

#include "callbacks.h"
#include "merged_chunks.h"
#include "outlined_call.h"
#include "team_size.h"
#include "workers.h"

namespace parallel {

/// A region of the whole block stores nothing but a constant, which the optimiser can forward.
ALWAYS_INLINE static void enterOutermost(u32 members) {
  if (!kernel::isSpmd) {
    team::barrierWord = 0;
    team::enterInGenericMode(members);
  } else if (members == team::wholeBlock) {
    gpu::syncBlockAligned();
    team::inRegion = true;
  } else {
    team::barrierWord = 0;
    gpu::syncBlockAligned();
    team::inRegion = true;
    team::members = members;
  }
}

ALWAYS_INLINE static void leaveOutermost() {
  if (!kernel::isSpmd)
    return team::leaveInGenericMode();
  gpu::syncBlockAligned();
  team::inRegion = false;
  team::members = team::wholeBlock;
}

/// The first test is constant for most kernels, which the second is not.
static bool wouldNest() { return thread::anyHasState && team::inRegion; }

/// Returns the state to go back to.
[[gnu::noinline]] static u8 enterNested() {
  u8 outer = thread::state();
  if ((outer & thread::NestingDepth) == thread::NestingDepth)
    fail("parallel regions are nested more than 32 deep");
  thread::setState((outer & (thread::NestingDepth | thread::HasContext)) + 1);
  return outer;
}

/// The outlined function is called from one place only, as each call would inline a copy of it.
ALWAYS_INLINE static void run(bool condition, i32 requested, void *function,
                              workers::Region wrapper, void **arguments, usize count) {
  bool isNested = wouldNest();
  u32 members = 1;
  u8 outerState = 0;
  if (isNested) {
    outerState = enterNested();
  } else {
    members = team::chooseMembers(condition, requested);
    enterOutermost(members);
  }

  if (!kernel::isSpmd && members > 1) {
    workers::run(wrapper, members, arguments, count);
  } else if (isNested || !kernel::isSpmd || members == team::wholeBlock ||
             gpu::threadId() < members) {
    callOutlined(function, team::threadNumber(), arguments, count);
    context::endImplicitTask();
  }

  if (isNested)
    thread::setState(outerState);
  else
    leaveOutermost();
}

/// Runs the region once, unless `distribute` has merged its chunks.
ALWAYS_INLINE static void runChunks(bool condition, i32 requested, void *function,
                                    workers::Region wrapper, void **arguments, usize count) {
  hideCallers<__omptarget_rs_recursive_caller>(function);
  if (count > mostOutlinedArguments)
    fail("a parallel region uses more than 256 variables from outside it");
  // Inside `distribute`, the first two arguments are the bounds of the team's chunk.
  bool isMerged = count >= 2 && merged_chunks::active && !wouldNest();
  usize first = isMerged ? usize(arguments[0]) : 0;
  usize last = isMerged ? usize(arguments[1]) : 0;
  bool takesTheRest = false;
  for (;;) {
    if (isMerged) {
      arguments[0] = (void *)first;
      arguments[1] = (void *)(takesTheRest ? last : min(first + gpu::blockSize() - 1, last));
    }
    run(condition, requested, function, wrapper, arguments, count);
    if (!isMerged || takesTheRest)
      return;
    first += merged_chunks::stride();
    if (first > last)
      return;
    takesTheRest = merged_chunks::innerLoopStrides;
  }
}

} // namespace parallel

extern "C" {

[[gnu::always_inline]] void __kmpc_parallel_60(Location *, i32, i32 condition, i32 requested,
                                               i32 /*binding*/, void *function,
                                               workers::Region wrapper, void **arguments,
                                               usize count, i32 /*strict*/) {
  parallel::runChunks(condition, requested, function, wrapper, arguments, count);
}

/// What clang emits before version 22.
[[gnu::always_inline]] void __kmpc_parallel_51(Location *, i32, i32 condition, i32 requested,
                                               i32 /*binding*/, void *function,
                                               workers::Region wrapper, void **arguments,
                                               usize count) {
  parallel::runChunks(condition, requested, function, wrapper, arguments, count);
}

i32 __kmpc_global_thread_num(Location *) { return team::threadNumber(); }

// The clauses that these announce have already shaped the launch, or mean nothing on a GPU.
void __kmpc_push_num_teams(Location *, i32, i32, i32) {}
void __kmpc_push_proc_bind(Location *, i32, i32) {}
}

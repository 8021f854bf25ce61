// Where a thread stands: its kernel's mode, its parallel region and its team.
//
// Only the outermost parallel region can have more than one thread, so one set of variables
// describes it for the whole block. They are separate scalars that a simple kernel only ever sets
// to constants, which lets the optimiser forward them to their uses and delete them. What differs
// between threads is hidden behind one more such scalar.
//
// All threads that read one of these store the same value to it first: see own_stores.h.
#pragma once

#include "../gpu/gpu.h"
#include "abi.h"
#include "own_stores.h"

namespace kernel {

PER_BLOCK(bool) isSpmd;
/// Not made SPMD by the optimiser, so every thread has its own copy of the team's variables.
PER_BLOCK(bool) isSpmdAsWritten;
PER_BLOCK(LaunchEnvironment *) launch;

/// In generic mode: lane 0 of the last warp. The rest of that warp exits at once.
static u32 mainThread() { return (gpu::blockSize() - 1) & ~(gpu::warpSize() - 1); }

/// In generic mode. The optimiser's worker loop uses the same count.
static u32 workerCount() { return max(gpu::blockSize(), gpu::warpSize()) - gpu::warpSize(); }

static u32 threadLimit() { return isSpmd ? gpu::blockSize() : max(workerCount(), 1u); }

} // namespace kernel

namespace thread {

enum : u8 {
  /// How many regions of one thread enclose this thread, inside the outermost region.
  NestingDepth = 0x1f,
  /// It has a TaskContext.
  HasContext = 0x20,
  /// It has begun a dynamic loop and not yet asked for a chunk.
  BeforeFirstChunk = 0x40,
  /// Its loop has cross-iteration dependences.
  InDoacross = 0x80,
};

/// True from the start if the kernel may nest parallel regions.
PER_BLOCK(bool) anyHasState;
PER_BLOCK(u8) states[gpu::maxBlockSize];

static u8 state() { return anyHasState ? states[gpu::threadId()] : 0; }

/// Must precede `set` and `setState`.
[[gnu::noinline]] static void allowState() {
  storeForThisThread([] { ALWAYS_STORED(anyHasState) = true; });
}

static void setState(u8 state) { states[gpu::threadId()] = state; }

static bool has(u8 bits) { return state() & bits; }
static void set(u8 bits) { states[gpu::threadId()] |= bits; }
static void clear(u8 bits) {
  if (anyHasState)
    states[gpu::threadId()] &= ~bits;
}

} // namespace thread

namespace team {

/// A constant for the usual size, which the optimiser forwards more readily than the size itself.
constexpr u32 wholeBlock = 0;

PER_BLOCK(bool) inRegion;
/// How many of the block's first threads run the outermost region. Valid while `inRegion`.
PER_BLOCK(u32) members;
/// For the barrier of a team smaller than the block: a generation, above a count of warps.
PER_BLOCK(u32) barrierWord;

[[gnu::noinline]] static void enterInGenericMode(u32 size) {
  storeForThisThread([=] {
    ALWAYS_STORED(inRegion) = true;
    ALWAYS_STORED(members) = size;
  });
}

[[gnu::noinline]] static void leaveInGenericMode() {
  storeForThisThread([] { inRegion = false; });
}

static u32 outermostSize() { return members == wholeBlock ? gpu::blockSize() : members; }

/// A team of one may be the main thread, whatever its place in the block.
static u32 outermostThreadNumber() { return members == 1 ? 0 : gpu::threadId(); }

static bool inOutermostRegion() { return inRegion && !thread::has(thread::NestingDepth); }

static u32 level() { return inRegion ? 1 + (thread::state() & thread::NestingDepth) : 0; }
static u32 size() { return inOutermostRegion() ? outermostSize() : 1; }
static u32 threadNumber() { return inOutermostRegion() ? outermostThreadNumber() : 0; }

/// The lanes of the caller's warp that are among the block's first `threads`.
static gpu::Lanes lanesAmongFirst(u32 threads) {
  return gpu::lowLanes(min(threads - gpu::firstThreadOfWarp(), gpu::warpSize()));
}

/// Joins the block's first `threads` threads, while the others wait at the hardware's barrier.
[[gnu::noinline]] static void syncFirst(u32 threads) {
  if (gpu::trySyncFirst(threads))
    return;
  constexpr u32 generation = 1 << 16;
  gpu::Lanes lanes = lanesAmongFirst(threads);
  u32 warps = gpu::warpsFor(threads);
  gpu::syncLanes(lanes);
  if (warps > 1 && gpu::laneId() == 0) {
    gpu::fence<gpu::Block>();
    u32 before = gpu::fetchAdd<gpu::Block>(&barrierWord, 1u);
    if (before % generation == warps - 1)
      gpu::fetchAdd<gpu::Block>(&barrierWord, generation - warps);
    while (gpu::load<gpu::Block>(&barrierWord) / generation == before / generation)
      gpu::pause();
    gpu::fence<gpu::Block>();
  }
  gpu::syncLanes(lanes);
}

/// Outside a region, all threads of an SPMD kernel stand in for the initial thread, and a teams
/// reduction needs them to meet.
ALWAYS_INLINE static void barrier() {
  if (thread::has(thread::NestingDepth))
    return;
  if (kernel::isSpmd && (!inRegion || members == wholeBlock))
    gpu::syncBlockAligned();
  else if (inRegion && members > 1)
    syncFirst(members);
}

} // namespace team

// gpu.h for NVIDIA.
#pragma once

namespace gpu {

/// Since sm_70 a lane that waits does not hold up the others.
constexpr bool lanesRunInStep = false;

#define READ_DIMENSION(name)                                                                       \
  (dimension == 0   ? __nvvm_read_ptx_sreg_##name##_x()                                            \
   : dimension == 1 ? __nvvm_read_ptx_sreg_##name##_y()                                            \
                    : __nvvm_read_ptx_sreg_##name##_z())
static u32 threadId(int dimension) { return READ_DIMENSION(tid); }
static u32 blockId(int dimension) { return READ_DIMENSION(ctaid); }
static u32 blockSize(int dimension) { return READ_DIMENSION(ntid); }
static u32 gridSize(int dimension) { return READ_DIMENSION(nctaid); }
#undef READ_DIMENSION

static u32 warpSize() { return 32; }
static u32 laneId() { return __nvvm_read_ptx_sreg_laneid(); }

static Lanes activeLanes() { return __nvvm_activemask(); }
static Lanes ballot(Lanes lanes, bool vote) { return __nvvm_vote_ballot_sync(u32(lanes), vote); }
static u32 shuffleDown(Lanes lanes, u32 value, u32 delta, u32 width) {
  u32 segmentMaskAndClamp = (warpSize() - width) << 8 | (warpSize() - 1);
  return __nvvm_shfl_sync_down_i32(u32(lanes), value, delta, segmentMaskAndClamp);
}

static void syncLanes(Lanes lanes) { __nvvm_bar_warp_sync(u32(lanes)); }
static void syncBlockAligned() { __syncthreads(); }
static void syncBlock() { __nvvm_barrier_sync(0); }
static bool trySyncFirst(u32 threads) {
  if (threads % warpSize() != 0)
    return false;
  // The other warps wait at barrier 0 meanwhile.
  __nvvm_barrier_sync_cnt(1, threads);
  return true;
}

template <Scope scope> static void fence() {
  if constexpr (scope == Block)
    __nvvm_membar_cta();
  else if constexpr (scope == Device)
    __nvvm_membar_gl();
  else
    __nvvm_membar_sys();
}

static void pause() {}

static u64 clockTicks() {
  u64 nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

static bool isOnStack(const void *address) { return __nvvm_isspacep_local(address); }

} // namespace gpu

// gpu.h for NVIDIA.
#pragma once

namespace gpu {

/// Since sm_70 a lane that waits does not hold up the others.
constexpr bool lanesRunInStep = false;

#define READ_DIMENSION(name)                                                                       \
  (dimension == 0   ? __nvvm_read_ptx_sreg_##name##_x()                                            \
   : dimension == 1 ? __nvvm_read_ptx_sreg_##name##_y()                                            \
                    : __nvvm_read_ptx_sreg_##name##_z())
inline u32 threadId(int dimension) { return READ_DIMENSION(tid); }
inline u32 blockId(int dimension) { return READ_DIMENSION(ctaid); }
inline u32 blockSize(int dimension) { return READ_DIMENSION(ntid); }
inline u32 gridSize(int dimension) { return READ_DIMENSION(nctaid); }
#undef READ_DIMENSION

inline u32 warpSize() { return 32; }
inline u32 laneId() { return __nvvm_read_ptx_sreg_laneid(); }

inline Lanes activeLanes() { return __nvvm_activemask(); }
inline Lanes ballot(Lanes lanes, bool vote) { return __nvvm_vote_ballot_sync(u32(lanes), vote); }
inline u32 shuffleDown(Lanes lanes, u32 value, u32 delta, u32 width) {
  u32 segmentMaskAndClamp = (warpSize() - min(width, warpSize())) << 8 | (warpSize() - 1);
  return __nvvm_shfl_sync_down_i32(u32(lanes), value, delta, segmentMaskAndClamp);
}
inline u64 shuffleDown64(Lanes lanes, u64 value, u32 delta, u32 width) {
  // As a pair of registers. LLVM would join the halves with shifts.
  u32 low, high;
  asm("mov.b64 {%0, %1}, %2;" : "=r"(low), "=r"(high) : "l"(value));
  low = shuffleDown(lanes, low, delta, width);
  high = shuffleDown(lanes, high, delta, width);
  asm("mov.b64 %0, {%1, %2};" : "=l"(value) : "r"(low), "r"(high));
  return value;
}

inline void syncLanes(Lanes lanes) { __nvvm_bar_warp_sync(u32(lanes)); }
inline void syncBlockAligned() { __syncthreads(); }
inline void syncBlock() { __nvvm_barrier_sync(0); }
inline bool trySyncFirst(u32 threads) {
  if (threads % warpSize() != 0)
    return false;
  // The other warps wait at barrier 0 meanwhile.
  __nvvm_barrier_sync_cnt(1, threads);
  return true;
}

template <Scope scope> inline void fence() {
  if constexpr (scope == Block)
    __nvvm_membar_cta();
  else if constexpr (scope == Device)
    __nvvm_membar_gl();
  else
    __nvvm_membar_sys();
}

inline void pause() {}

inline u64 clockTicks() {
  u64 nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

inline bool isOnStack(const void *address) { return __nvvm_isspacep_local(address); }

inline void *opaque(void *address) {
  asm("" : "+l"(address));
  return address;
}

} // namespace gpu

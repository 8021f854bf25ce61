// gpu.h for AMD, wave32 and wave64 alike: the size is fixed only when the program is linked.
#pragma once

namespace gpu {

/// A wavefront has one program counter, so a lane must never wait for another of its own.
constexpr bool lanesRunInStep = true;

/// The start of the implicit kernel arguments of code objects v5 and v6. The compiler's own
/// builtins for these would tie the runtime to one version.
struct ImplicitArguments {
  u32 blockCount[3];
  u16 groupSize[3];
};

inline const CONSTANT_SPACE ImplicitArguments *implicitArguments() {
  return (const CONSTANT_SPACE ImplicitArguments *)__builtin_amdgcn_implicitarg_ptr();
}

#define READ_DIMENSION(name)                                                                       \
  (dimension == 0   ? __builtin_amdgcn_##name##_x()                                                \
   : dimension == 1 ? __builtin_amdgcn_##name##_y()                                                \
                    : __builtin_amdgcn_##name##_z())
inline u32 threadId(int dimension) { return READ_DIMENSION(workitem_id); }
inline u32 blockId(int dimension) { return READ_DIMENSION(workgroup_id); }
#undef READ_DIMENSION
inline u32 blockSize(int dimension) { return implicitArguments()->groupSize[dimension]; }
inline u32 gridSize(int dimension) { return implicitArguments()->blockCount[dimension]; }

inline u32 warpSize() { return __builtin_amdgcn_wavefrontsize(); }
inline u32 laneId() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

// The ballot builtins each demand one wavefront size; a comparison does not.
inline Lanes ballot(Lanes lanes, bool vote) {
  constexpr int notEqual = 33;
  return lanes & __builtin_amdgcn_uicmp(vote, 0, notEqual);
}
inline Lanes activeLanes() { return __builtin_amdgcn_read_exec(); }
inline u32 shuffleDown(Lanes, u32 value, u32 delta, u32 width) {
  u32 self = laneId();
  bool isInGroup = width == noGroups || (self & (width - 1)) + delta < width;
  u32 source = isInGroup ? self + delta : self;
  return __builtin_amdgcn_ds_bpermute(source * sizeof(u32), value);
}
inline u64 shuffleDown64(Lanes lanes, u64 value, u32 delta, u32 width) {
  u64 low = shuffleDown(lanes, u32(value), delta, width);
  u64 high = shuffleDown(lanes, u32(value >> 32), delta, width);
  return high << 32 | low;
}

inline void syncLanes(Lanes) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
inline void syncBlock() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
inline void syncBlockAligned() { syncBlock(); }
inline bool trySyncFirst(u32) { return false; }

template <Scope scope> inline void fence() {
  if constexpr (scope == Block)
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  else if constexpr (scope == Device)
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
  else
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}

inline void pause() { __builtin_amdgcn_s_sleep(1); }
inline u64 clockTicks() { return __builtin_readsteadycounter(); }
inline bool isOnStack(const void *address) {
  return __builtin_amdgcn_is_private((const __attribute__((address_space(0))) void *)address);
}

inline void *opaque(void *address) {
  asm("" : "+v"(address));
  return address;
}

} // namespace gpu

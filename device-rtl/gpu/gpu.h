// What the runtime needs from a GPU. Each vendor's header defines these; nothing else in the
// runtime names a vendor's instruction. "Warp" also means wavefront.
#pragma once

#include "basics.h"

/// Follows the static shared memory. Its size comes with the launch.
extern "C" {
alignas(16) extern SHARED_SPACE char __omptarget_rs_dynamic_shared[];
}

namespace gpu {

/// One bit per lane of a warp.
using Lanes = u64;

/// Who must see an atomic operation or a fence.
enum Scope {
  Block = __MEMORY_SCOPE_WRKGRP,
  Device = __MEMORY_SCOPE_DEVICE,
  System = __MEMORY_SCOPE_SYSTEM,
};

constexpr u32 maxBlockSize = 1024;

inline u32 threadId(int dimension = 0);
inline u32 blockId(int dimension = 0);
inline u32 blockSize(int dimension = 0);
inline u32 gridSize(int dimension = 0);
inline u32 warpSize();
inline u32 laneId();

inline Lanes activeLanes();
inline Lanes ballot(Lanes lanes, bool vote);
/// A width at which the last lanes may get any lane's value, and need no test.
constexpr u32 noGroups = maxBlockSize;
/// The value that the lane `delta` higher passes, within groups of `width` lanes.
inline u32 shuffleDown(Lanes lanes, u32 value, u32 delta, u32 width);
inline u64 shuffleDown64(Lanes lanes, u64 value, u32 delta, u32 width);

// Each of these orders memory among the threads that it joins.
inline void syncLanes(Lanes lanes);
/// Every thread of the block reaches this very call.
inline void syncBlockAligned();
/// Every thread that has not exited reaches some call of this function.
inline void syncBlock();
/// Joins the first `threads` threads of the block, or returns false if the hardware cannot.
inline bool trySyncFirst(u32 threads);

template <Scope> inline void fence();
/// Called on each turn of a loop that waits for another warp.
inline void pause();
inline u64 clockTicks();
/// Whether only the calling thread can reach this address.
inline bool isOnStack(const void *address);
/// The same address, but the optimiser cannot tell.
inline void *opaque(void *address);

// Relaxed atomics, in any address space. Ordering comes from fences.
template <Scope scope, class T> inline auto load(T *word) {
  return __scoped_atomic_load_n(word, __ATOMIC_RELAXED, scope);
}
template <Scope scope, class T, class V> inline void store(T *word, V value) {
  __scoped_atomic_store_n(word, value, __ATOMIC_RELAXED, scope);
}
template <Scope scope, class T, class V> inline auto fetchAdd(T *word, V value) {
  return __scoped_atomic_fetch_add(word, value, __ATOMIC_RELAXED, scope);
}
/// On failure, `expected` receives what the word held.
template <Scope scope, class T, class V> inline bool replace(T *word, V &expected, V desired) {
  return __scoped_atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_RELAXED,
                                            __ATOMIC_RELAXED, scope);
}

// Not divisions: at -O0 the amdgcn back end crashes on those that the optimiser narrows to 16 bits.
inline u32 warpsFor(u32 threads) { return (threads + warpSize() - 1) >> __builtin_ctz(warpSize()); }
/// In a block of one dimension.
inline u32 firstThreadOfWarp() { return threadId() & ~(warpSize() - 1); }

inline u32 firstLane(Lanes lanes) { return __builtin_ctzll(lanes); }

/// The first `count` lanes, for a count from 1 to the size of a warp.
inline Lanes lowLanes(u32 count) {
  return warpSize() == 32 ? ~0u >> (32 - count) : ~Lanes{0} >> (64 - count);
}

} // namespace gpu

#if defined(__NVPTX__)
#include "nvptx.h"
#elif defined(__AMDGPU__)
#include "amdgcn.h"
#else
#error "the device runtime is for nvptx64 and amdgcn"
#endif

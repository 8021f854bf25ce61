// Keeps one kernel's stores to the runtime's state from costing the other kernels.
//
// The optimiser assumes that a store to shared memory in a function that is not inlined may be
// another thread's, in any kernel, and then forwards nothing. For a store next to an aligned
// barrier it follows the call graph instead. That is right, with no barrier, for any variable that
// a thread reads only after storing to it itself.
#pragma once

#include "../gpu/basics.h"

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunknown-assumption"
[[gnu::noinline, omp::assume("ompx_aligned_barrier")]] static void pretendAlignedBarrier() {
  asm volatile("");
}
#pragma clang diagnostic pop

/// For what workers store. The optimiser first meets that before it has written the worker loop,
/// when nothing seems to read it.
#define ALWAYS_STORED(variable) const_cast<volatile decltype(variable) &>(variable)

/// Runs `store`, which must neither call nor branch. No other thread may depend on it. It belongs
/// at the start of a function that is not inlined: elsewhere the optimiser may see it before the
/// barrier.
template <class Store> ALWAYS_INLINE static void storeForThisThread(Store store) {
  // The two clobbers keep the pretence from reaching the program's own accesses and barriers.
  asm volatile("" ::: "memory");
  store();
  pretendAlignedBarrier();
  asm volatile("" ::: "memory");
}

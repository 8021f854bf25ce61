// Variables that cannot stay on a thread's stack.

#include "../../libc/libc.h"
#include "helper.h"

extern "C" {
int omp_get_level();
// The optimiser may move these to the stack, and aligns them only as it is told.
[[gnu::assume_aligned(heapAlignment)]] void *__kmpc_alloc_shared(usize bytes), *malloc(usize bytes);
void __kmpc_free_shared(void *variable, usize bytes);
/// fortran/orphans.cpp says what this is.
bool __omptarget_rs_fortran_has_orphaned_parallel();
}

HELPER(void *, allocate)(usize bytes) { return allocateOrFail(max(bytes, usize{1})); }

HELPER(bool, is_on_stack)(const void *address) { return gpu::isOnStack(address); }

HELPER(void, release_array)(void **onHeap) {
  if (*onHeap)
    free(*onHeap);
  *onHeap = nullptr;
}

/// `*onHeap` is null, or the storage that the same declaration got last time.
HELPER(void *, place_array)(void **onHeap, usize bytes, void *onStack, usize bytesOnStack) {
  __omptarget_rs_fortran_release_array(onHeap);
  return bytes <= bytesOnStack ? onStack : *onHeap = allocateOrFail(bytes);
}

/// A region inside another has no threads of its own.
ALWAYS_INLINE static bool mayStartThreads() {
  return __omptarget_rs_fortran_has_orphaned_parallel() && omp_get_level() == 0;
}

HELPER(void *, share)(void *onStack, usize bytes) {
  if (!mayStartThreads())
    return onStack;
  // The optimiser must neither have every thread run this, nor move the variable back to the stack.
  asm volatile("" ::: "memory");
  return gpu::opaque(__kmpc_alloc_shared(bytes));
}

HELPER(void, unshare)(void *variable, usize bytes) {
  if (mayStartThreads())
    __kmpc_free_shared(variable, bytes);
}

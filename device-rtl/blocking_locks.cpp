// The lock routines that wait. They are a module of their own so that the rest of the runtime can
// tell whether a program uses them.

#include "gpu/blocking_locks.h"

#include "openmp/lock.h"

extern "C" {

bool __omptarget_rs_blocking_locks_linked() { return true; }

alignas(blocking_locks::markerAlignment) extern SHARED_SPACE char __omptarget_rs_lock_marker[];

void omp_set_lock(Lock *lock) {
#if defined(__AMDGPU__) && __clang_major__ > 19
  asm volatile("" : : "v"(__omptarget_rs_lock_marker));
#endif
  spin_lock::acquire(&lock->owner, Lock::caller());
}

void omp_set_nest_lock(Lock *lock) {
  if (!lock->isHeldByCaller())
    omp_set_lock(lock);
  ++lock->depth;
}
}

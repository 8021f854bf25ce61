// `critical` and the lock routines (OpenMP 5.2, sections 15.2 and 18.9).

#include "../gpu/blocking_locks.h"
#include "../libc/libc.h"
#include "abi.h"
#include "lock.h"

static void enterCritical(u32 *name) {
  // flang does not take the lanes one at a time.
  if (gpu::lanesRunInStep && __builtin_popcountll(gpu::activeLanes()) > 1)
    fail("several lanes of a wavefront reached `critical` together; use `atomic`");
  spin_lock::acquire(name);
}

extern "C" {

[[gnu::weak]] bool __omptarget_rs_blocking_locks_linked() { return false; }

// clang wraps `critical` in a loop that admits the lanes of a warp one at a time.
u64 __kmpc_warp_active_thread_mask() { return gpu::activeLanes(); }
void __kmpc_syncwarp(u64 lanes) { gpu::syncLanes(lanes); }

void __kmpc_critical(Location *, i32, u32 *name) { enterCritical(name); }
void __kmpc_critical_with_hint(Location *, i32, u32 *name, u32) { enterCritical(name); }
void __kmpc_end_critical(Location *, i32, u32 *name) { spin_lock::release(name); }

void omp_init_lock(Lock *lock) { *lock = {}; }
void omp_init_lock_with_hint(Lock *lock, u32) { *lock = {}; }
void omp_destroy_lock(Lock *) {}
int omp_test_lock(Lock *lock) { return spin_lock::tryAcquire(&lock->owner, Lock::caller()); }
void omp_unset_lock(Lock *lock) { spin_lock::release(&lock->owner); }

void omp_init_nest_lock(Lock *lock) { *lock = {}; }
void omp_init_nest_lock_with_hint(Lock *lock, u32) { *lock = {}; }
void omp_destroy_nest_lock(Lock *) {}

int omp_test_nest_lock(Lock *lock) {
  return lock->isHeldByCaller() || omp_test_lock(lock) ? ++lock->depth : 0;
}

void omp_unset_nest_lock(Lock *lock) {
  if (--lock->depth == 0)
    omp_unset_lock(lock);
}
}

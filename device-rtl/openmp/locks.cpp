// `critical` and the lock routines (OpenMP 5.2, sections 15.2 and 18.9).

#include "../gpu/spin_lock.h"
#include "abi.h"

/// Fits `omp_lock_t` and `omp_nest_lock_t`.
struct Lock {
  u32 owner;
  u32 depth;
};

/// Never zero, and different for all threads that run at once.
static u32 lockOwnerId() {
  return (gpu::blockId() * gpu::maxBlockSize + gpu::threadId()) | 1u << 31;
}

static bool holdsLock(Lock *lock) { return gpu::load<gpu::Device>(&lock->owner) == lockOwnerId(); }

extern "C" {

// clang wraps `critical` in a loop that admits the lanes of a warp one at a time.
u64 __kmpc_warp_active_thread_mask() { return gpu::activeLanes(); }
void __kmpc_syncwarp(u64 lanes) { gpu::syncLanes(lanes); }

void __kmpc_critical(Location *, i32, u32 *name) { spin_lock::acquire(name); }
void __kmpc_critical_with_hint(Location *, i32, u32 *name, u32) { spin_lock::acquire(name); }
void __kmpc_end_critical(Location *, i32, u32 *name) { spin_lock::release(name); }

void omp_init_lock(Lock *lock) { *lock = {}; }
void omp_init_lock_with_hint(Lock *lock, u32) { *lock = {}; }
void omp_destroy_lock(Lock *) {}
void omp_set_lock(Lock *lock) { spin_lock::acquire(&lock->owner, lockOwnerId()); }
int omp_test_lock(Lock *lock) { return spin_lock::tryAcquire(&lock->owner, lockOwnerId()); }
void omp_unset_lock(Lock *lock) { spin_lock::release(&lock->owner); }

void omp_init_nest_lock(Lock *lock) { *lock = {}; }
void omp_init_nest_lock_with_hint(Lock *lock, u32) { *lock = {}; }
void omp_destroy_nest_lock(Lock *) {}

void omp_set_nest_lock(Lock *lock) {
  if (!holdsLock(lock))
    omp_set_lock(lock);
  ++lock->depth;
}

int omp_test_nest_lock(Lock *lock) {
  return holdsLock(lock) || omp_test_lock(lock) ? ++lock->depth : 0;
}

void omp_unset_nest_lock(Lock *lock) {
  if (--lock->depth == 0)
    omp_unset_lock(lock);
}
}

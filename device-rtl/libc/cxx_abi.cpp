// What C++ code calls without saying so. clang's own headers define plain `new` and `delete`.

#include "../gpu/spin_lock.h"
#include "libc.h"

REPLACEABLE void __cxa_pure_virtual() { fail("a pure virtual function was called"); }

/// Guards the initialisation of a function's static variable. Compiled code tests `done` itself.
struct StaticGuard {
  u32 done;
  u32 lock;
};

REPLACEABLE int __cxa_guard_acquire(StaticGuard *guard) {
  // Lanes that run in step cannot pass the initialiser while the first of them is in it.
  if (gpu::lanesRunInStep && gpu::laneId() != gpu::firstLane(gpu::activeLanes()))
    return false;
  spin_lock::acquire(&guard->lock);
  if (!gpu::load<gpu::Device>(&guard->done))
    return true;
  spin_lock::release(&guard->lock);
  return false;
}

REPLACEABLE void __cxa_guard_release(StaticGuard *guard) {
  gpu::fence<gpu::Device>();
  gpu::store<gpu::Device>(&guard->done, 1u);
  spin_lock::release(&guard->lock);
}

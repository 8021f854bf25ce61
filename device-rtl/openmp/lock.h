// What `omp_lock_t` and `omp_nest_lock_t` hold.
#pragma once

#include "../gpu/spin_lock.h"

struct Lock {
  u32 owner;
  u32 depth;

  /// Never zero, and different for all threads that run at once.
  static u32 caller() { return (gpu::blockId() * gpu::maxBlockSize + gpu::threadId()) | 1u << 31; }

  bool isHeldByCaller() { return gpu::load<gpu::Device>(&owner) == caller(); }
};

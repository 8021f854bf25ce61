// A lock in one word of device memory, zero when free.
#pragma once

#include "gpu.h"

namespace spin_lock {

inline bool tryAcquire(u32 *word, u32 owner = 1) {
  u32 free = 0;
  if (!gpu::replace<gpu::Device>(word, free, owner))
    return false;
  gpu::fence<gpu::Device>();
  return true;
}

/// Where lanes run in step, only one lane of a warp may be here, or hold the lock, at a time.
inline void acquire(u32 *word, u32 owner = 1) {
  while (!tryAcquire(word, owner))
    while (gpu::load<gpu::Device>(word) != 0)
      gpu::pause();
}

inline void release(u32 *word) {
  gpu::fence<gpu::Device>();
  gpu::store<gpu::Device>(word, 0u);
}

} // namespace spin_lock

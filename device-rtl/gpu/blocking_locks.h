// Whether the running kernel may call omp_set_lock or omp_set_nest_lock on amdgcn.
//
// Those cannot work for two lanes of a wavefront: neither lane leaves the call until both can. So
// such a kernel gets teams of one thread, which must be known before its first parallel region.
// The linker knows. The two routines refer to dynamic shared memory with a large alignment, and the
// linker pads the static shared memory of each kernel that can reach them to match. A kernel that
// has this size by chance is only slower, and only in a program that uses locks elsewhere.
#pragma once

#include "gpu.h"

/// True if the archive member that holds the two routines is in the program.
extern "C" bool __omptarget_rs_blocking_locks_linked();

namespace blocking_locks {

constexpr usize markerAlignment = 4096;

inline bool usedByKernel() {
  if (!gpu::lanesRunInStep || !__omptarget_rs_blocking_locks_linked())
    return false;
  // LLVM 19 loses track of shared memory behind function pointers.
  if (__clang_major__ == 19)
    return true;
  u32 staticBytes = usize(__omptarget_rs_dynamic_shared);
  return staticBytes != 0 && staticBytes % markerAlignment == 0;
}

} // namespace blocking_locks

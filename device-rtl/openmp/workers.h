// Generic mode: how the main thread hands a parallel region to the workers.
//
// The main thread publishes the region and passes two block barriers. The workers run it between
// the two. A null region tells them to exit.
#pragma once

#include "task_context.h"

namespace workers {

/// The compiler's wrapper of a region. It fetches the arguments itself.
using Region = void (*)(u16 level, u32 thread);

constexpr usize fewArguments = 16;

PER_BLOCK(Region) region;
PER_BLOCK(u32) members;
PER_BLOCK(void **) arguments;
PER_BLOCK(void *) argumentStorage[fewArguments];
PER_BLOCK(TaskContext *) parentContext;

ALWAYS_INLINE static void run(Region wrapper, u32 teamSize, void **values, usize count) {
  // The values are on the main thread's stack, which no other thread can read.
  auto **copy = count <= fewArguments ? (void **)argumentStorage
                                      : (void **)allocateOrFail(count * sizeof(void *));
  for (usize i = 0; i < count; ++i)
    copy[i] = values[i];
  arguments = copy;
  parentContext = context::current();
  members = teamSize;
  region = wrapper;
  gpu::syncBlock();
  gpu::syncBlock();
  if (count > fewArguments)
    free(copy);
}

/// A worker repeats the main thread's stores.
ALWAYS_INLINE static void joinTeam() {
  team::enterInGenericMode(members);
  if (parentContext)
    thread::allowState();
  context::adopt(parentContext);
}

static void dismiss() {
  region = nullptr;
  gpu::syncBlock();
}

} // namespace workers

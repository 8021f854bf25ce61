// The parts of the C library that the runtime itself uses. NVIDIA's driver supplies the heap and
// the printing; on AMD they are heap.cpp and print_ring.h.
#pragma once

#include "../gpu/basics.h"

extern "C" {
// `leaf` tells the optimiser that these cannot reach the runtime's state.
[[gnu::leaf]] void *malloc(usize size);
[[gnu::leaf]] void free(void *block);

struct File;
extern File *stderr;
int fprintf(File *file, const char *format, ...);
}

constexpr usize heapAlignment = 16;

/// Ends the kernel, and with it the program, saying why.
[[noreturn]] static void fail(const char *reason);

/// For the runtime's own needs, where the program could not handle a null.
static void *allocateOrFail(usize size) {
  void *block = malloc(size);
  if (!block)
    fail("the device heap is full; raise LIBOMPTARGET_HEAP_SIZE");
  return block;
}

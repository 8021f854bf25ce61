// The parts of the C library that the runtime itself uses. NVIDIA's driver supplies the heap and
// the printing; on AMD they are heap.cpp and print_ring.cpp.
#pragma once

#include "../gpu/basics.h"

extern "C" {
void *malloc(usize size);
void free(void *block);
}

constexpr usize heapAlignment = 16;

/// Prints `prefix`, `text` and a newline.
static void printLine(const char *prefix, const char *text);

/// Ends the kernel, and with it the program, saying why.
[[noreturn]] static void fail(const char *reason);

/// For the runtime's own needs, where the program could not handle a null.
static void *allocateOrFail(usize size) {
  void *block = malloc(size);
  if (!block)
    fail("the device heap is full; raise LIBOMPTARGET_HEAP_SIZE");
  return block;
}

// The mapping table takes at most 200 bytes a mapping, in whatever order they are made.
// ARGS: 1
// ARGS: 7919
// ARGS: 99999
#include <malloc.h>

#include "check.h"

enum { N = 100000 };

static size_t heap_in_use(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

int main(int argc, char **argv) {
  need_separate_memory();
  long *pool = calloc(N, 16 * sizeof *pool), step = atol(argv[1]);
  const size_t before = heap_in_use();
  for (long k = 0; k < N; k++) {
    long *p = pool + k * step % N * 16;
#pragma omp target enter data map(alloc : p[0 : 8])
  }
  const size_t each = (heap_in_use() - before) / N;
  printf("%zu bytes a mapping\n", each);
  CHECK(each > 16 && each <= 200);
}

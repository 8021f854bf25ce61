// The mapping table takes at most 200 bytes a mapping, in whatever order they are made.
// ARGS: 1
// ARGS: 7919
// ARGS: 99999

#include "check.h"

enum { N = 100000 };

// Resident memory. Device storage that nothing has written to is not.
static size_t resident_bytes(void) {
  size_t pages = 0;
  FILE *statm = fopen("/proc/self/statm", "r");
  if (!statm || fscanf(statm, "%*u %zu", &pages) != 1)
    exit(2);
  fclose(statm);
  return pages * 4096;
}

int main(int argc, char **argv) {
  need_separate_memory();
  long *pool = calloc(N, 16 * sizeof *pool), step = atol(argv[1]);
  const size_t before = resident_bytes();
  for (long k = 0; k < N; k++) {
    long *p = pool + k * step % N * 16;
#pragma omp target enter data map(alloc : p[0 : 8])
  }
  const size_t each = (resident_bytes() - before) / N;
  printf("%zu bytes a mapping\n", each);
  CHECK(each > 16 && each <= 200);
}

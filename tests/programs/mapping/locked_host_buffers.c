// Page-locking what is mapped changes no result, and leaves nothing locked: the ranges of later
// rounds overlap those of earlier ones, which a driver would refuse.
// COMPILERS: 22
// ENV: LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS=mandatory
// NEVER-PRINTS: warning
#include "check.h"

enum { N = 1 << 16 };

int main(void) {
  need_separate_memory();
  int *data = calloc(N + 4, sizeof *data), steps[2] = {1, 2};
  for (int round = 0; round < 4; round++) {
#pragma omp target enter data map(to : data[round : N])
#pragma omp target map(data[4 : 1]) firstprivate(steps)
    data[4] += steps[1];
#pragma omp target exit data map(from : data[round : N])
  }
  CHECK(data[4] == 8);
}

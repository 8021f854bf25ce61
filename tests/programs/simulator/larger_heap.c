// LIBOMPTARGET_HEAP_SIZE makes room for a block that the default 8 MiB cannot hold.
// TARGETS: sm_90
// ENV: LIBOMPTARGET_HEAP_SIZE=32M
#include "check.h"

int main(void) {
  need_separate_memory();
  void *volatile fits, *volatile too_large;
#pragma omp target map(from : fits, too_large)
  {
    free(fits = malloc(9 << 20));
    too_large = malloc(33 << 20);
  }
  CHECK(fits && !too_large);
}

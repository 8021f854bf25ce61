// A deferred region starts outside any team, and its threads know their device.
// TARGETS: host
// BUNDLE: no
#include <omp.h>

#include "check.h"

int main(void) {
  need_separate_memory();
  int level = -1, team = -1, threads = 0, on_device = 0;
#pragma omp target nowait device(2) map(from : level, team) map(threads, on_device)
  {
    level = omp_get_level(), team = omp_get_num_threads();
#pragma omp parallel num_threads(3) reduction(+ : threads, on_device)
    threads++, on_device += omp_get_device_num() == 2;
  }
#pragma omp taskwait
  CHECK(level == 0 && team == 1 && threads == 3 && on_device == 3);
}

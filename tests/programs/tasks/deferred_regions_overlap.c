// A deferred kernel holds no host thread. More of them are in flight at once than libomp has
// helper threads: none can end until all have started.
// TARGETS: sm_90 gfx90a
// ENV: LIBOMP_NUM_HIDDEN_HELPER_THREADS=2
// TIMEOUT: 60
#include <omp.h>

#include "check.h"

void *llvm_omp_target_alloc_host(size_t, int);

enum { KERNELS = 4 };

int main(void) {
  need_separate_memory();
  volatile int *started = llvm_omp_target_alloc_host(KERNELS * sizeof *started, 0);
  int seen[KERNELS];
  for (int k = 0; k < KERNELS; k++)
    started[k] = 0;
  for (int k = 0; k < KERNELS; k++) {
#pragma omp target nowait is_device_ptr(started) map(from : seen[k : 1])
    {
      started[k] = 1;
      for (int other = 0; other < KERNELS; other++)
        while (!started[other])
          ;
      seen[k] = k;
    }
  }
#pragma omp taskwait
  for (int k = 0; k < KERNELS; k++)
    CHECK(seen[k] == k);
}

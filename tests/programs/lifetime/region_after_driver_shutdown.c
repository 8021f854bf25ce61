// A region in an exit handler that runs after CUDA's own fails, and the message gives the remedy.
// TARGETS: sm_90
// FAILS-WITH: CUDA_ERROR_DEINITIALIZED.*call omp_get_num_devices\(\) before
#include "check.h"

static void run_region(void) { need_separate_memory(); }

int main(void) {
  atexit(run_region);
  run_region();
}

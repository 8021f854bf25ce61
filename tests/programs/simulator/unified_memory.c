// A device with pageable memory access reaches the host's heap and stack.
// ENV: OMPTARGET_SIM_UNIFIED_MEMORY=on
// ENV[apu]: HSA_XNACK=1
#include "check.h"
#include <omp.h>
#pragma omp requires unified_shared_memory

int main(void) {
  int on_stack = 5, *pointers[] = {&on_stack, calloc(1, sizeof(int))};
#pragma omp target
  *pointers[1] = omp_is_initial_device() ? -1 : *pointers[0] + 1;
  CHECK(*pointers[1] == 6);
}

// Mapping and attaching are one atomic step, so no region sees the host's pointer.
// ENV[apu]: HSA_XNACK=0
#include <omp.h>
#include <stdint.h>

#include "check.h"

int main(void) {
  need_separate_memory();
  int values[256] = {[255] = 42}, wrong = 0;
  struct { int length; int *data; } list = {256, values};
  const uintptr_t on_host = (uintptr_t)values;
#pragma omp parallel for num_threads(4) reduction(+ : wrong)
  for (int i = 0; i < 2000; i++) {
    int ok = 0;
#pragma omp target map(to : list, list.data[0 : 256]) map(from : ok)
    ok = (uintptr_t)list.data != on_host && list.data[255] == 42;
    wrong += !ok;
  }
  CHECK(wrong == 0 && !omp_target_is_present(&list, 0) && !omp_target_is_present(values, 0));
}

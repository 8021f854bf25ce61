// A dynamic loop ends where it should when it is the program's only one, so that its bounds become
// constants inside the runtime.
// OPT: O2
// SEEDS: 1
// TIMEOUT: 30
#include "device.h"

int main(void) {
  need_separate_memory();
  int digits = 0;
#pragma omp target map(digits)
  {
    stay_generic();
#pragma omp parallel for num_threads(40) ordered schedule(guided, 2)
    for (int i = 0; i < 9; i++) {
#pragma omp ordered
      digits = 10 * digits + i;
    }
  }
  CHECK(digits == 12345678);
}

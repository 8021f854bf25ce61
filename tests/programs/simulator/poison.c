// Memory that was mapped without a copy holds NaNs, even where a pool reuses it.
// FINDS: unwritten-read.*'sum'
#include "check.h"
#include <math.h>

int main(void) {
  for (int round = 0; round < 3; round++) {
    double sum = 0;
#pragma omp target map(from : sum)
    sum = round == 1 ? 1 : sum + 1;
    CHECK(round == 1 ? sum == 1 : isnan(sum));
  }
}

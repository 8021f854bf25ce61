// The first program that anyone writes, with every compiler and on both libraries.
// TARGETS: host sm_90 gfx90a gfx942-apu
// COMPILERS: 22 19
// COMPILERS[apu]: 22
// RUNTIMES: ours upstream
// STDOUT: ^y\[999\] = 2997$
#include <omp.h>

#include "check.h"

enum { N = 1000 };

int main(void) {
  need_separate_memory();
  CHECK(omp_get_num_devices() > 0);
  float x[N], y[N];
  for (int i = 0; i < N; i++)
    x[i] = y[i] = i;
#pragma omp target teams distribute parallel for map(to : x) map(y)
  for (int i = 0; i < N; i++)
    y[i] += 2 * x[i];
  for (int i = 0; i < N; i++)
    CHECK(y[i] == 3 * i);
  printf("y[%d] = %g\n", N - 1, y[N - 1]);
}

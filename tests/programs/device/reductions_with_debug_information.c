// A team's copy of a reduction's variable is reached by its threads, also in a build with -g.
// FLAGS: -g
// FLAGS[sm_90 O0]: --cuda-noopt-device-debug
// COMPILERS: 22
#include <omp.h>

#include "check.h"

// Keeps the kernel in generic mode, however it is optimised.
#pragma omp declare target
__attribute__((weak)) int opaque(int value) { return value; }
#pragma omp end declare target

int main(void) {
  need_separate_memory();
  long sum = 1, bins[2] = {0};
  double most = 0;
#pragma omp target teams distribute num_teams(3) reduction(+ : sum, bins) reduction(max : most)
  for (int i = 0; i < 10; i++) {
    int value = opaque(i);
#pragma omp parallel for num_threads(2) reduction(+ : sum, bins) reduction(max : most)
    for (int j = 0; j < 2; j++)
      sum += value, bins[j] += j + 1, most = most > value ? most : value;
  }
  CHECK(sum == 91 && bins[0] == 10 && bins[1] == 20 && most == 9);
}

// Smooths a signal, with a mistake in a map clause. Host devices let it pass, and a GPU may too.
//
//   omptarget cc -O2 --offload-arch=sm_90 mapping_bug.c -o mapping_bug
//   omptarget run --sim sm_90 -- ./mapping_bug
#include <stdio.h>

enum { N = 1000 };

int main(void) {
  static double signal[N + 1], weight[N], smooth[N];
  for (int i = 0; i < N; i++) {
    signal[i] = i;
    weight[i] = i < N - 1 ? 0.5 : 0;
  }

  // The loop also reads signal[N], so the section should be signal[0:N + 1].
#pragma omp target teams distribute parallel for map(to : signal[0:N], weight) map(from : smooth)
  for (int i = 0; i < N; i++)
    smooth[i] = (1 - weight[i]) * signal[i] + weight[i] * signal[i + 1];

  printf("smooth[10] = %g\n", smooth[10]);
  return smooth[10] != 10.5;
}

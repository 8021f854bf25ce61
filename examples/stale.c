// The host sets a boundary value in each step, and forgets to send it.
//
//   omptarget cc -g --check stale.c -o stale && omptarget check -- ./stale
#include <stdio.h>

enum { N = 1000 };

int main(void) {
  double u[N] = {0}, total = 0;
#pragma omp target data map(to : u)
  for (int step = 1; step <= 3; step++) {
    u[0] = step;
    // The fix: #pragma omp target update to(u[0:1])
#pragma omp target teams distribute parallel for reduction(+ : total)
    for (int i = 0; i < N; i++)
      total += u[i];
  }
  printf("total = %g, and should be 6\n", total);
}

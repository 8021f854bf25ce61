// Goes through most kinds of driver call. It exits with 0 only with the right answer, and with 3
// when a routine has reported a failure.
#include <omp.h>
#include <stdlib.h>

enum { N = 1 << 14 };
static double a[N];
int scale = 2;
#pragma omp declare target(scale)

static void require(int succeeded) {
  if (!succeeded)
    exit(3);
}

int main(void) {
  require(omp_get_num_devices() == 2);
  double sum = 0, small[4] = {1, 2, 3, 4}, column[4] = {0};
  for (int i = 0; i < N; i++)
    a[i] = 1;
#pragma omp target data map(a)
  {
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : small) num_teams(2)
    for (int i = 0; i < 64; i++)
      sum += a[i] *= scale * small[1];
#pragma omp target nowait map(small)
    small[0] = a[0];
#pragma omp taskwait
#pragma omp target update from(a[0 : 4 : 8])
  }
  double *first = omp_target_alloc(sizeof small, 0), *second = omp_target_alloc(sizeof small, 1);
  require(first && second && omp_target_memset(second, 0, sizeof small, 1));
  require(!omp_target_memcpy(first, small, sizeof small, 0, 0, 0, 2));
  require(!omp_target_memcpy(second, first, sizeof small, 0, 0, 1, 0));
  require(!omp_target_memcpy(column, second, sizeof small, 0, 0, 2, 1));
  return sum == 256 && a[63] == 4 && a[64] == 1 && column[0] == 4 && column[3] == 4 ? 0 : 99;
}

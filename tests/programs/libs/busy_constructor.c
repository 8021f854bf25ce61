#include <omp.h>
#include <stdlib.h>

int regions_run;

__attribute__((constructor)) static void load(void) {
  enum { LARGE = 32 << 20 };
  char *large = calloc(LARGE, 1);
#pragma omp target map(large[ : LARGE])
  large[LARGE - 1] = 1;
  int count = large[LARGE - 1];
  free(large);

#pragma omp parallel num_threads(1)
#pragma omp target map(count)
  count += omp_get_level() == 0;

  for (int step = 0; step < 10000; step++) {
#pragma omp target map(count)
    count++;
  }
  regions_run = count;
}

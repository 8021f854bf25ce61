// Device code in a file with no kernel.
#include <omp.h>

#pragma omp begin declare target
int team_size_elsewhere(void) { return omp_get_num_threads(); }

void fill_in_parallel(int *threads, int count) {
#pragma omp parallel for num_threads(count)
  for (int i = 0; i < count; i++)
    threads[i] = omp_get_thread_num();
}
#pragma omp end declare target

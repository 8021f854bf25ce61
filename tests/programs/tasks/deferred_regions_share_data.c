// Deferred regions that map the same data share it, and the last one copies it back.
// SEEDS[gpu]: 1 2
#include <omp.h>

#include "check.h"

enum { TASKS = 200, N = 64 };

int main(void) {
  need_separate_memory();
  int table[N], results[TASKS];
  long total = 0;
  for (int i = 0; i < N; i++)
    table[i] = i;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int task = 0; task < TASKS; task++) {
#pragma omp target nowait map(to : table) map(from : results[task : 1]) map(tofrom : total)
    {
      results[task] = table[task % N];
#pragma omp atomic
      total += task;
    }
  }
  for (int task = 0; task < TASKS; task++)
    CHECK(results[task] == task % N);
  CHECK(total == TASKS * (TASKS - 1) / 2 && !omp_target_is_present(table, 0));
}

// Built with LLVM 19's device runtime. LLVM 19 needs many minutes to link a program with all these
// constructs, so PART picks some.
#include "check.h"
#include <omp.h>

enum { N = 1000, TOTAL = N * (N - 1) / 2 };

int main(void) {
  need_separate_memory();
  int values[N] = {0};
#if PART == 1
  long sum = 0;
#pragma omp target teams distribute parallel for map(from : values)
  for (int i = 0; i < N; i++)
    values[i] = 3 * i;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : values)
  for (int i = 0; i < N; i++)
    sum += values[i];
  CHECK(sum == 3 * TOTAL);
#elif PART == 2
#pragma omp target teams distribute num_teams(5) map(values)
  for (int team = 0; team < 5; team++) {
    __asm__ volatile("" ::: "memory"); // Keeps the region in generic mode.
    int sum = team;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++)
      sum += i;
    values[team] = sum;
  }
  for (int team = 0; team < 5; team++)
    CHECK(values[team] == team + TOTAL);
#else
  // The schedule's state comes from malloc. One wavefront avoids the runtime's race for it.
#pragma omp target parallel for schedule(dynamic, 3) num_threads(64) thread_limit(64) map(values)
  for (int i = 0; i < N; i++)
    values[i]++;
  for (int i = 0; i < N; i++)
    CHECK(values[i] == 1);
#endif
}

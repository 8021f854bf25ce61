// Everyday constructs are right under LLVM's own host library too, so the simulator is not fitted
// to our plugin. sim/cuda/tests/programs.rs also builds this with LLVM's device runtime.
// RUNTIMES: ours upstream
// OPT: O0 O2
// SEEDS: 1 2
// ARGS: loops reductions generic nested nested_barrier dynamic
#include "check.h"
#include <omp.h>
#include <string.h>

enum { N = 1000, ROWS = 37, COLUMNS = 53 };

static void loops(void) {
  static int grid[ROWS][COLUMNS];
#pragma omp target teams distribute parallel for collapse(2) map(from : grid)
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++)
      grid[i][j] = 100 * i + j;
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++)
      CHECK(grid[i][j] == 100 * i + j);
}

static void reductions(void) {
  // The last shape has more teams than are resident, and than LLVM's library has records.
  const int shapes[][2] = {{1, 1}, {3, 32}, {7, 96}, {1100, 32}};
  for (int shape = 0; shape < 4; shape++) {
    double sum = 0;
    int largest = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(max : largest) \
    num_teams(shapes[shape][0]) thread_limit(shapes[shape][1])
    for (int i = 0; i < N; i++) {
      sum += i;
      largest = i > largest ? i : largest;
    }
    CHECK(sum == N * (N - 1) / 2 && largest == N - 1);
  }
}

static void generic(void) {
  int sums[5], threads[5];
#pragma omp target teams distribute num_teams(5) thread_limit(128) map(from : sums, threads)
  for (int team = 0; team < 5; team++) {
    __asm__ volatile("" ::: "memory"); // Keeps the region in generic mode.
    int sum = team;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++) {
      sum += i;
      if (i == 0)
        threads[team] = omp_get_num_threads();
    }
    sums[team] = sum;
  }
  for (int team = 0; team < 5; team++)
    CHECK(sums[team] == team + N * (N - 1) / 2 && threads[team] >= 64);
}

static void nested(void) {
  int visits[128] = {0}, threads = 0;
#pragma omp target teams num_teams(1) thread_limit(128) map(visits, threads)
  {
    __asm__ volatile("" ::: "memory");
    threads = -1;
#pragma omp parallel
    {
      int outer = omp_get_thread_num();
      if (outer == 0)
        threads = omp_get_num_threads();
#pragma omp parallel for
      for (int i = 0; i < 10; i++)
        visits[outer] += omp_get_level();
    }
  }
  CHECK(threads >= 64);
  for (int thread = 0; thread < threads; thread++)
    CHECK(visits[thread] == 20);
}

static void nested_barrier(void) {
  int count = 0, threads = 0;
#pragma omp target map(count, threads)
  {
    __asm__ volatile("" ::: "memory");
    threads = -1;
#pragma omp parallel num_threads(64)
    {
#pragma omp master
      threads = omp_get_num_threads();
#pragma omp parallel
      {
#pragma omp barrier
#pragma omp atomic
        count++;
      }
    }
  }
  CHECK(threads == 64 && count == 64);
}

static void dynamic(void) {
  int visits[N] = {0};
#pragma omp target parallel for schedule(dynamic, 3) num_threads(96) map(visits)
  for (int i = 0; i < N; i++)
    visits[i]++;
  for (int i = 0; i < N; i++)
    CHECK(visits[i] == 1);
}

int main(int argc, char **argv) {
  const struct {
    const char *name;
    void (*run)(void);
  } parts[] = {{"loops", loops},   {"reductions", reductions}, {"generic", generic},
               {"nested", nested}, {"dynamic", dynamic},       {"nested_barrier", nested_barrier}};
  need_separate_memory();
  int ran = 0;
  for (int argument = 1; argument < argc; argument++)
    for (int part = 0; part < 6; part++)
      if (!strcmp(argv[argument], parts[part].name))
        parts[part].run(), ran++;
  CHECK(ran > 0 && ran == argc - 1);
}

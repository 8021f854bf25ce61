// Optimised with -g, a mapped variable is still shared: among threads, and between two of its names.
// FLAGS: -g
// OPT: O2
#include <omp.h>

#include "check.h"

static void add_one_twice(int (&first)[2], int (&second)[2]) {
#pragma omp target map(first, second)
  {
    first[1]++;
    second[1]++;
    first[1] *= 10;
  }
}

int main() {
  need_separate_memory();
  long pair[2] = {0};
#pragma omp target teams distribute parallel for map(pair) num_teams(2)
  for (int i = 0; i < 200; i++) {
#pragma omp critical
    pair[0] += i, pair[1] -= i;
  }
  CHECK(pair[0] == 19900 && pair[1] == -19900);

  int relay[2] = {0}, seen = 0;
#pragma omp target parallel num_threads(128) map(relay, seen)
  {
    int sum = 0;
    for (int round = 1; round <= 9; round++) {
      if (omp_get_thread_num() == omp_get_num_threads() - 1)
        relay[1] = round;
#pragma omp barrier
      sum += relay[1];
#pragma omp barrier
    }
    if (omp_get_thread_num() == 0)
      seen = sum;
  }
  CHECK(seen == 45);

  int both[2] = {0};
  add_one_twice(both, both);
  CHECK(both[1] == 20);
}

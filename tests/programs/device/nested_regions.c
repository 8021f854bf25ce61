// Nested regions have one thread and know their levels, in every execution mode and under recursion.
// RUNTIMES[O2 22]: ours upstream
#include "device.h"

#pragma omp begin declare target
// Only some threads of a warp come here, and each goes to a different depth.
__attribute__((noinline)) static int nest(int depth, int outer_thread, int outer_size) {
  int level = omp_get_level(), deepest = level;
  if (depth == 0)
    return level;
#pragma omp parallel
  {
    EXPECT(omp_get_level() == level + 1 && omp_get_active_level() == 1);
    EXPECT(omp_get_num_threads() == 1 && omp_get_thread_num() == 0);
    EXPECT(omp_get_ancestor_thread_num(1) == outer_thread && omp_get_team_size(1) == outer_size);
    EXPECT(omp_get_ancestor_thread_num(0) == 0 && omp_get_team_size(level + 1) == 1);
    EXPECT(omp_get_ancestor_thread_num(level + 2) == -1 && omp_get_team_size(-1) == -1);
    int iterations = 0;
#pragma omp for schedule(dynamic) reduction(+ : deepest)
    for (int i = 0; i < 5; i++)
      iterations++;
    EXPECT(iterations == 5);
    deepest = nest(depth - 1, outer_thread, outer_size);
  }
  return deepest;
}

static void nested(int *unused) {
  int self = omp_get_thread_num(), size = omp_get_num_threads();
  EXPECT(nest(self % 3, self, size) == 1 + self % 3);
  EXPECT(omp_get_thread_num() == self && omp_get_level() == 1);
}
#pragma omp end declare target

DEFINE_IN_EVERY_MODE(int, nested)

// The runtime's entry point may call itself, and each call's variables must stay its own.
static void nested_reduction(void) {
#pragma omp target parallel num_threads(40)
  {
    int count = 0;
#pragma omp parallel for reduction(+ : count)
    for (int i = 0; i < 10; i++)
      count++;
    EXPECT(count == 10);
  }
}

int main(void) {
  need_separate_memory();
  RUN(in_every_mode(5));
  RUN(in_every_mode(70));
  RUN(nested_reduction());
}

// A wavefront that spins lets the others run: in its team and in earlier teams.
// TARGETS: gfx90a
// OPT: O0 O2
// SEEDS: 1 2 3
#include "check.h"
#include <omp.h>

enum { TEAMS = 300, WAVEFRONTS = 4, LANES = 64 };

int main(void) {
  need_separate_memory();

  int turn = WAVEFRONTS - 1;
#pragma omp target parallel num_threads(WAVEFRONTS * LANES) map(turn)
  if (omp_get_thread_num() % LANES == 0) {
    while (*(volatile int *)&turn != omp_get_thread_num() / LANES)
      ;
    *(volatile int *)&turn -= 1;
  }
  CHECK(turn == -1);

  int next = 0;
#pragma omp target teams num_teams(TEAMS) thread_limit(LANES) map(next)
  {
    while (__atomic_load_n(&next, __ATOMIC_ACQUIRE) != omp_get_team_num())
      ;
    __atomic_fetch_add(&next, 1, __ATOMIC_RELEASE);
  }
  CHECK(next == TEAMS);
}

// A thread that spins lets the others run: in its warp, in its team and in earlier teams.
// EXCLUDE[gfx90a]: the threads of a wavefront cannot wait for each other; see spinning_wavefronts.c
// OPT: O0 O2
// SEEDS: 1 2 3
#include "check.h"
#include <omp.h>

enum { TEAMS = 300, THREADS = 64 };

int main(void) {
  need_separate_memory();

  int lock = 0, count = 0;
#pragma omp target teams distribute parallel for num_teams(4) thread_limit(THREADS) map(lock, count)
  for (int i = 0; i < 4 * THREADS; i++) {
    while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE))
      ;
    *(volatile int *)&count += 1;
    __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
  }
  CHECK(count == 4 * THREADS);

  // The highest thread goes first, against the order in which lanes are usually run.
  int turn = THREADS - 1;
#pragma omp target parallel num_threads(THREADS) map(turn)
  {
    while (*(volatile int *)&turn != omp_get_thread_num())
      ;
    *(volatile int *)&turn -= 1;
  }
  CHECK(turn == -1);

  // More teams than are resident, each waiting for the one before.
  int next = 0;
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(next)
  {
    while (__atomic_load_n(&next, __ATOMIC_ACQUIRE) != omp_get_team_num())
      ;
    __atomic_fetch_add(&next, 1, __ATOMIC_RELEASE);
  }
  CHECK(next == TEAMS);
}

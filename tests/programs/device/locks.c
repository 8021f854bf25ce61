// Locks exclude the threads of a warp, of a team and of other teams, and never deadlock.
// COMPILERS: 22 19
// FLAGS[sm_90]: -DTHREADS_WITH_BLOCKING_LOCKS=70
// FLAGS[gfx90a]: -DTHREADS_WITH_BLOCKING_LOCKS=1
#include "device.h"

enum { LOCKS = 3, UPDATES = 300 };

#pragma omp begin declare target
static omp_lock_t locks[LOCKS];
static omp_nest_lock_t nest_lock;
static int counts[LOCKS], nested_count, tested_count;
#pragma omp end declare target

int main(void) {
  need_separate_memory();
#pragma omp target
  {
    for (int i = 0; i < LOCKS; i++)
      omp_init_lock_with_hint(&locks[i], omp_sync_hint_contended);
    omp_init_nest_lock(&nest_lock);
    EXPECT(omp_test_lock(&locks[0]) && !omp_test_lock(&locks[0]));
    omp_unset_lock(&locks[0]);
  }

  int teams = 0, threads = 0;
#pragma omp target teams distribute parallel for num_teams(3) thread_limit(70) map(teams, threads)
  for (int i = 0; i < UPDATES; i++) {
    omp_set_lock(&locks[i % LOCKS]);
    counts[i % LOCKS]++;
    omp_unset_lock(&locks[i % LOCKS]);

    omp_set_nest_lock(&nest_lock);
    omp_set_nest_lock(&nest_lock);
    EXPECT(omp_test_nest_lock(&nest_lock) == 3);
    omp_unset_nest_lock(&nest_lock);
    omp_unset_nest_lock(&nest_lock);
    nested_count++;
    teams = omp_get_num_teams();
    threads = omp_get_num_threads();
    omp_unset_nest_lock(&nest_lock);
  }
  CHECK(teams == 3 && threads == THREADS_WITH_BLOCKING_LOCKS);

  // A lock that one thread holds across a barrier stops all the others.
#pragma omp target parallel num_threads(70)
  {
    #if defined(__NVPTX__) || (defined(__OPTIMIZE__) && __clang_major__ > 19)
    EXPECT(omp_get_num_threads() == 70);
#endif
    int holds = omp_test_nest_lock(&nest_lock);
#pragma omp atomic
    tested_count += holds;
#pragma omp barrier
    if (holds)
      omp_unset_nest_lock(&nest_lock);
  }

#pragma omp target
  {
    for (int i = 0; i < LOCKS; i++) {
      EXPECT(counts[i] == UPDATES / LOCKS);
      omp_destroy_lock(&locks[i]);
    }
    EXPECT(nested_count == UPDATES && tested_count == 1);
    omp_destroy_nest_lock(&nest_lock);
  }
  report("locks");
}

// Regions run on the teams and threads that they ask for, in every execution mode, and each thread
// knows its place.
// RUNTIMES[O2 22]: ours upstream
#include <string.h>

#include "device.h"

enum { MOST_TEAMS = 5, MOST_THREADS = 200 };
static int visits[MOST_TEAMS][MOST_THREADS];

#define VISIT(teams, threads)                                                                      \
  {                                                                                                \
    EXPECT(omp_get_num_teams() == (teams) && omp_get_num_threads() == (threads));                  \
    EXPECT(omp_get_level() == 1 && omp_in_parallel() == ((threads) > 1));                          \
    visits[omp_get_team_num()][omp_get_thread_num()]++;                                            \
  }

static void check_visits(int teams, int threads, int times) {
  for (int team = 0; team < MOST_TEAMS; team++)
    for (int thread = 0; thread < MOST_THREADS; thread++)
      CHECK(visits[team][thread] == (team < teams && thread < threads ? times : 0));
  memset(visits, 0, sizeof visits);
}

static void spmd(int teams, int threads) {
#pragma omp target teams num_teams(teams) thread_limit(threads)
#pragma omp parallel num_threads(threads)
  VISIT(teams, threads)
  check_visits(teams, threads, 1);
}

// The optimiser turns this into SPMD mode, where the sequential part must still happen once.
static void sequential_parts(int teams, int threads) {
  int sequential[MOST_TEAMS] = {0};
#pragma omp target teams num_teams(teams)
  for (int round = 0; round < 3; round++) {
    sequential[omp_get_team_num()] += 1 + omp_get_thread_num() + omp_get_level();
#pragma omp parallel num_threads(threads)
    VISIT(teams, threads)
  }
  check_visits(teams, threads, 3);
  for (int team = 0; team < teams; team++)
    CHECK(sequential[team] == 3);
}

static void generic(int teams, int threads) {
#pragma omp target teams num_teams(teams)
  {
    stay_generic();
    EXPECT(omp_get_num_threads() == 1 && omp_get_thread_num() == 0 && !omp_in_parallel());
    EXPECT(omp_get_thread_limit() >= threads);
    int written_by_last = -1;
#pragma omp parallel num_threads(threads)
    VISIT(teams, threads)
#pragma omp parallel num_threads(threads)
    {
      VISIT(teams, threads)
      if (omp_get_thread_num() == threads - 1)
        written_by_last = omp_get_team_num();
    }
    EXPECT(written_by_last == omp_get_team_num());
  }
  check_visits(teams, threads, 2);
}

static void false_condition(int condition) {
#pragma omp target teams num_teams(2)
#pragma omp parallel if (condition)
  VISIT(2, 1)
#pragma omp target teams num_teams(2)
  {
    stay_generic();
#pragma omp parallel if (condition)
    VISIT(2, 1)
  }
  check_visits(2, 1, 2);
}

static void control_variables(void) {
#pragma omp target teams num_teams(2)
  {
    EXPECT(!omp_is_initial_device() && omp_get_initial_device() == omp_get_num_devices());
    EXPECT(omp_get_max_threads() == omp_get_thread_limit());
    omp_set_num_threads(7);
    omp_set_schedule(omp_sched_guided, 3);
#pragma omp parallel
    {
      VISIT(2, 7)
      omp_sched_t kind;
      int chunk, self = omp_get_thread_num();
      omp_get_schedule(&kind, &chunk);
      EXPECT(kind == omp_sched_guided && chunk == 3 && omp_get_max_threads() == 7);
      if (self % 2)
        omp_set_num_threads(20 + self);
#pragma omp barrier
#pragma omp parallel
      {
        EXPECT(omp_get_max_threads() == (self % 2 ? 20 + self : 7));
        omp_set_num_threads(2);
      }
      EXPECT(omp_get_max_threads() == (self % 2 ? 20 + self : 7));
    }
#pragma omp parallel
    {
      VISIT(2, 7)
      EXPECT(omp_get_max_threads() == 7);
    }
    omp_set_max_active_levels(0);
#pragma omp parallel
    EXPECT(omp_get_num_threads() == 1);
  }
  check_visits(2, 7, 2);

  // The next kernel starts afresh.
#pragma omp target
  {
    EXPECT(omp_get_max_active_levels() == 1 && omp_get_max_threads() == omp_get_thread_limit());
    EXPECT(omp_get_max_teams() == 0 && omp_get_teams_thread_limit() == 0);
    double start = omp_get_wtime();
    EXPECT(omp_get_wtick() > 0 && omp_get_wtick() < 1e-3 && omp_get_wtime() >= start);
  }
}

#define TEN(f, p) f(p##0) f(p##1) f(p##2) f(p##3) f(p##4) f(p##5) f(p##6) f(p##7) f(p##8) f(p##9)
#define SEVENTY(f) TEN(f, 1) TEN(f, 2) TEN(f, 3) TEN(f, 4) TEN(f, 5) TEN(f, 6) TEN(f, 7)
#define DECLARE(n) int v##n = n;
#define WEIGH(n) +n *v##n

static void many_captured_variables(void) {
  SEVENTY(DECLARE)
  int expected = 0 SEVENTY(WEIGH);
#pragma omp target parallel num_threads(4)
  EXPECT(0 SEVENTY(WEIGH) == expected);
#pragma omp target
  {
    stay_generic();
#pragma omp parallel num_threads(4)
    EXPECT(0 SEVENTY(WEIGH) == expected);
  }
}

int main(void) {
  need_separate_memory();
  const int counts[] = {1, 2, 31, 32, 33, 64, 70, 96};
  for (int i = 0; i < 8; i++) {
    RUN(spmd(1 + i % MOST_TEAMS, counts[i]));
    RUN(sequential_parts(1 + i % MOST_TEAMS, counts[i]));
    RUN(generic(1 + i % MOST_TEAMS, counts[i]));
  }
  RUN(false_condition(0));
  RUN(control_variables());
  RUN(many_captured_variables());
}

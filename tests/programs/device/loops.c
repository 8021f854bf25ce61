// Each iteration runs once, on the team and thread that its schedule names.
#include <limits.h>
#include <string.h>

#include "device.h"

enum { N = 211 };

typedef struct {
  int runs[N], thread[N];
  int next, sections[3];
} Record;

#pragma omp begin declare target
static void note(Record *r, long i) {
#pragma omp atomic
  r->runs[i]++;
  r->thread[i] = omp_get_thread_num();
}

// How iterations must map to threads: in chunks that go round, or only kept together, or in one
// block per thread.
enum Mapping { ROUND_ROBIN, TOGETHER, BLOCKS, ANY };

__attribute__((noinline)) static void verify(Record *r, int trips, enum Mapping mapping, int chunk) {
  int threads = omp_get_num_threads();
#pragma omp barrier
#pragma omp masked
  for (int i = 0; i < N; i++) {
    EXPECT(r->runs[i] == (i < trips));
    r->runs[i] = 0;
    if (i >= trips)
      continue;
    if (mapping == ROUND_ROBIN)
      EXPECT(r->thread[i] == i / chunk % threads);
    if (mapping == TOGETHER)
      EXPECT(r->thread[i] == r->thread[i - i % chunk]);
    if (mapping == BLOCKS && i > 0)
      EXPECT(r->thread[i] == r->thread[i - 1] || r->thread[i] == r->thread[i - 1] + 1);
    if (mapping == BLOCKS && i == trips - 1)
      EXPECT(r->thread[i] == (trips < threads ? trips : threads) - 1);
  }
#pragma omp barrier
}

#define LOOP(Index, clauses, mapping, chunk)                                                       \
  PRAGMA(omp for clauses)                                                                          \
  for (Index i = 0; i < (Index)trips; i++)                                                         \
    note(r, i);                                                                                    \
  verify(r, trips, mapping, chunk);

static void schedules(Record *r, int trips) {
  LOOP(int, schedule(static), BLOCKS, 0)
  LOOP(unsigned long, schedule(static), BLOCKS, 0)
  LOOP(int, schedule(static, 1), ROUND_ROBIN, 1)
  LOOP(long, schedule(static, 7), ROUND_ROBIN, 7)
  LOOP(int, schedule(static, INT_MAX), ROUND_ROBIN, INT_MAX)
  LOOP(unsigned, schedule(simd : static, 4), TOGETHER, 4)
  LOOP(int, schedule(dynamic) nowait, ANY, 0)
  LOOP(unsigned long, schedule(monotonic : dynamic, 5), TOGETHER, 5)
  LOOP(unsigned, schedule(guided, 2), ANY, 0)
  LOOP(long, schedule(auto), ANY, 0)

  const struct {
    omp_sched_t kind;
    int chunk;
    enum Mapping mapping;
  } settings[] = {{omp_sched_static, 0, BLOCKS},
                  {omp_sched_static, 3, ROUND_ROBIN},
                  {omp_sched_dynamic, 4, TOGETHER},
                  {omp_sched_guided, 0, ANY}};
  for (int s = 0; s < 4; s++) {
    omp_set_schedule(settings[s].kind, settings[s].chunk);
    LOOP(int, schedule(runtime), settings[s].mapping, settings[s].chunk)
  }
}

#define ORDERED(clauses, mapping, chunk)                                                           \
  PRAGMA(omp for ordered clauses)                                                                  \
  for (int i = 0; i < 40; i++) {                                                                   \
    note(r, i);                                                                                    \
    PRAGMA(omp ordered)                                                                            \
    EXPECT(r->next++ % 40 == i);                                                                   \
  }                                                                                                \
  verify(r, 40, mapping, chunk);

static void ordered(Record *r) {
  ORDERED(schedule(static, 3), ROUND_ROBIN, 3)
  ORDERED(schedule(static), BLOCKS, 0)
  ORDERED(schedule(dynamic, 2), TOGETHER, 2)

  // Pascal's triangle, in which each entry waits for two others.
  int *table = r->thread;
#pragma omp for ordered(2)
  for (int i = 0; i < 10; i++)
    for (int j = 0; j < 10; j++) {
#pragma omp ordered doacross(sink : i - 1, j) doacross(sink : i, j - 1)
      table[i * 10 + j] = i && j ? table[i * 10 + j - 10] + table[i * 10 + j - 1] : 1;
#pragma omp ordered doacross(source :)
    }
  EXPECT(table[99] == 48620);
#pragma omp barrier
}

static void worksharing(Record *r) {
  schedules(r, 3);
  schedules(r, N);
  ordered(r);

  // A thread may reach the second loop while others are still in the first.
#pragma omp for schedule(dynamic, 3) nowait
  for (int i = 0; i < 100; i++)
    note(r, i);
#pragma omp for schedule(guided) nowait
  for (int i = N - 1; i >= 100; i--)
    note(r, i);
  verify(r, N, ANY, 0);

#pragma omp sections
  {
    r->sections[0]++;
#pragma omp section
    r->sections[1]++;
#pragma omp section
    r->sections[2]++;
  }
  EXPECT(r->sections[0] == 1 && r->sections[1] == 1 && r->sections[2] == 1);
}
#pragma omp end declare target

DEFINE_IN_EVERY_MODE(Record, worksharing)

static void last_values(int trips) {
  int plain = -1, blocks = -1, dynamic = -1, of_teams = -1;
#pragma omp target parallel num_threads(40) map(plain, blocks, dynamic)
  {
#pragma omp for lastprivate(plain)
    for (int i = 0; i < trips; i++)
      plain = i;
#pragma omp for lastprivate(blocks) schedule(static)
    for (int i = 0; i < trips; i++)
      blocks = i;
#pragma omp for lastprivate(dynamic) schedule(dynamic, 3)
    for (int i = 0; i < trips; i++)
      dynamic = i;
  }
#pragma omp target teams distribute num_teams(7) lastprivate(of_teams) map(of_teams)
  for (int i = 0; i < trips; i++)
    of_teams = i;
  CHECK(plain == trips - 1 && blocks == plain && dynamic == plain && of_teams == plain);
}

static void across_teams(int rows, int columns) {
  enum { MOST = 1500 };
  int trips = rows * columns, runs[MOST] = {0}, team[MOST], thread[MOST];
#pragma omp target teams distribute parallel for collapse(2) num_teams(3) thread_limit(50)
  for (int i = 0; i < rows; i++)
    for (long j = 2 * columns; j > 0; j -= 2) {
      EXPECT(omp_get_num_teams() == 3 && omp_get_num_threads() == 50);
      runs[i * columns + j / 2 - 1]++;
    }

#pragma omp target teams distribute parallel for num_teams(4) thread_limit(8)                      \
    dist_schedule(static, 20) schedule(static, 2)
  for (int i = 0; i < trips; i++) {
    runs[i]++;
    team[i] = omp_get_team_num();
    thread[i] = omp_get_thread_num();
  }
  for (int i = 0; i < trips; i++)
    CHECK(team[i] == i / 20 % 4 && thread[i] == i % 20 / 2 % 8);

#pragma omp target teams distribute parallel for num_teams(3) dist_schedule(static)                \
    schedule(dynamic, 5)
  for (unsigned i = 0; i < trips; i++)
    runs[i]++;

#pragma omp target teams distribute num_teams(4)
  for (int i = 0; i < rows; i++)
#pragma omp parallel for
    for (int j = 0; j < columns; j++)
      runs[i * columns + j]++;

#pragma omp target teams loop
  for (int i = 0; i < trips; i++)
    runs[i]++;

  for (int i = 0; i < MOST; i++)
    CHECK(runs[i] == (i < trips ? 5 : 0));
}

// These become one grid-stride loop, and not a region for each chunk.
static void across_the_grid(int trips) {
  enum { MOST = 1500 };
  int runs[MOST] = {0}, of_block = -1, of_few = -1, of_chunks = -1, of_dynamic = -1;
  unsigned long counter = 0;
#pragma omp target teams distribute parallel for num_teams(3) thread_limit(40)                     \
    lastprivate(of_block) map(of_block)
  for (int i = 0; i < trips; i++)
    runs[i]++, of_block = i;
#pragma omp target teams num_teams(4) thread_limit(64) map(of_few)
#pragma omp distribute parallel for num_threads(7) lastprivate(of_few)
  for (unsigned i = 0; i < trips; i++) {
    EXPECT(omp_get_num_threads() == 7);
    runs[i]++, of_few = i;
  }
#pragma omp target teams distribute parallel for simd num_teams(2) map(counter)
  for (counter = 0; counter < trips; counter++)
    runs[counter]++;
  // These two do not. clang expects single iterations of the first all the same.
#pragma omp target teams distribute parallel for simd num_teams(2) thread_limit(8)                 \
    dist_schedule(static, 100) schedule(simd : static, 1) lastprivate(of_chunks) map(of_chunks)
  for (int i = 0; i < trips; i++)
    runs[i]++, of_chunks = i;
#pragma omp target teams distribute parallel for num_teams(3) schedule(dynamic, 3)                 \
    lastprivate(of_dynamic) map(of_dynamic)
  for (int i = 0; i < trips; i++)
    runs[i]++, of_dynamic = i;

  for (int i = 0; i < MOST; i++)
    CHECK(runs[i] == (i < trips ? 5 : 0));
  CHECK(of_block == trips - 1 && of_few == trips - 1 && counter == trips);
  CHECK(of_chunks == trips - 1 && of_dynamic == trips - 1);
}

#pragma omp begin declare target
void __kmpc_for_static_init_4u(void *, int, int, int *, unsigned *, unsigned *, int *, int, int);
#pragma omp end declare target

// The end of a grid-stride loop of 2^32 - 10 iterations, whose counter must not wrap around.
static void near_the_largest_index(void) {
  enum { TRIPS = 300, STATIC_CHUNKED = 33, ACROSS_GRID = 0 };
  const unsigned first = UINT_MAX - 9 - TRIPS;
  int runs[TRIPS] = {0};
#pragma omp target teams num_teams(2) thread_limit(64)
#pragma omp parallel
  {
    unsigned lower = first, upper = first + TRIPS - 1;
    int is_last, stride;
    __kmpc_for_static_init_4u(0, 0, STATIC_CHUNKED, &is_last, &lower, &upper, &stride, ACROSS_GRID,
                              1);
    for (unsigned i = lower; i < first + TRIPS && !failed_line; i += stride) {
      EXPECT(i + stride > i);
      runs[i - first]++;
    }
  }
  for (int i = 0; i < TRIPS; i++)
    CHECK(runs[i] == 1);
}

int main(void) {
  need_separate_memory();
  RUN(in_every_mode(1));
  RUN(in_every_mode(6));
  RUN(in_every_mode(70));
  RUN(last_values(1));
  RUN(last_values(N));
  RUN(across_teams(0, 5));
  RUN(across_teams(1, 1));
  RUN(across_teams(7, 199));
  RUN(across_the_grid(1));
  RUN(across_the_grid(30));
  RUN(across_the_grid(1399));
  RUN(near_the_largest_index());
}

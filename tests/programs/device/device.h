// What the device runtime's tests share.
#pragma once
#include <omp.h>

#include "check.h"

#pragma omp begin declare target
int failed_line;
#pragma omp end declare target

// A check inside a target region. RUN reports it.
#define EXPECT(c) ((c) ? (void)0 : (void)(failed_line = __LINE__))

static inline void report(const char *test) {
#pragma omp target update from(failed_line)
  if (failed_line) {
    fprintf(stderr, "%s: line %d failed on the device\n", test, failed_line);
    _Exit(1);
  }
}

#define RUN(call) (call, report(#call))

// The optimiser cannot run this on all threads, so the region keeps its main thread and workers.
static inline void stay_generic(void) { __asm__ volatile("" ::: "memory"); }

#define PRAGMA(text) _Pragma(#text)

enum { TEAMS = 2 };

// Defines `in_every_mode(n)`, which has TEAMS teams of exactly n threads call
// `body(&state[team])`: in a block of that size, in a larger block, and in generic mode. Each of
// the three starts from a zeroed State. n is at most 96.
#define DEFINE_IN_EVERY_MODE(State, body)                                                          \
  static void in_every_mode(int n) {                                                               \
    static State state[3][TEAMS];                                                                  \
    int entered = 0;                                                                               \
    __builtin_memset(state, 0, sizeof state);                                                      \
    PRAGMA(omp target teams num_teams(TEAMS) thread_limit(n) map(state, entered))                  \
    PRAGMA(omp parallel)                                                                           \
    ENTER(body, 0)                                                                                 \
    report("a whole block");                                                                       \
    PRAGMA(omp target teams num_teams(TEAMS) thread_limit(128) map(state, entered))                \
    PRAGMA(omp parallel num_threads(n))                                                            \
    ENTER(body, 1)                                                                                 \
    report("part of a block");                                                                     \
    PRAGMA(omp target teams num_teams(TEAMS) map(state, entered)) {                                \
      stay_generic();                                                                              \
      PRAGMA(omp parallel num_threads(n))                                                          \
      ENTER(body, 2)                                                                               \
    }                                                                                              \
    report("generic mode");                                                                        \
    CHECK(entered == 3 * TEAMS * n);                                                               \
  }

#define ENTER(body, mode)                                                                          \
  {                                                                                                \
    EXPECT(omp_get_num_threads() == n && omp_get_num_teams() == TEAMS);                            \
    PRAGMA(omp atomic)                                                                             \
    entered++;                                                                                     \
    body(&state[mode][omp_get_team_num()]);                                                        \
  }

// Barriers, single, masked, copyprivate, critical and atomic, in teams that fill no whole warp.
// COMPILERS: 22 19
#include "device.h"

typedef struct {
  int slots[96];
  int singles, masked, in_critical, in_named, tickets;
} Shared;

#pragma omp begin declare target
int critical_across_teams;

static void barriers(Shared *s) {
  int self = omp_get_thread_num(), threads = omp_get_num_threads();
  for (int round = 1; round <= 4; round++) {
    s->slots[self] = round * 100 + self;
#pragma omp barrier
    int other = (self + round * 17) % threads;
    EXPECT(s->slots[other] == round * 100 + other);
#pragma omp barrier
  }
}

static void one_thread(Shared *s) {
  int threads = omp_get_num_threads();
#pragma omp single
  s->singles++;
  EXPECT(s->singles == 1);
#pragma omp masked filter(threads - 1)
  s->masked += 1 + omp_get_thread_num();
#pragma omp barrier
  EXPECT(s->masked == threads);

  for (int round = 0; round < 2; round++) {
    int number = -1;
    double values[100];
#pragma omp single copyprivate(number, values)
    {
      number = 10 * omp_get_team_num() + round;
      for (int i = 0; i < 100; i++)
        values[i] = number + i;
    }
    EXPECT(number == 10 * omp_get_team_num() + round);
    EXPECT(values[0] == number && values[99] == number + 99);
  }
}

static void exclusion(Shared *s) {
  int threads = omp_get_num_threads(), ticket;
#pragma omp critical
  {
    s->in_critical++;
    critical_across_teams++;
  }
  if (omp_get_thread_num() % 3 == 0) {
#pragma omp critical(named) hint(omp_sync_hint_contended)
    s->in_named++;
  }
#pragma omp atomic capture seq_cst
  ticket = s->tickets++;
  s->slots[ticket] = -1;
#pragma omp flush
#pragma omp barrier
  EXPECT(s->in_critical == threads && s->in_named == (threads + 2) / 3);
  EXPECT(s->slots[omp_get_thread_num()] == -1);
}

static void everything(Shared *s) {
  barriers(s);
  one_thread(s);
  exclusion(s);
}
#pragma omp end declare target

DEFINE_IN_EVERY_MODE(Shared, everything)

// Cancellation is off, so the construct does nothing but its barriers remain.
static void cancellation(void) {
  int finished = 0;
#pragma omp target parallel num_threads(40) map(finished)
  {
#pragma omp cancel parallel
#pragma omp atomic
    finished++;
#pragma omp barrier
    EXPECT(finished == 40 && !omp_get_cancellation());
  }
}

int main(void) {
  need_separate_memory();
  const int counts[] = {1, 3, 32, 45, 64, 96};
  int total = 0;
  for (int i = 0; i < 6; i++) {
    RUN(in_every_mode(counts[i]));
    total += 3 * TEAMS * counts[i];
  }
#pragma omp target update from(critical_across_teams)
  CHECK(critical_across_teams == total);
  RUN(cancellation());
}

// Threads and teams share data in every way that is right. `omptarget check` must be silent on
// this, and find the race when any one directive or clause that protects the data is dropped.
// With an argument, only the case of that name runs.

#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum { N = 512, TEAMS = 3, THREADS = 128, BINS = 8 };

static void histogram(void) {
  int bins[BINS] = {0};
#pragma omp target teams distribute parallel for map(bins)
  for (int i = 0; i < N; i++) {
#pragma omp atomic
    bins[i % BINS] += 1;
  }
  CHECK(bins[3] == N / BINS);
}

static void float_atomics(void) {
  float sum = 0;
  double largest = 0;
#pragma omp target teams distribute parallel for map(sum, largest)
  for (int i = 0; i < N; i++) {
#pragma omp atomic
    sum += 0.5f;
#pragma omp atomic compare
    if (largest < N - i) { largest = N - i; }
  }
  CHECK(sum == N / 2 && largest == N);
}

// The word that holds the counter also holds bytes that other threads store to.
static void neighbouring_bytes(void) {
  _Alignas(4) unsigned char bytes[4 * BINS] = {0};
#pragma omp target parallel for map(bytes) num_threads(THREADS)
  for (int i = 0; i < THREADS; i++) {
#pragma omp atomic
    bytes[4 * (i % BINS)] += 1;
    if (i >= THREADS - BINS)
      bytes[4 * (i % BINS) + 1] = i;
  }
  CHECK(bytes[4] == THREADS / BINS && bytes[1] == THREADS - BINS);
}

static void compaction(void) {
  int count = 0, kept[N] = {0}, sum = 0;
#pragma omp target teams distribute parallel for map(count, kept)
  for (int i = 0; i < N; i++)
    if (i % 2) {
      int place;
#pragma omp atomic capture
      place = count++;
      kept[place] = i;
    }
  for (int i = 0; i < count; i++)
    sum += kept[i];
  CHECK(count == N / 2 && sum == N * N / 4);
}

static void any_writer_wins(void) {
  int winner = -1;
#pragma omp target teams distribute parallel for map(winner)
  for (int i = 0; i < N; i++) {
#pragma omp atomic write
    winner = i;
  }
  CHECK(winner >= 0);
}

static void one_thread_of_each_team(void) {
  int teams = 0;
#pragma omp target teams num_teams(TEAMS) map(teams)
  {
#pragma omp parallel num_threads(1)
    {
#pragma omp atomic
      teams++;
    }
  }
  CHECK(teams == TEAMS);
}

static void dot_product(void) {
  double x[N], sum = 0;
  for (int i = 0; i < N; i++)
    x[i] = i;
#pragma omp target teams distribute parallel for map(sum, x) reduction(+ : sum)
  for (int i = 0; i < N; i++)
    sum += 2 * x[i];
  CHECK(sum == N * (N - 1));
}

static void row_sums(void) {
  int total = 0;
#pragma omp target teams distribute map(total) reduction(+ : total)
  for (int row = 0; row < 6; row++) {
    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 200; i++)
      sum += row + i;
    total += sum;
  }
  CHECK(total == 6 * 19900 + 15 * 200);
}

static void temporary(void) {
  int values[N], scratch = 0;
#pragma omp target map(from : values) map(scratch)
#pragma omp parallel for private(scratch)
  for (int i = 0; i < N; i++) {
    scratch = i * i;
    values[i] = scratch;
#pragma omp flush
    values[i] += scratch;
  }
  for (int i = 0; i < N; i++)
    CHECK(values[i] == 2 * i * i);
}

static void inner_counter(void) {
  int sums[N] = {0}, j = 0;
#pragma omp target map(sums, j)
#pragma omp parallel for private(j)
  for (int i = 0; i < N; i++)
    for (j = 0; j < 3 + i % 3; j++)
      sums[i] += j;
  CHECK(sums[0] == 3 && sums[N - 1] == 6);
}

static void work_array(void) {
  int work[4], sums[N];
#pragma omp target teams distribute parallel for map(from : sums) private(work)
  for (int i = 0; i < N; i++) {
    for (int k = 0; k < 4; k++)
      work[(k + i) % 4] = i + k;
    sums[i] = work[i % 3] + work[3 - i % 3];
  }
  for (int i = 0; i < N; i++)
    CHECK(sums[i] == 2 * i + (i % 3 + 4 - i % 4) % 4 + (7 - i % 3 - i % 4) % 4);
}

static void critical_section(void) {
  long pair[2] = {0};
#pragma omp target teams distribute parallel for map(pair) num_teams(TEAMS)
  for (int i = 0; i < 200; i++) {
#pragma omp critical
    {
      pair[0] += i;
      pair[1] -= i;
    }
  }
  CHECK(pair[0] == 19900 && pair[1] == -19900);
}

static void tile(void) {
  int out[TEAMS][THREADS] = {0};
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(out)
  {
    int tile[THREADS];
#pragma omp parallel
    {
      int self = omp_get_thread_num(), last = omp_get_num_threads() - 1;
      tile[self] = self + 1;
#pragma omp barrier
      out[omp_get_team_num()][self] = tile[last - self] + self - last;
    }
  }
  for (int i = 0; i < 64; i++)
    CHECK(out[TEAMS - 1][i] == 1);
}

static void tree(void) {
  int sum = 0, partial[THREADS];
#pragma omp target parallel num_threads(THREADS) map(sum) map(alloc : partial)
  {
    int self = omp_get_thread_num();
    partial[self] = self;
    for (int half = THREADS / 2; half > 0; half /= 2) {
#pragma omp barrier
      if (self < half)
        partial[self] += partial[self + half];
    }
    if (self == 0)
      sum = partial[0];
  }
  CHECK(sum == THREADS * (THREADS - 1) / 2);
}

static void broadcast(void) {
  int out[THREADS] = {0};
#pragma omp target teams num_teams(1) thread_limit(THREADS) map(out)
  {
    int value = 0;
#pragma omp parallel
    {
#pragma omp masked
      value = omp_get_num_threads();
#pragma omp barrier
      out[omp_get_thread_num()] = value;
    }
  }
  for (int i = 0; i < 64; i++)
    CHECK(out[i] >= 64);
}

// The barriers of a team that is smaller than its block are not the hardware's.
static void team_histograms(int threads) {
  int bins[BINS] = {0};
#pragma omp target teams num_teams(TEAMS) thread_limit(256) map(bins)
  {
    int own[BINS];
#pragma omp parallel num_threads(threads)
    {
      int self = omp_get_thread_num(), count = omp_get_num_threads();
      if (self >= count - BINS)
        own[count - 1 - self] = 0;
#pragma omp barrier
      for (int i = self; i < N; i += count) {
#pragma omp atomic
        own[i % BINS]++;
      }
#pragma omp barrier
      if (self < BINS) {
#pragma omp atomic
        bins[self] += own[self];
      }
    }
  }
  for (int bin = 0; bin < BINS; bin++)
    CHECK(bins[bin] == TEAMS * N / BINS);
}

static void heap_block(void) {
  int sum = 0;
#pragma omp target teams num_teams(8) map(sum) reduction(+ : sum)
  {
    int *block = malloc(THREADS * sizeof *block), wrong = 0;
#pragma omp parallel reduction(+ : wrong)
    {
      int self = omp_get_thread_num() % THREADS, count = omp_get_num_threads();
      if (self == omp_get_thread_num())
        block[self] = self;
#pragma omp barrier
      wrong += block[(count < THREADS ? count : THREADS) - 1 - self] < 0;
    }
    sum += 1 + wrong;
    free(block);
  }
  CHECK(sum == 8);
}

static void published_through_a_flag(void) {
  int data[4] = {0}, flag = 0, seen = 0;
#pragma omp target parallel num_threads(THREADS) map(data, flag, seen)
  {
    int self = omp_get_thread_num(), is_set = 0;
    if (self == 0) {
      data[2] = 42;
#pragma omp flush
#pragma omp atomic write
      flag = 1;
    } else if (self == THREADS - 1) {
      while (!is_set) {
#pragma omp flush
#pragma omp atomic read
        is_set = flag;
      }
#pragma omp flush
      seen = data[2];
    }
  }
  CHECK(seen == 42);
}

// The last team to arrive reads what every thread of the others wrote.
static void last_team_sums(void) {
  int parts[TEAMS][THREADS] = {0}, arrived = 0, sum = 0;
#pragma omp target teams num_teams(TEAMS) map(parts, arrived, sum)
#pragma omp parallel
  {
    int self = omp_get_thread_num(), turn = 0;
    if (self < 96)
      parts[omp_get_team_num()][self] = 1;
#pragma omp flush
#pragma omp barrier
    if (self == 0) {
#pragma omp atomic capture
      turn = ++arrived;
    }
#pragma omp flush
    for (int i = 0; turn == TEAMS && i < TEAMS * THREADS; i++)
      sum += parts[i / THREADS][i % THREADS];
  }
  CHECK(sum == TEAMS * 96);
}

// The optimiser has every thread run the sequential code, and only the first store.
static void sequential_steps(void) {
  int steps[TEAMS] = {0}, out[TEAMS][THREADS] = {0};
#pragma omp target teams distribute map(steps, out)
  for (int team = 0; team < TEAMS; team++)
    for (int step = 0; step < 3; step++) {
      steps[team] += step;
#pragma omp parallel for
      for (int i = 0; i < THREADS; i++)
        out[team][i] += steps[team];
    }
  CHECK(steps[1] == 3 && out[2][5] == 4);
}

// The optimiser may load the counter ahead of the loop, in threads that never use it.
static void only_one_thread_counts(int wanted) {
  int count = 0;
#pragma omp target teams distribute parallel for map(count) num_teams(2)
  for (int i = 0; i < N; i++)
    if (i == wanted)
      count += i;
  CHECK(count == wanted);
}

// Likewise for the sections, and for a load that becomes one side of a choice.
static void only_one_thread_looks(void) {
  int x = 0, y = 0, z = 0, out[THREADS] = {0};
#pragma omp target parallel num_threads(THREADS) map(x, y, z, out)
  {
    int self = omp_get_thread_num(), seen = 0;
    if (self == 0)
      x = 5;
#pragma omp flush
    if (self == 0)
      seen = x;
    out[self] = seen;
#pragma omp sections
    {
      y += 1;
#pragma omp section
      z += 2;
    }
  }
  CHECK(out[0] == 5 && out[1] == 0 && y + z == 3);
}

int main(int argc, char **argv) {
#define RUN(name, ...)                                                         \
  if (argc < 2 || !strcmp(argv[1], #name))                                     \
  name(__VA_ARGS__)
  RUN(histogram);
  RUN(float_atomics);
  RUN(neighbouring_bytes);
  RUN(compaction);
  RUN(any_writer_wins);
  RUN(one_thread_of_each_team);
  RUN(dot_product);
  RUN(row_sums);
  RUN(temporary);
  RUN(inner_counter);
  RUN(work_array);
  RUN(critical_section);
  RUN(tile);
  RUN(tree);
  RUN(broadcast);
  RUN(team_histograms, 100);
  RUN(heap_block);
  RUN(published_through_a_flag);
  RUN(last_team_sums);
  RUN(sequential_steps);
  RUN(only_one_thread_counts, 200);
  RUN(only_one_thread_looks);
}

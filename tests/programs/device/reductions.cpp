// Reductions are right for any number of teams and threads, in every execution mode. Upstream's
// host library supplies only 1024 records, which more teams than that must share.
// RUNTIMES[O2 22]: ours upstream
#include <vector>

#include "device.h"

static long sum_below(long n) { return n * (n - 1) / 2; }

// Of an odd size, so that it is shuffled in pieces of several widths.
struct Summary {
  double total;
  int smallest;
  short count;
  char odd;
};

static void merge(Summary &out, const Summary &in) {
  out.total += in.total;
  out.smallest = in.smallest < out.smallest ? in.smallest : out.smallest;
  out.count += in.count;
  out.odd ^= in.odd;
}

#pragma omp declare reduction(merge:Summary : merge(omp_out, omp_in))                              \
    initializer(omp_priv = Summary{0, 1 << 30, 0, 0})

static void one_value_per_thread(int teams, int threads) {
  long sum = 1000;
  int count = 0;
#pragma omp target teams num_teams(teams) thread_limit(threads) reduction(+ : sum, count)
#pragma omp parallel num_threads(threads) reduction(+ : sum, count)
  {
    sum += omp_get_team_num() * threads + omp_get_thread_num();
    count++;
  }
  CHECK(count == teams * threads && sum == 1000 + sum_below(count));
}

template <int threads> static void wide_words() {
  constexpr long bothHalves = (1L << 32) + 1;
  long sum = 0;
#pragma omp target parallel num_threads(threads) reduction(+ : sum)
  sum += omp_get_thread_num() * bothHalves;
  CHECK(sum == sum_below(threads) * bothHalves);
}

static void generic(int teams, int threads) {
  long sum = 0;
#pragma omp target teams num_teams(teams) reduction(+ : sum)
  {
    stay_generic();
    int largest = -1, count = 0;
#pragma omp parallel num_threads(threads) reduction(max : largest) reduction(+ : count)
    {
      largest = omp_get_thread_num();
      count++;
    }
    EXPECT(largest == threads - 1 && count == threads);
    sum += omp_get_team_num();
  }
  CHECK(sum == sum_below(teams));
}

static void per_row(int threads) {
  enum { ROWS = 5, COLUMNS = 300 };
  double sums[ROWS];
#pragma omp target teams distribute num_teams(2)
  for (int row = 0; row < ROWS; row++) {
    double sum = row;
#pragma omp parallel for num_threads(threads) reduction(+ : sum)
    for (int i = 0; i < COLUMNS; i++)
      sum += row * i;
    sums[row] = sum;
  }
  for (int row = 0; row < ROWS; row++)
    CHECK(sums[row] == row + row * sum_below(COLUMNS));
}

// The optimiser makes these SPMD: the first with one thread a team, the second with a shared copy.
static void teams_only(int teams) {
  long alone = 1, with_threads = 1;
#pragma omp target teams distribute num_teams(teams) reduction(+ : alone)
  for (int i = 0; i < 300; i++)
    alone += i;
#pragma omp target teams distribute num_teams(teams) reduction(+ : with_threads)
  for (int i = 0; i < 300; i++) {
#pragma omp parallel num_threads(2) reduction(+ : with_threads)
    with_threads += i;
  }
  CHECK(alone == 1 + sum_below(300) && with_threads == 1 + 2 * sum_below(300));
}

static void several_operators(int teams, int trips) {
  Summary summary = {0.5, 1 << 30, 0, 0};
  float largest = -1;
  unsigned char bits = 0;
  bool all = true;
  int histogram[3] = {};
#pragma omp target teams distribute parallel for num_teams(teams) reduction(merge : summary)       \
    reduction(max : largest) reduction(| : bits) reduction(&& : all) reduction(+ : histogram)
  for (int i = 0; i < trips; i++) {
    merge(summary, {double(i), trips - i, 1, 1});
    largest = i > largest ? i : largest;
    bits |= i == trips / 2 ? 0x40 : 1;
    all = all && i != trips - 1;
    histogram[i % 3]++;
  }
  CHECK(summary.total == 0.5 + sum_below(trips) && summary.smallest == 1);
  CHECK(summary.count == trips && summary.odd == trips % 2);
  CHECK(largest == trips - 1 && bits == (trips > 1 ? 0x41 : 0x40) && !all);
  for (int k = 0; k < 3; k++)
    CHECK(histogram[k] == (trips + 2 - k) / 3);
}

// The runtime merges a team's chunks in kernels like these. That must not move any iteration.
#define CHECK_PLACES(clauses, expected_thread)                                                     \
  {                                                                                                \
    long sum = 0;                                                                                  \
    PRAGMA(omp target teams distribute parallel for num_teams(3) thread_limit(64)                  \
               dist_schedule(static, 64) reduction(+ : sum) map(from : places[0 : trips]) clauses) \
    for (int i = 0; i < trips; i++) {                                                              \
      sum += i;                                                                                    \
      places[i] = omp_get_team_num() * 64 + omp_get_thread_num();                                  \
    }                                                                                              \
    CHECK(sum == sum_below(trips));                                                                \
    for (int i = 0; i < trips; i++)                                                                \
      CHECK(places[i] / 64 == i / 64 % 3 && places[i] % 64 == (expected_thread));                  \
  }

static void merged_chunks(int trips) {
  std::vector<int> storage(trips);
  int *places = storage.data();
  CHECK_PLACES(, i % 64)
  CHECK_PLACES(schedule(static, 4), i % 64 / 4)
  CHECK_PLACES(schedule(dynamic), places[i] % 64)
}

// The teams and their threads need not use the same operator.
static void largest_team_sum() {
  int value = 0;
#pragma omp target teams num_teams(3) thread_limit(40) reduction(| : value)
#pragma omp parallel reduction(+ : value)
  value += 1 << 8 * omp_get_team_num();
  CHECK(value == 40 * 0x010101);
}

static void many_teams(int teams) {
  long sum = 0;
  int seen = 0;
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(2)                  \
    reduction(+ : sum) reduction(max : seen)
  for (long i = 0; i < 3L * teams; i++) {
    sum += i;
    seen = omp_get_num_teams();
  }
  CHECK(seen == teams && sum == sum_below(3L * teams));
}

int main() {
  need_separate_memory();
  const int shapes[][2] = {{1, 1}, {1, 33}, {2, 2}, {3, 31}, {7, 32}, {33, 5}, {70, 65}, {5, 96}};
  for (auto [teams, threads] : shapes) {
    RUN(one_value_per_thread(teams, threads));
    RUN(generic(teams, threads));
    RUN(per_row(threads));
  }
  // Unoptimised, these also need a limit on registers.
  RUN(wide_words<512>());
  RUN(wide_words<1000>());
  RUN(teams_only(1));
  RUN(teams_only(41));
  RUN(several_operators(1, 1));
  RUN(several_operators(9, 100));
  RUN(several_operators(3, 2001));
  for (int trips : {1, 192, 193, 384, 385, 1000})
    RUN(merged_chunks(trips));
  RUN(largest_team_sum());
  // Twice, since each launch must leave the counters at zero.
  for (int teams : {1024, 1025, 2100, 2100})
    RUN(many_teams(teams));
}

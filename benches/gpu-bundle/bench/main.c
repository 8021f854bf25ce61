// Times one backend, checks its results, and prints a "name value" line for each measurement.
//
//   bench [--small]      --small is for the simulator, where only the checks mean anything
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backend.h"
#include "timing.h"

int rounds = 20;
static int chain_steps = 1 << 18, step_elements = 1 << 20, increments, steps;
static double product, first, small[SMALL_ELEMENTS];

void check(int holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "wrong result: %s\n", what);
    exit(1);
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

double best_time(void (*operation)(void), int batch) {
  double best = 1e30;
  for (int round = 0; round < rounds; round++) {
    double before = now();
    for (int call = 0; call < batch; call++)
      operation();
    double each = (now() - before) / batch;
    best = each < best ? each : best;
  }
  return best;
}

// At once, so that it follows its lines of the runtime's log.
void report(const char *name, double value) {
  printf("%s %g\n", name, value);
  fflush(stdout);
}

static void keep_dot(void) { product = dot(); }
static void chains_in_turn(void) { run_chains(chain_steps, 0); }
static void chains_side_by_side(void) { run_chains(chain_steps, 1); }

static void small_round_trip(void) {
  increment_small(small);
  increments++;
}

static void one_step(void) {
  first = time_step(step_elements);
  steps++;
}

static void large_round_trip(void) {
  upload_a();
  download_a();
}

int main(int argc, char **argv) {
  int n = 1 << 26, batch = 200;
  if (argc > 1 && !strcmp(argv[1], "--small"))
    n = 4096, batch = rounds = 2, chain_steps = step_elements = 100;

  double *a = (double *)malloc(3 * sizeof(double) * n);
  check(a != NULL, "no host memory");
  double *b = a + n, *c = b + n, gigabytes = 1e-9 * sizeof(double) * n, expected = 0;
  for (int i = 0; i < n; i++)
    a[i] = i % 7, b[i] = i % 5, c[i] = -1;
  start(a, b, c, n);

  report("copy", 2 * gigabytes / best_time(copy, 1));
  report("triad", 3 * gigabytes / best_time(triad, 1));
  report("dot", 2 * gigabytes / best_time(keep_dot, 1));
  download_a();
  for (int i = 0; i < n; i++) {
    check(a[i] == i % 5 + TRIAD_SCALAR * (i % 7), "copy and triad");
    expected += a[i] * b[i];
  }
  // Every partial sum is a whole number, so the order of the additions does not matter.
  check(product == expected, "dot");

  time_shapes(a, c, n);

  double before_steps = c[0];
  report("step", 1e6 * best_time(one_step, batch / 10 + 1));
  check(first == before_steps + KERNELS_PER_STEP * steps, "time steps");

  report("launch", 1e6 * best_time(launch_empty, batch));
  report("small", 1e6 * best_time(small_round_trip, batch));
  check(small[0] == increments && small[SMALL_ELEMENTS - 1] == increments, "small transfers");

  a[n - 1] = -5;
  report("large", 2 * gigabytes / best_time(large_round_trip, 1));
  report("up", gigabytes / best_time(upload_a, 1));
  a[n - 1] = 0;
  report("down", gigabytes / best_time(download_a, 1));
  check(a[n - 1] == -5, "large transfers");

  double together = best_time(chains_side_by_side, 1);
  download_a();
  for (int i = 0; i < CHAINS; i++)
    check(a[i] == 2, "overlapping kernels");
  report("overlap", best_time(chains_in_turn, 1) / together);

  pin_a();
  report("pinned_up", gigabytes / best_time(upload_a, 1));
  a[n - 1] = 0;
  report("pinned_down", gigabytes / best_time(download_a, 1));
  check(a[n - 1] == -5, "pinned transfers");
}

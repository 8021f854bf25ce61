// Times the loop shapes, and checks each against the same loop on the host.
#include <stdlib.h>
#include <string.h>

#include "backend.h"
#include "timing.h"

double total;

static const double *a;
static double *expected, expected_total;
static int elements;

static void expect_flat(int n) {
  for (int i = 0; i < n; i++)
    expected[i] = a[i] * 2 + 1;
}

static void expect_stencil(int e) {
  for (int k = 1; k < e - 1; k++)
    for (int j = 1; j < e - 1; j++)
      for (int p = (k * e + j) * e + 1; p < (k * e + j + 1) * e - 1; p++)
        expected[p] = a[p - 1] + a[p + 1] + a[p - e] + a[p + e] + a[p - e * e] + a[p + e * e];
}

static void expect_row_sums(int columns) {
  for (int i = 0; i < elements; i++)
    expected[i / columns] = a[i] + (i % columns ? expected[i / columns] : 0);
}

static void expect_row_scale(int columns) {
  for (int i = 0; i < elements; i++)
    expected[i] = (a[i - i % columns] + 1) * a[i];
}

static void expect_bins(int n) {
  for (int i = 0; i < n; i++)
    expected[i * 31u % BINS] += rounds * a[i];
}

static void expect_sum(int n) {
  expected_total = 0;
  for (int i = 0; i < n; i++)
    expected_total += a[i];
}

static struct Shape {
  const char *name;
  void (*run)(int), (*expect)(int);
  int size;
} current;

static void run_current(void) { current.run(current.size); }

void time_shapes(const double *input, const double *c, int n) {
  int edge = n < 400 * 400 * 400 ? 15 : 400, few = n < 1 << 18 ? n / 2 : 1 << 18;
  const struct Shape shapes[] = {
      {"flat", flat, expect_flat, n},
      {"collapse3", stencil, expect_stencil, edge},
      {"teams_loop", teams_loop, expect_flat, n},
      {"row_sums_1024", row_sums, expect_row_sums, 1024},
      {"row_sums_32", row_sums, expect_row_sums, 32},
      {"size_t_index", long_index, expect_flat, n},
      {"row_scale", row_scale, expect_row_scale, 1024},
      {"atomic_bins", atomic_bins, expect_bins, n / 4},
      {"flat_256K", flat, expect_flat, few},
      {"sum", sum_into_total, expect_sum, n},
      {"sum_256K", sum_into_total, expect_sum, few},
  };
  a = input, elements = n, expected = (double *)malloc(sizeof(double) * n);
  check(expected != NULL, "no host memory");
  download_c();
  memcpy(expected, c, sizeof(double) * n);
  for (size_t index = 0; index < sizeof shapes / sizeof *shapes; index++) {
    current = shapes[index];
    report(current.name, 1e6 * best_time(run_current, 1));
    current.expect(current.size);
    download_c();
    check(total == expected_total && !memcmp(c, expected, sizeof(double) * n), current.name);
  }
  free(expected);
}

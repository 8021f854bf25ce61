// The benchmark's operations as anyone would write them in OpenMP, with no tuning clauses.
#include <omp.h>

#include "backend.h"

void *llvm_omp_target_lock_mem(void *, size_t, int);

static double *host_a, *host_b, *host_c;
static int elements;

void start(double *a, double *b, double *c, int n) {
  host_a = a, host_b = b, host_c = c, elements = n;
#pragma omp target enter data map(to : a[ : n], b[ : n], c[ : n])
}

void upload_a(void) {
#pragma omp target update to(host_a[ : elements])
}

void download_a(void) {
#pragma omp target update from(host_a[ : elements])
}

void download_c(void) {
#pragma omp target update from(host_c[ : elements])
}

void pin_a(void) {
  llvm_omp_target_lock_mem(host_a, sizeof(double) * elements, omp_get_default_device());
}

void copy(void) {
  double *a = host_a, *c = host_c;
  int n = elements;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    c[i] = a[i];
}

void triad(void) {
  double *a = host_a, *b = host_b, *c = host_c;
  int n = elements;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    a[i] = b[i] + TRIAD_SCALAR * c[i];
}

double dot(void) {
  double *a = host_a, *b = host_b, sum = 0;
  int n = elements;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += a[i] * b[i];
  return sum;
}

void launch_empty(void) {
#pragma omp target
  ;
}

void increment_small(double *values) {
#pragma omp target parallel for map(values[ : SMALL_ELEMENTS])
  for (int i = 0; i < SMALL_ELEMENTS; i++)
    values[i] += 1;
}

static double chain(double x, int steps) {
  for (int step = 0; step < steps; step++)
    x = x / 2 + 1;
  return x;
}

void run_chains(int steps, int side_by_side) {
  double *a = host_a;
  for (int i = 0; i < CHAINS; i++) {
    if (side_by_side) {
#pragma omp target nowait
      a[i] = chain(a[i], steps);
    } else {
#pragma omp target
      a[i] = chain(a[i], steps);
    }
  }
#pragma omp taskwait
}

double time_step(int n) {
  double *c = host_c;
  for (int kernel = 0; kernel < KERNELS_PER_STEP; kernel++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++)
      c[i]++;
  }
#pragma omp target update from(c[ : 1])
  return c[0];
}

void flat(int n) {
  double *a = host_a, *c = host_c;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    c[i] = a[i] * 2 + 1;
}

void teams_loop(int n) {
  double *a = host_a, *c = host_c;
#pragma omp target teams loop
  for (int i = 0; i < n; i++)
    c[i] = a[i] * 2 + 1;
}

void long_index(int count) {
  double *a = host_a, *c = host_c;
  size_t n = count;
#pragma omp target teams distribute parallel for simd
  for (size_t i = 0; i < n; i++)
    c[i] = a[i] * 2 + 1;
}

void stencil(int e) {
  double *a = host_a, *c = host_c;
#pragma omp target teams distribute parallel for collapse(3)
  for (int k = 1; k < e - 1; k++)
    for (int j = 1; j < e - 1; j++)
      for (int i = 1; i < e - 1; i++) {
        int p = (k * e + j) * e + i;
        c[p] = a[p - 1] + a[p + 1] + a[p - e] + a[p + e] + a[p - e * e] + a[p + e * e];
      }
}

void row_sums(int columns) {
  double *a = host_a, *c = host_c;
  int rows = elements / columns;
#pragma omp target teams distribute
  for (int row = 0; row < rows; row++) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int j = 0; j < columns; j++)
      sum += a[row * columns + j];
    c[row] = sum;
  }
}

void row_scale(int columns) {
  double *a = host_a, *c = host_c;
  int rows = elements / columns;
#pragma omp target teams distribute
  for (int row = 0; row < rows; row++) {
    double factor = a[row * columns] + 1;
#pragma omp parallel for
    for (int j = 0; j < columns; j++)
      c[row * columns + j] = factor * a[row * columns + j];
  }
}

void atomic_bins(int n) {
  double *a = host_a, *c = host_c;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    c[i * 31u % BINS] += a[i];
  }
}

void sum_into_total(int n) {
  double *a = host_a, sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += a[i];
  total = sum;
}

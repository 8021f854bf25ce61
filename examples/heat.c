// The steady temperature of a heated square plate whose edges are held at zero, by conjugate
// gradients on the default device.
//
//   omptarget cc -O2 heat.c -o heat && ./heat [POINTS_PER_SIDE]
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_SIDE = 16384 };

// The five-point stencil is exact for this solution, so only the solver's error remains.
static double exact(double x, double y) { return 16 * x * (1 - x) * y * (1 - y); }
static double heating(double x, double y) { return 32 * (x * (1 - x) + y * (1 - y)); }

// Sets q = A p, and returns p . q.
static double conduct(int n, const double *p, double *q) {
  double product = 0;
#pragma omp target teams distribute parallel for collapse(2) reduction(+ : product)
  for (int row = 1; row < n - 1; row++)
    for (int column = 1; column < n - 1; column++) {
      int i = row * n + column;
      q[i] = 4 * p[i] - p[i - 1] - p[i + 1] - p[i - n] - p[i + n];
      product += p[i] * q[i];
    }
  return product;
}

// Moves u along p, and returns the square of the new residual r.
static double advance(int points, double step, const double *p, const double *q, double *u,
                      double *r) {
  double residual = 0;
#pragma omp target teams distribute parallel for reduction(+ : residual)
  for (int i = 0; i < points; i++) {
    u[i] += step * p[i];
    r[i] -= step * q[i];
    residual += r[i] * r[i];
  }
  return residual;
}

static void turn(int points, double keep, const double *r, double *p) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < points; i++)
    p[i] = r[i] + keep * p[i];
}

static int regions_are_offloaded(void) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  return !on_host;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 256;
  if (n < 3 || n > MAX_SIDE) {
    fprintf(stderr, "heat: the side must have from 3 to %d points\n", MAX_SIDE);
    return 2;
  }
  if (!regions_are_offloaded()) {
    fprintf(stderr, "heat: no device runs the target regions; see `omptarget info`\n");
    return 1;
  }

  int points = n * n;
  double *u = calloc(4 * (size_t)points, sizeof *u);
  if (!u) {
    perror("heat");
    return 1;
  }
  double *r = u + points, *p = r + points, *q = p + points;
  double h = 1.0 / (n - 1), residual = 0;
  for (int row = 1; row < n - 1; row++)
    for (int column = 1; column < n - 1; column++) {
      int i = row * n + column;
      p[i] = r[i] = h * h * heating(row * h, column * h);
      residual += r[i] * r[i];
    }

  int iterations = 0;
  double enough = residual * 1e-18;
#pragma omp target data map(u[ : points]) map(to : r[ : points], p[ : points], q[ : points])
  for (; residual > enough && iterations < 10 * n; iterations++) {
    double before = residual;
    residual = advance(points, before / conduct(n, p, q), p, q, u, r);
    turn(points, residual / before, r, p);
  }

  int wrong = 0;
  for (int i = 0; i < points; i++) {
    double error = u[i] - exact(i / n * h, i % n * h);
    wrong += !(error > -1e-7 && error < 1e-7);
  }
  int device = omp_get_default_device();
  printf("%d x %d plate on device %d (%s): %d iterations, ", n, n, device,
         omp_get_uid_from_device(device), iterations);
  if (wrong)
    printf("WRONG at %d points\n", wrong);
  else
    printf("within 1e-7 of the exact solution\n");
  free(u);
  return wrong != 0;
}

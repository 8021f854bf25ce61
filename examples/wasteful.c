// A Jacobi solver that maps its arrays in every step, for `omptarget profile`
// to find.
//
//   omptarget cc -g -O2 wasteful.c -o wasteful && omptarget profile --
//   ./wasteful [SIDE [STEPS]]
#include <stdio.h>
#include <stdlib.h>

static void relax(int side, int n, const double *f, const double *u,
                  double *next) {
#pragma omp target teams distribute parallel for map(f[ : n], u[ : n],         \
                                                         next[ : n])
  for (int i = side; i < n - side; i++)
    next[i] = (f[i] + u[i - 1] + u[i + 1] + u[i - side] + u[i + side]) / 5;
}

static double accept(int n, const double *next, double *u) {
  double change = 0;
#pragma omp target teams distribute parallel for map(next[ : n], u[ : n])      \
    reduction(+ : change)
  for (int i = 0; i < n; i++) {
    change += (next[i] - u[i]) * (next[i] - u[i]);
    u[i] = next[i];
  }
  return change;
}

int main(int argc, char **argv) {
  int side = argc > 1 ? atoi(argv[1]) : 1000,
      steps = argc > 2 ? atoi(argv[2]) : 50;
  if (side < 3 || side > 16384) {
    fprintf(stderr, "wasteful: the side must have from 3 to 16384 points\n");
    return 2;
  }
  int n = side * side;
  double *f = calloc(3 * (size_t)n, sizeof *f), change = 0;
  if (!f) {
    perror("wasteful");
    return 1;
  }
  double *u = f + n, *next = u + n;
  for (int i = 0; i < n; i++)
    f[i] = 1 + i % 7;

  // To follow the report's advice, build with -DFIX='target data map(...)'.
#ifdef FIX
#pragma omp FIX
#endif
  for (int step = 0; step < steps; step++) {
    relax(side, n, f, u, next);
    change = accept(n, next, u);
  }
  printf("centre %.6f, last change %.3g\n", u[n / 2], change);
  free(f);
}

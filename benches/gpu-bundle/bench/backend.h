// The operations that are timed. openmp.c and native.cpp each provide them, and main.c times
// either in the same way. Each has finished on the device when it returns.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum { SMALL_ELEMENTS = 32, CHAINS = 4, KERNELS_PER_STEP = 10, BINS = 4096 };
#define TRIAD_SCALAR 3.0

// Makes device copies of three host arrays of n elements.
void start(double *a, double *b, double *c, int n);
void upload_a(void);
void download_a(void);
void download_c(void);
// Page-locks the host's a.
void pin_a(void);

void copy(void);  // c = a
void triad(void); // a = b + TRIAD_SCALAR * c
double dot(void); // a . b
void launch_empty(void);
// Sends SMALL_ELEMENTS values, adds 1 to each in a kernel, and fetches them.
void increment_small(double *values);
// For each i < CHAINS, a one-thread kernel applies x = x / 2 + 1 to a[i], `steps` times.
void run_chains(int steps, int side_by_side);
// KERNELS_PER_STEP kernels each add 1 to the first n of c. Returns c[0].
double time_step(int n);

// Loop shapes, which read a and write c. shapes.c has the same in plain C.
void flat(int n);
void teams_loop(int n);
void long_index(int n);
void stencil(int edge);
void row_sums(int columns);
void row_scale(int columns);
void atomic_bins(int n);
void sum_into_total(int n);
extern double total;

#ifdef __cplusplus
}
#endif

// The benchmark's operations with no OpenMP: the baseline.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "backend.h"
#include "kernels.h"

#define CHECK(call)                                                                                \
  if (int status = (call))                                                                         \
  std::fprintf(stderr, "%s failed with %d\n", #call, status), std::exit(1)

#ifdef __HIP__
#include "hip_driver.h"
#else
#include "cuda_driver.h"
#endif

static Stream streams[CHAINS];
static Address a, b, c, scratch;
static double *host_a, *host_c;
static int n;

static size_t array_bytes() { return sizeof(double) * n; }
static int covering_blocks(int elements = n) { return (elements + BLOCK - 1) / BLOCK; }

template <class... Arguments>
static void launch(Stream stream, Kernel kernel, Grid grid, int threads, Arguments... arguments) {
  void *addresses[] = {&arguments..., nullptr};
  enqueue(stream, kernel, grid, threads, addresses);
}

void start(double *first, double *second, double *third, int elements) {
  host_a = first, host_c = third, n = elements;
  open_gpu();
  for (Stream &stream : streams)
    create(&stream);
  for (Address *array : {&a, &b, &c})
    allocate(array, array_bytes());
  allocate(&scratch, sizeof(double) * MAX_DOT_BLOCKS);
  upload(*streams, b, second, array_bytes());
  upload(*streams, c, third, array_bytes());
  upload_a();
}

void upload_a() {
  upload(*streams, a, host_a, array_bytes());
  finish(*streams);
}

void download_a() {
  download(*streams, host_a, a, array_bytes());
  finish(*streams);
}

void download_c() {
  download(*streams, host_c, c, array_bytes());
  finish(*streams);
}

void pin_a() { pin(host_a, array_bytes()); }

void copy() {
  static Kernel kernel = KERNEL(copy_kernel);
  launch(*streams, kernel, covering_blocks(), BLOCK, a, c, n);
  finish(*streams);
}

void triad() {
  static Kernel kernel = KERNEL(triad_kernel);
  launch(*streams, kernel, covering_blocks(), BLOCK, a, b, c, n);
  finish(*streams);
}

double dot() {
  static Kernel kernel = KERNEL(dot_kernel);
  double sums[MAX_DOT_BLOCKS];
  int blocks = std::min<int>(covering_blocks(), MAX_DOT_BLOCKS);
  launch(*streams, kernel, blocks, BLOCK, a, b, scratch, n);
  download(*streams, sums, scratch, sizeof(double) * blocks);
  finish(*streams);
  return std::accumulate(sums, sums + blocks, 0.0);
}

void launch_empty() {
  static Kernel kernel = KERNEL(empty_kernel);
  launch(*streams, kernel, 1, 1);
  finish(*streams);
}

void increment_small(double *values) {
  static Kernel kernel = KERNEL(increment_kernel);
  upload(*streams, scratch, values, sizeof(double) * SMALL_ELEMENTS);
  launch(*streams, kernel, 1, SMALL_ELEMENTS, scratch);
  download(*streams, values, scratch, sizeof(double) * SMALL_ELEMENTS);
  finish(*streams);
}

void run_chains(int steps, int side_by_side) {
  static Kernel kernel = KERNEL(chain_kernel);
  for (int i = 0; i < CHAINS; i++) {
    launch(streams[i], kernel, 1, 1, a, i, steps);
    if (!side_by_side)
      finish(streams[i]);
  }
  if (side_by_side)
    std::for_each(streams, streams + CHAINS, finish);
}

double time_step(int elements) {
  static Kernel kernel = KERNEL(step_kernel);
  for (int i = 0; i < KERNELS_PER_STEP; i++)
    launch(*streams, kernel, covering_blocks(elements), BLOCK, c, elements);
  download(*streams, host_c, c, sizeof(double));
  finish(*streams);
  return host_c[0];
}

static void run_shape(Kernel kernel, Grid grid, int threads, int size) {
  launch(*streams, kernel, grid, threads, a, c, size);
  finish(*streams);
}

void flat(int elements) {
  static Kernel kernel = KERNEL(flat_kernel);
  run_shape(kernel, covering_blocks(elements), BLOCK, elements);
}

void teams_loop(int elements) { flat(elements); }
void long_index(int elements) { flat(elements); }

void stencil(int edge) {
  static Kernel kernel = KERNEL(stencil_kernel);
  run_shape(kernel, {(edge + ROW_BLOCK - 1) / ROW_BLOCK, edge - 2, edge - 2}, ROW_BLOCK, edge);
}

void row_sums(int columns) {
  static Kernel kernel = KERNEL(row_sums_kernel);
  run_shape(kernel, n / columns, std::clamp<int>(columns, WARP, ROW_BLOCK), columns);
}

void row_scale(int columns) {
  static Kernel kernel = KERNEL(row_scale_kernel);
  run_shape(kernel, n / columns, ROW_BLOCK, columns);
}

void atomic_bins(int elements) {
  static Kernel kernel = KERNEL(bins_kernel);
  run_shape(kernel, covering_blocks(elements), BLOCK, elements);
}

void sum_into_total(int elements) {
  static Kernel kernel = KERNEL(sum_kernel);
  int blocks = std::min<int>(covering_blocks(elements), MAX_SUM_BLOCKS);
  clear(*streams, scratch, sizeof total);
  launch(*streams, kernel, blocks, BLOCK, a, scratch, elements);
  download(*streams, &total, scratch, sizeof total);
  finish(*streams);
}

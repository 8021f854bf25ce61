// The benchmark's kernels, written by hand for CUDA and HIP.
#include "backend.h"
#include "kernels.h"

__device__ double warp_sum(double x) {
  for (int distance = warpSize / 2; distance > 0; distance /= 2)
#ifdef __HIP__
    x += __shfl_down(x, distance);
#else
    x += __shfl_down_sync(~0u, x, distance);
#endif
  return x;
}

// Thread 0 gets the sum.
__device__ double block_sum(double x) {
  __shared__ double partial[32];
  x = warp_sum(x);
  if (threadIdx.x % warpSize == 0)
    partial[threadIdx.x / warpSize] = x;
  __syncthreads();
  return warp_sum(threadIdx.x * warpSize < blockDim.x ? partial[threadIdx.x] : 0);
}

extern "C" {

__global__ void copy_kernel(const double *a, double *c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    c[i] = a[i];
}

__global__ void triad_kernel(double *a, const double *b, const double *c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    a[i] = b[i] + TRIAD_SCALAR * c[i];
}

// Leaves one sum for each block, which the host adds up.
__global__ void dot_kernel(const double *a, const double *b, double *sums, int n) {
  __shared__ double partial[BLOCK];
  double sum = 0;
  for (int i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK)
    sum += a[i] * b[i];
  partial[threadIdx.x] = sum;
  for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0)
    sums[blockIdx.x] = partial[0];
}

__global__ void empty_kernel() {}

__global__ void increment_kernel(double *values) { values[threadIdx.x] += 1; }

__global__ void chain_kernel(double *a, int i, int steps) {
  double x = a[i];
  for (int step = 0; step < steps; step++)
    x = x / 2 + 1;
  a[i] = x;
}

__global__ void step_kernel(double *c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    c[i]++;
}

__global__ void flat_kernel(const double *a, double *c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    c[i] = a[i] * 2 + 1;
}

__global__ void stencil_kernel(const double *a, double *c, int e) {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1, j = blockIdx.y + 1, k = blockIdx.z + 1;
  int p = (k * e + j) * e + i;
  if (i < e - 1)
    c[p] = a[p - 1] + a[p + 1] + a[p - e] + a[p + e] + a[p - e * e] + a[p + e * e];
}

__global__ void row_sums_kernel(const double *a, double *c, int columns) {
  double sum = 0;
  for (int j = threadIdx.x; j < columns; j += blockDim.x)
    sum += a[blockIdx.x * columns + j];
  sum = block_sum(sum);
  if (threadIdx.x == 0)
    c[blockIdx.x] = sum;
}

__global__ void row_scale_kernel(const double *a, double *c, int columns) {
  double factor = a[blockIdx.x * columns] + 1;
  for (int j = threadIdx.x; j < columns; j += blockDim.x)
    c[blockIdx.x * columns + j] = factor * a[blockIdx.x * columns + j];
}

__global__ void bins_kernel(const double *a, double *c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    atomicAdd(&c[i * 31u % BINS], a[i]);
}

__global__ void sum_kernel(const double *a, double *result, int n) {
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += a[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0)
    atomicAdd(result, sum);
}
}

// What native.cpp needs of a GPU, in HIP. hipcc compiles the kernels along with it.
#pragma once
#include <hip/hip_runtime.h>

#include "kernels.cu"

#define KERNEL(name) reinterpret_cast<Kernel>(name)

using Address = void *;
using Kernel = const void *;
using Stream = hipStream_t;

constexpr int WARP = 64;

static void open_gpu() { CHECK(hipSetDevice(0)); }
static void create(Stream *stream) {
  CHECK(hipStreamCreateWithFlags(stream, hipStreamNonBlocking));
}
static void finish(Stream stream) { CHECK(hipStreamSynchronize(stream)); }
static void allocate(Address *address, size_t bytes) { CHECK(hipMalloc(address, bytes)); }
static void pin(void *host, size_t bytes) { CHECK(hipHostRegister(host, bytes, 0)); }

static void clear(Stream stream, Address at, size_t bytes) {
  CHECK(hipMemsetAsync(at, 0, bytes, stream));
}

static void upload(Stream stream, Address to, const void *from, size_t bytes) {
  CHECK(hipMemcpyAsync(to, from, bytes, hipMemcpyHostToDevice, stream));
}

static void download(Stream stream, void *to, Address from, size_t bytes) {
  CHECK(hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToHost, stream));
}

static void enqueue(Stream stream, Kernel kernel, Grid grid, int threads, void **arguments) {
  CHECK(hipLaunchKernel(kernel, dim3(grid.x, grid.y, grid.z), dim3(threads), arguments, 0, stream));
}

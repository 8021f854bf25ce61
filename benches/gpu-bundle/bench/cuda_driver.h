// What native.cpp needs of a GPU, on the bare CUDA driver. KERNELS_PTX names the compiled kernels.
#pragma once
#include <cuda.h>

#define KERNEL(name) find_kernel(#name)

using Address = CUdeviceptr;
using Kernel = CUfunction;
using Stream = CUstream;

constexpr int WARP = 32;

static CUmodule module;

static void open_gpu() {
  static const char ptx[] = {
#embed KERNELS_PTX
      , 0};
  CUdevice device;
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, ptx));
}

static Kernel find_kernel(const char *name) {
  Kernel kernel;
  CHECK(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

static void create(Stream *stream) { CHECK(cuStreamCreate(stream, CU_STREAM_NON_BLOCKING)); }
static void finish(Stream stream) { CHECK(cuStreamSynchronize(stream)); }
static void allocate(Address *address, size_t bytes) { CHECK(cuMemAlloc(address, bytes)); }
static void pin(void *host, size_t bytes) { CHECK(cuMemHostRegister(host, bytes, 0)); }

static void clear(Stream stream, Address at, size_t bytes) {
  CHECK(cuMemsetD8Async(at, 0, bytes, stream));
}

static void upload(Stream stream, Address to, const void *from, size_t bytes) {
  CHECK(cuMemcpyHtoDAsync(to, from, bytes, stream));
}

static void download(Stream stream, void *to, Address from, size_t bytes) {
  CHECK(cuMemcpyDtoHAsync(to, from, bytes, stream));
}

static void enqueue(Stream stream, Kernel kernel, Grid grid, int threads, void **arguments) {
  CHECK(
      cuLaunchKernel(kernel, grid.x, grid.y, grid.z, threads, 1, 1, 0, stream, arguments, nullptr));
}

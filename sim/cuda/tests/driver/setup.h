// What the driver's scenarios share. They use NVIDIA's own header, which checks our ABI.
#pragma once
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(expression, wanted)                                                              \
  do {                                                                                          \
    long long got = (expression);                                                               \
    if (got != (long long)(wanted)) {                                                           \
      fprintf(stderr, "%s:%d: %s is %lld, not %s\n", __FILE__, __LINE__, #expression, got, #wanted); \
      _Exit(9);                                                                                 \
    }                                                                                           \
  } while (0)
#define OK(call) EXPECT(call, CUDA_SUCCESS)
#define FAILS(call, error) EXPECT(call, CUDA_ERROR_##error)

// `add` adds 1 to the int that it is given, and `await` spins until that is not 0.
static const char ptx[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".global .u32 counter = 7;\n"
    ".entry add(.param .u64 p) .maxntid 128 { .reg .b64 %a;\n"
    "  ld.param.u64 %a, [p]; red.add.u32 [%a], 1; }\n"
    ".entry await(.param .u64 p) { .reg .b64 %a; .reg .b32 %v; .reg .pred %z;\n"
    "  ld.param.u64 %a, [p]; spin: ld.volatile.u32 %v, [%a]; setp.eq.u32 %z, %v, 0; @%z bra spin; }\n";

static CUcontext contexts[2];
static CUmodule module;
static CUfunction add, await;
static CUstream first, second;
static CUevent event;
static CUdeviceptr cell; // An int that starts as 0.

static void set_up(void) {
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&contexts[0], 0));
  OK(cuDevicePrimaryCtxRetain(&contexts[1], 1));
  OK(cuCtxSetCurrent(contexts[0]));
  OK(cuModuleLoadData(&module, ptx));
  OK(cuModuleGetFunction(&add, module, "add"));
  OK(cuModuleGetFunction(&await, module, "await"));
  OK(cuStreamCreate(&first, CU_STREAM_NON_BLOCKING));
  OK(cuStreamCreate(&second, CU_STREAM_NON_BLOCKING));
  OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
  OK(cuMemAlloc(&cell, sizeof(int)));
  OK(cuMemsetD32(cell, 0, 1));
  OK(cuCtxSynchronize());
}

static CUresult launch(CUfunction function, CUdeviceptr argument, CUstream stream) {
  return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&argument}, NULL);
}

static int fetch(CUdeviceptr address, CUstream stream) {
  int value;
  OK(cuMemcpyDtoHAsync(&value, address, sizeof value, stream));
  OK(cuStreamSynchronize(stream));
  return value;
}

// The first argument of the program names the scenario that runs.
#define SCENARIO(name)                                                           \
  static void name(void);                                                        \
  __attribute__((constructor)) static void offer_##name(int argc, char **argv) { \
    if (argc > 1 && !strcmp(argv[1], #name))                                     \
      chosen = name;                                                             \
  }                                                                              \
  static void name(void)
static void (*chosen)(void);

int main(void) {
  EXPECT(chosen != NULL, 1);
  chosen();
}

// What holds under every schedule: right use works, and what a real driver refuses is refused.
#include "setup.h"

static void after_shutdown(void) { FAILS(cuMemFree(cell), DEINITIALIZED); }

SCENARIO(life_cycle) {
  int count, status;
  atexit(after_shutdown);
  FAILS(cuDeviceGetCount(&count), NOT_INITIALIZED);
  set_up();
  OK(cuDeviceGetCount(&count));
  EXPECT(count, 2);
  if (fork() == 0)
    _Exit(cuInit(0));
  wait(&status);
  EXPECT(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
}

static void *in_new_thread(void *unused) {
  CUdeviceptr address;
  FAILS(cuMemAlloc(&address, 8), INVALID_CONTEXT);
  FAILS(launch(add, cell, NULL), INVALID_CONTEXT);
  OK(launch(add, cell, first));
  return NULL;
}

SCENARIO(contexts_are_checked) {
  pthread_t thread;
  CUstream foreign;
  CUcontext popped;
  set_up();
  pthread_create(&thread, NULL, in_new_thread, NULL);
  pthread_join(thread, NULL);
  OK(cuCtxPushCurrent(contexts[1]));
  OK(cuStreamCreate(&foreign, 0));
  FAILS(cuMemsetD8Async(cell, 0, 4, first), INVALID_HANDLE);
  FAILS(launch(add, cell, foreign), INVALID_HANDLE);
  FAILS(cuEventRecord(event, foreign), INVALID_HANDLE);
  OK(cuStreamDestroy(foreign));
  FAILS(cuStreamSynchronize(foreign), INVALID_HANDLE);
  OK(cuDevicePrimaryCtxRelease(1));
  FAILS(cuDevicePrimaryCtxRelease(1), INVALID_CONTEXT);
  FAILS(cuCtxSynchronize(), INVALID_CONTEXT);
  OK(cuCtxPopCurrent(&popped));
  EXPECT(fetch(cell, first), 1);
}

SCENARIO(events_order_streams) {
  CUevent later, untimed;
  float milliseconds;
  set_up();
  OK(cuEventCreate(&later, CU_EVENT_DEFAULT));
  OK(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
  FAILS(cuEventElapsedTime(&milliseconds, event, later), INVALID_HANDLE);
  OK(launch(add, cell, first));
  OK(cuEventRecord(event, first));
  OK(cuStreamWaitEvent(second, event, 0));
  OK(cuStreamDestroy(first)); // Its work goes on.
  OK(cuEventRecord(later, second));
  OK(cuEventRecord(untimed, second));
  EXPECT(fetch(cell, second), 1);
  OK(cuEventElapsedTime(&milliseconds, event, later));
  EXPECT(milliseconds >= 0, 1);
  FAILS(cuEventElapsedTime(&milliseconds, event, untimed), INVALID_HANDLE);
}

SCENARIO(the_default_stream_orders_blocking_streams) {
  CUstream blocking;
  int value = 5;
  set_up();
  OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
  OK(cuMemcpyHtoD(cell, &value, sizeof value));
  value = 0;
  for (int i = 0; i < 3000; i++) // More than a queue holds.
    OK(launch(add, cell, blocking));
  OK(cuMemcpyDtoH(&value, cell, sizeof value));
  EXPECT(value, 3005);
}

SCENARIO(a_kernel_may_wait_for_another_stream) {
  set_up();
  OK(launch(await, cell, first));
  OK(launch(add, cell, second));
  while (cuStreamQuery(first) == CUDA_ERROR_NOT_READY)
    ;
  OK(cuCtxSynchronize());
  EXPECT(fetch(cell, first), 1);
}

SCENARIO(memory_kinds) {
  CUdeviceptr address, alias;
  size_t before, after, total;
  int *pinned, *ordinary = calloc(4, sizeof(int));
  set_up();
  FAILS(cuMemAlloc(&address, 0), INVALID_VALUE);
  FAILS(cuMemAlloc(&address, -1), OUT_OF_MEMORY);
  FAILS(cuMemAllocManaged(&address, 8, 0), INVALID_VALUE);
  OK(cuMemGetInfo(&before, &total));
  OK(cuMemAlloc(&address, 1000));
  OK(cuMemGetInfo(&after, &total));
  EXPECT(before - after, 1000);
  EXPECT(address % 256, 0);
  EXPECT((unsigned)fetch(address, first), 0xfff5a5a5);
  FAILS(cuMemcpyHtoD(address + 992, ordinary, 16), INVALID_VALUE);
  FAILS(cuMemcpyHtoD((CUdeviceptr)ordinary, (void *)address, 4), INVALID_VALUE);
  FAILS(cuMemFree(address + 8), INVALID_VALUE);
  FAILS(cuMemFreeHost((void *)address), INVALID_VALUE);
  OK(cuMemFree(address));
  FAILS(cuMemFree(address), INVALID_VALUE);

  OK(cuMemAllocHost((void **)&pinned, sizeof *pinned));
  *pinned = 1;
  OK(cuMemHostRegister(ordinary, 8, CU_MEMHOSTREGISTER_DEVICEMAP));
  FAILS(cuMemHostRegister(ordinary + 1, 8, 0), HOST_MEMORY_ALREADY_REGISTERED);
  FAILS(cuMemcpyHtoD(cell, (char *)ordinary + 6, 4), INVALID_VALUE);
  OK(cuMemHostGetDevicePointer(&alias, ordinary + 1, 0));
  EXPECT(alias != (CUdeviceptr)(ordinary + 1), 1);
  OK(launch(add, alias, first));
  OK(launch(add, (CUdeviceptr)pinned, first));
  OK(cuMemAllocAsync(&address, 4, first));
  OK(launch(add, address, first));
  OK(cuMemFreeAsync(address, first));
  OK(cuStreamSynchronize(first));
  EXPECT(10 * ordinary[1] + *pinned, 12);
  FAILS(cuMemHostUnregister(ordinary + 1), HOST_MEMORY_NOT_REGISTERED);
  OK(cuMemHostUnregister(ordinary));
  FAILS(cuMemFree((CUdeviceptr)pinned), INVALID_VALUE);
  OK(cuMemFreeHost(pinned));
}

SCENARIO(rectangles) {
  char source[3][4][5], result[3][4][5], wanted[3][4][5];
  CUdeviceptr box;
  set_up();
  for (int i = 0; i < 60; i++)
    (**source)[i] = i;
  OK(cuMemAlloc(&box, 60));
  OK(cuMemsetD8Async(box, 99, 60, first));
  CUDA_MEMCPY3D in = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = source, .srcPitch = 5, .srcHeight = 4,
                      .srcXInBytes = 1, .srcY = 2, .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = box,
                      .dstPitch = 5, .dstHeight = 4, .dstZ = 1, .WidthInBytes = 3, .Height = 2, .Depth = 2};
  OK(cuMemcpy3DAsync(&in, first));
  OK(cuMemsetD2D8Async(box + 4, 5, 77, 1, 12, first));
  CUDA_MEMCPY2D out = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = box, .srcPitch = 5,
                       .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = result, .dstPitch = 5,
                       .WidthInBytes = 5, .Height = 12};
  OK(cuMemcpy2DAsync(&out, first));
  OK(cuStreamSynchronize(first));
  for (int z = 0; z < 3; z++)
    for (int y = 0; y < 4; y++)
      for (int x = 0; x < 5; x++)
        wanted[z][y][x] = x == 4 ? 77 : z >= 1 && y < 2 && x < 3 ? source[z - 1][y + 2][x + 1] : 99;
  EXPECT(memcmp(result, wanted, 60), 0);
  in.dstZ = 2;
  FAILS(cuMemcpy3DAsync(&in, first), INVALID_VALUE);
  out.dstPitch = 4;
  FAILS(cuMemcpy2DAsync(&out, first), INVALID_VALUE);
  FAILS(cuMemsetD32Async(box + 2, 0, 1, first), INVALID_VALUE);
}

SCENARIO(peers) {
  CUdeviceptr remote;
  set_up();
  OK(cuCtxSetCurrent(contexts[1]));
  OK(cuMemAlloc(&remote, 4));
  OK(cuCtxSetCurrent(contexts[0]));
  FAILS(cuMemcpyPeerAsync(remote, contexts[0], cell, contexts[1], 4, first), INVALID_VALUE);
  OK(cuMemcpyPeerAsync(remote, contexts[1], cell, contexts[0], 4, first));
  FAILS(cuCtxEnablePeerAccess(contexts[0], 0), INVALID_CONTEXT);
  OK(cuCtxEnablePeerAccess(contexts[1], 0));
  FAILS(cuCtxEnablePeerAccess(contexts[1], 0), PEER_ACCESS_ALREADY_ENABLED);
  OK(launch(add, remote, first));
  EXPECT(fetch(remote, first), 1);
  OK(cuCtxDisablePeerAccess(contexts[1]));
  OK(launch(add, remote, first));
  FAILS(cuStreamSynchronize(first), ILLEGAL_ADDRESS);
}

SCENARIO(modules) {
  CUmodule other;
  CUdeviceptr counter;
  char log[100];
  set_up();
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  FAILS(cuModuleLoadDataEx(&other, "\nnonsense", 2, options, (void *[]){log, (void *)sizeof log}), INVALID_PTX);
  EXPECT(strstr(log, "line 2") != NULL, 1);
  FAILS(cuModuleLoadData(&other, ".version 8.8\n.target sm_120\n.address_size 64"), INVALID_PTX);
  FAILS(cuModuleLoadData(&other, ".version 9.9\n.target sm_90\n.address_size 64"), UNSUPPORTED_PTX_VERSION);
  FAILS(cuModuleGetGlobal(&counter, NULL, module, "missing"), NOT_FOUND);
  OK(cuModuleGetGlobal(&counter, NULL, module, "counter"));
  EXPECT(fetch(counter, first), 7);
  OK(cuModuleUnload(module));
  FAILS(launch(add, cell, first), INVALID_HANDLE);
  FAILS(cuMemsetD8(counter, 0, 4), INVALID_VALUE);
}

SCENARIO(launch_limits) {
  size_t size = 4, offset;
  int teams;
  void *arguments[] = {&cell};
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &cell, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  set_up();
  FAILS(cuLaunchKernel(add, 0, 1, 1, 1, 1, 1, 0, first, arguments, NULL), INVALID_VALUE);
  FAILS(cuLaunchKernel(add, 1, 65536, 1, 1, 1, 1, 0, first, arguments, NULL), INVALID_VALUE);
  FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 65, 0, first, arguments, NULL), INVALID_VALUE);
  FAILS(cuLaunchKernel(add, 1, 1, 1, 129, 1, 1, 0, first, arguments, NULL), INVALID_VALUE);
  FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, first, arguments, extra), INVALID_VALUE);
  FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, first, NULL, extra), INVALID_VALUE);
  FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 50000, first, arguments, NULL), INVALID_VALUE);
  FAILS(cuFuncSetAttribute(add, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 300000), INVALID_VALUE);
  OK(cuFuncSetAttribute(add, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 50000));
  OK(cuFuncGetParamInfo(add, 0, &offset, &size));
  OK(cuLaunchKernel(add, 2, 3, 4, 5, 3, 2, 50000, first, NULL, extra));
  EXPECT(fetch(cell, first), 24 * 30);
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&teams, add, 128, 0));
  EXPECT(teams, 16);
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&teams, add, 128, 50000));
  EXPECT(teams, 4);
}

static sem_t called;
static pthread_t main_thread;

static void host_function(void *value) {
  EXPECT(pthread_equal(pthread_self(), main_thread), 0);
  EXPECT(*(int *)value, 1);
  FAILS(cuStreamQuery(first), NOT_PERMITTED);
  sem_post(&called);
}

SCENARIO(host_functions_run_without_a_wait) {
  static int value;
  set_up();
  main_thread = pthread_self();
  sem_init(&called, 0, 0);
  OK(launch(add, cell, first));
  OK(cuMemcpyDtoHAsync(&value, cell, sizeof value, first));
  OK(cuLaunchHostFunc(first, host_function, &value));
  sem_wait(&called);
  OK(cuStreamSynchronize(first));
}

SCENARIO(a_fault_shows_later_and_stays) {
  int value;
  set_up();
  OK(launch(add, (CUdeviceptr)&value, first));
  FAILS(cuStreamSynchronize(first), ILLEGAL_ADDRESS);
  FAILS(cuStreamSynchronize(second), ILLEGAL_ADDRESS);
  FAILS(cuMemFree(cell), ILLEGAL_ADDRESS);
}

#undef cuMemAlloc
CUresult cuMemAlloc(unsigned *address, unsigned size);

SCENARIO(old_abis_fail) {
  unsigned address;
  set_up();
  FAILS(cuMemAlloc(&address, 8), NOT_SUPPORTED);
}

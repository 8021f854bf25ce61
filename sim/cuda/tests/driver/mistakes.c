// Mistakes that a real driver may let pass, and scenarios that need a setting.
#include "setup.h"

SCENARIO(work_waits_for_a_wait) {
  static int value;
  set_up();
  OK(launch(add, cell, first));
  OK(cuMemcpyDtoHAsync(&value, cell, sizeof value, first));
  OK(cuStreamSynchronize(second));
  EXPECT((unsigned)value, 0xfff5a5a5);
  FAILS(cuStreamQuery(first), NOT_READY);
  FAILS(cuModuleUnload(module), INVALID_VALUE);
  OK(cuStreamSynchronize(first));
  EXPECT(value, 1);
}

SCENARIO(work_runs_at_once) {
  static int value = 9;
  set_up();
  OK(launch(add, cell, first));
  OK(cuMemcpyDtoHAsync(&value, cell, sizeof value, first));
  EXPECT(value, 1);
}

SCENARIO(source_changed) {
  static int value = 1;
  set_up();
  OK(cuMemcpyHtoDAsync(cell, &value, sizeof value, first));
  value = 2;
  OK(cuStreamSynchronize(first));
}

SCENARIO(copies_race) {
  set_up();
  OK(cuMemsetD32Async(cell, 1, 1, first));
  fetch(cell, second);
}

SCENARIO(kernel_overtakes_plain_copy) {
  int value = 5;
  set_up();
  OK(cuMemcpyHtoD(cell, &value, sizeof value));
  OK(launch(add, cell, first));
  OK(cuStreamSynchronize(first));
}

SCENARIO(copy_overtakes_kernel) {
  set_up();
  OK(launch(add, cell, first));
  fetch(cell, second);
  OK(cuCtxSynchronize());
}

SCENARIO(wait_before_record) {
  set_up();
  OK(cuStreamWaitEvent(first, event, 0));
}

SCENARIO(leaks) {
  set_up();
  OK(cuDevicePrimaryCtxRelease(0));
}

SCENARIO(freed_while_queued) {
  set_up();
  OK(cuMemsetD32Async(cell, 1, 1, first));
  OK(cuMemFree(cell));
  FAILS(cuStreamSynchronize(first), ILLEGAL_ADDRESS);
}

static sem_t queued;
static CUresult received;
static void hold(void *unused) { sem_wait(&queued); }
static void never(void *unused) { abort(); }
static void always(CUstream stream, CUresult status, void *unused) { received = status; }

SCENARIO(callbacks_after_a_fault) {
  set_up();
  sem_init(&queued, 0, 0);
  OK(cuLaunchHostFunc(first, hold, NULL));
  OK(launch(add, 0, first));
  OK(cuLaunchHostFunc(first, never, NULL));
  OK(cuStreamAddCallback(first, always, NULL, 0));
  sem_post(&queued);
  FAILS(cuStreamSynchronize(first), ILLEGAL_ADDRESS);
  while (*(volatile CUresult *)&received != CUDA_ERROR_ILLEGAL_ADDRESS)
    usleep(100);
}

SCENARIO(second_allocation_fails) {
  CUdeviceptr address;
  set_up();
  FAILS(cuMemAlloc(&address, 8), OUT_OF_MEMORY);
  OK(cuMemAlloc(&address, 8));
}

SCENARIO(old_driver) {
  int version;
  size_t offset, size;
  set_up();
  OK(cuDriverGetVersion(&version));
  EXPECT(version, 12000);
  FAILS(cuFuncGetParamInfo(add, 0, &offset, &size), NOT_SUPPORTED);
}

SCENARIO(print_start_up_code) { printf("%d", cuInit(0)); }

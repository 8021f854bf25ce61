// What a later compiler might pass stops the program with a message, and is not guessed at.
// TARGETS: sm_90
// ARGS: 5 33
// ARGS: 6 33
// ARGS: 5 94
// FAILS-WITH: execution mode 9|arguments of version 6|loop schedule that
// NEVER-PRINTS: went on
#include "check.h"
#include "libs/gpu_kernel.h"

#if ON_GPU
#pragma omp begin declare target
EXPORTED const KernelEnvironment odd_mode_kernel_environment = {0, 0, 9};
KERNEL void odd_mode(long number, long *result, void *environment) {}

EXPORTED const KernelEnvironment loop_kernel_environment = {0, 0, SPMD};
KERNEL void loop(long schedule, long *stride, void *environment) {
  long lower = 0, upper = 9;
  int is_last;
  __kmpc_target_init(&loop_kernel_environment, environment);
  __kmpc_for_static_init_8(0, 0, schedule, &is_last, &lower, &upper, stride, 1, 1);
}
#pragma omp end declare target
#endif

ENTRY(odd_mode)
ENTRY(loop)

int main(int argc, char **argv) {
  need_separate_memory();
  long result = 0;
  int version = atoi(argv[1]), schedule = atoi(argv[2]);
  launch(&loop_id, version, 1, 1, schedule, &result);
  if (version != 5 || schedule != 33)
    puts("went on");
  launch(&odd_mode_id, 5, 1, 1, 0, &result);
  puts("went on");
}

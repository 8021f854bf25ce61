// `target teams distribute parallel for reduction(+ : sum)` as clang 23 emits it: one loop over the
// whole grid, its own entry point for the teams, and another layout of the launch environment.
// TARGETS: sm_90 gfx90a gfx942
// clang hides every function on a GPU, even a kernel, but for these.
// FLAGS: -Xclang -fvisibility-from-dllstorageclass -Xclang -fvisibility-nodllstorageclass=protected
// FLAGS: -Xclang -fvisibility-externs-nodllstorageclass=keep
// NOT-CHECKED: clang gives the threads of this hand-written kernel one `of_team`, which all clear
#include "check.h"
#include "libs/gpu_kernel.h"

#if ON_GPU
#pragma omp begin declare target
typedef long *List[1];
void __kmpc_parallel_60(void *, int, int, int, int, void *, void *, void **, long, int);
int __kmpc_nvptx_parallel_reduce_nowait_v2(void *, long, List, void *, void *);
int __kmpc_gpu_xteam_reduce_nowait(void *, List, void *, void *, void *, void *, void *);
long __kmpc_shuffle_int64(long, short, short);
int __kmpc_get_warp_size(void), __kmpc_get_hardware_thread_id_in_block(void);
void __kmpc_barrier(void *, int);

static void shuffle(List list, short lane, short offset, short algorithm) {
  long other = __kmpc_shuffle_int64(*list[0], offset, __kmpc_get_warp_size());
  if (algorithm == 0 || (algorithm == 1 && lane < offset))
    *list[0] += other;
  else if (algorithm == 1)
    *list[0] = other;
}

static long __attribute__((address_space(3), loader_uninitialized)) of_warps[32];

static void gather(List list, int warps) {
  int thread = __kmpc_get_hardware_thread_id_in_block(), size = __kmpc_get_warp_size();
  __kmpc_barrier(0, 0);
  if (thread % size == 0)
    of_warps[thread / size] = *list[0];
  __kmpc_barrier(0, 0);
  if (thread < warps)
    *list[0] = of_warps[thread];
}

static void store(long *records, int index, List list) { records[index] = *list[0]; }
static void load(long *records, int index, List list) { *list[0] = records[index]; }
static void combine(long *records, int index, List list) { *list[0] += records[index]; }

static void region(int *thread, int *bound, long last, long *of_team) {
  enum { ACROSS_GRID = 93 };
  long lower = 0, upper = last, stride, sum = 0;
  int is_last;
  __kmpc_for_static_init_8(0, *thread, ACROSS_GRID, &is_last, &lower, &upper, &stride, 1, 1);
  for (long i = lower; i <= last; i += stride)
    sum += i;
  if (__kmpc_nvptx_parallel_reduce_nowait_v2(0, 8, (List){&sum}, shuffle, gather))
    *of_team += sum;
}

EXPORTED const KernelEnvironment total_kernel_environment = {0, 0, SPMD, 1, 256, 0, 0, sizeof(long)};

KERNEL void total(long last, long *sum, void *environment) {
  if (__kmpc_target_init(&total_kernel_environment, environment) != -1)
    return;
  long of_team = 0;
  __kmpc_parallel_60(0, 0, 1, -1, -1, region, 0, (void *[]){(void *)last, &of_team}, 2, 0);
  if (__kmpc_gpu_xteam_reduce_nowait(0, (List){&of_team}, shuffle, gather, store, load, combine))
    *sum += of_team;
  __kmpc_target_deinit();
}
#pragma omp end declare target
#endif

ENTRY(total)

int main(void) {
  need_separate_memory();
  const int shapes[][2] = {{1, 128}, {5, 70}, {1100, 3}, {5, 70}};
  for (int i = 0; i < 4; i++) {
    long sum = 7, of_clang_22 = 0;
    launch(&total_id, 5, shapes[i][0], shapes[i][1], 9999, &sum);
    // Both layouts use the same records.
#pragma omp target teams distribute parallel for num_teams(3) reduction(+ : of_clang_22)
    for (long k = 0; k <= 9999; k++)
      of_clang_22 += k;
    CHECK(sum == 7 + 49995000 && of_clang_22 == 49995000);
  }
}

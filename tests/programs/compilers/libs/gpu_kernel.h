// For a GPU kernel that is written out as a compiler would emit it, and launched as clang 23 does.
#pragma once
#include "abi.h"

typedef struct {
  uint8_t has_workers, may_nest, mode;
  int32_t least_threads, most_threads, least_teams, most_teams, record_bytes;
  void *location, *dynamic;
} KernelEnvironment;

enum { SPMD = 2 };

#if defined(__NVPTX__) || defined(__AMDGPU__)
#define ON_GPU 1
#define EXPORTED __attribute__((used, visibility("protected")))
#define KERNEL EXPORTED __attribute__((device_kernel))
#pragma omp begin declare target
int __kmpc_target_init(const KernelEnvironment *, void *);
void __kmpc_target_deinit(void);
void __kmpc_for_static_init_8(void *, int, int, int *, long *, long *, long *, long, long);
#pragma omp end declare target
#define ENTRY(name) static char name##_id;
#else
#define ENTRY(name)                                                                                \
  static char name##_id;                                                                           \
  __attribute__((used, section("llvm_offload_entries"), aligned(8))) static Entry name##_entry = { \
      0, 1, 1, 0, &name##_id, #name};
#endif

// The kernel takes `number`, the address of `*result`, and the launch environment.
static inline void launch(void *id, int version, int teams, int threads, long number, long *result) {
  void *bases[] = {(void *)number, result, 0};
  int64_t sizes[] = {8, 8, 0}, types[] = {LITERAL | ARGUMENT, TO | FROM | ARGUMENT, LITERAL | ARGUMENT};
  KernelArgs arguments = {version, 3, bases, bases, sizes, types, .teams = {teams}, .threads = {threads}};
  __tgt_target_kernel(0, -1, teams, threads, id, &arguments);
}

// LLVM's extensions: <ompx.h> and dynamic shared memory. Bare kernels use these, and set up none of
// the runtime's state.

#include "../gpu/gpu.h"

extern "C" {

void *llvm_omp_target_dynamic_shared_alloc() { return (char *)__omptarget_rs_dynamic_shared; }
void *llvm_omp_get_dynamic_shared() { return (char *)__omptarget_rs_dynamic_shared; }
void *__kmpc_get_dynamic_shared() { return (char *)__omptarget_rs_dynamic_shared; }

int ompx_thread_id(int dimension) { return gpu::threadId(dimension); }
int ompx_block_id(int dimension) { return gpu::blockId(dimension); }
int ompx_block_dim(int dimension) { return gpu::blockSize(dimension); }
int ompx_grid_dim(int dimension) { return gpu::gridSize(dimension); }

void ompx_sync_block(int /*ordering*/) { gpu::syncBlockAligned(); }
void ompx_sync_block_acq_rel() { gpu::syncBlockAligned(); }
void ompx_sync_block_divergent(int /*ordering*/) { gpu::syncBlock(); }

u64 ompx_ballot_sync(u64 lanes, int vote) { return gpu::ballot(lanes, vote); }

int ompx_shfl_down_sync_i(u64 lanes, int value, u32 delta, int width) {
  return gpu::shuffleDown(lanes, value, delta, width);
}

long ompx_shfl_down_sync_l(u64 lanes, long value, u32 delta, int width) {
  return gpu::shuffleDown64(lanes, value, delta, width);
}

float ompx_shfl_down_sync_f(u64 lanes, float value, u32 delta, int width) {
  int bits = ompx_shfl_down_sync_i(lanes, __builtin_bit_cast(int, value), delta, width);
  return __builtin_bit_cast(float, bits);
}

double ompx_shfl_down_sync_d(u64 lanes, double value, u32 delta, int width) {
  long bits = ompx_shfl_down_sync_l(lanes, __builtin_bit_cast(long, value), delta, width);
  return __builtin_bit_cast(double, bits);
}
}

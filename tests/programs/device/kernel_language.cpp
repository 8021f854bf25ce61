// Bare kernels, <ompx.h> and dynamic shared memory.
// FLAGS: -fopenmp-extensions
#include <ompx.h>

#include "device.h"

enum { BLOCKS = 3, THREADS = 128 };

static void bare_kernel() {
  int reversed[BLOCKS][THREADS];
#pragma omp target teams ompx_bare num_teams(BLOCKS) thread_limit(THREADS)                         \
    ompx_dyn_cgroup_mem(THREADS * sizeof(int))
  {
    int self = ompx_thread_id_x(), block = ompx_block_id_x();
    EXPECT(ompx_block_dim_x() == THREADS && ompx_grid_dim_x() == BLOCKS);
    EXPECT(ompx_block_dim_y() == 1 && ompx_thread_id_z() == 0);
    int *tile = (int *)llvm_omp_target_dynamic_shared_alloc();
    tile[self] = block * 1000 + self;
    ompx_sync_block_acq_rel();
    reversed[block][self] = tile[THREADS - 1 - self];

    uint64_t everyone = ompx_ballot_sync(~0ul, 1);
    int lanes = __builtin_popcountl(everyone);
    EXPECT(lanes == 32 || lanes == 64);
    EXPECT(ompx_ballot_sync(everyone, self % 2) == (everyone & 0xaaaaaaaaaaaaaaaa));
    int source = self % 16 + 3 < 16 ? self + 3 : self;
    EXPECT(ompx_shfl_down_sync_i(everyone, self, 3, 16) == source);
    EXPECT(ompx_shfl_down_sync_l(everyone, long(self) << 33, 3, 16) == long(source) << 33);
    EXPECT(ompx_shfl_down_sync_f(everyone, self + 0.5f, 3, 16) == source + 0.5f);
    EXPECT(ompx_shfl_down_sync_d(everyone, self / 3.0, 3, 16) == source / 3.0);
  }
  for (int block = 0; block < BLOCKS; block++)
    for (int self = 0; self < THREADS; self++)
      CHECK(reversed[block][self] == block * 1000 + THREADS - 1 - self);
}

static void three_dimensions() {
#if __clang_major__ >= 20
  int visits[2][3][2][4] = {};
#pragma omp target teams ompx_bare num_teams(1, 3, 2) thread_limit(4, 1, 2)
  visits[ompx_block_id_z()][ompx_block_id_y()][ompx_thread_id_z()][ompx_thread_id_x()]++;
  for (int i = 0; i < 48; i++)
    CHECK((&visits[0][0][0][0])[i] == 1);
#endif
}

static void dynamic_shared_memory_in_a_region() {
#pragma omp target teams num_teams(2) ompx_dyn_cgroup_mem(4000)
  {
    stay_generic();
    int *tile = (int *)llvm_omp_target_dynamic_shared_alloc();
#pragma omp parallel for
    for (int i = 0; i < 1000; i++)
      tile[i] = i * omp_get_team_num();
    EXPECT(tile[999] == 999 * omp_get_team_num());
  }
}

int main() {
  need_separate_memory();
  RUN(bare_kernel());
  RUN(three_dimensions());
  RUN(dynamic_shared_memory_in_a_region());
}

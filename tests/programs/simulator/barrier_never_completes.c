// In generic mode, a barrier that only one warp reaches hangs a GPU.
// EXCLUDE[gfx90a]: an AMD barrier counts only the wavefronts that are still running
// FAILS-WITH: deadlock: a barrier can never complete
// STDERR: 32 threads wait at barrier 1, for 64 threads
#include <omp.h>

int main(void) {
#pragma omp target teams num_teams(1) thread_limit(96)
  {
    __asm__ volatile("" ::: "memory"); // With the next line, keeps the region in generic mode.
    omp_set_dynamic(0);
#pragma omp parallel
    if (omp_get_thread_num() < 32) {
#pragma omp barrier
    }
  }
}

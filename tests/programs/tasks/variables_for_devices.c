// The _DEV_n, _DEV and _ALL forms of a variable hold on devices, in that order, and the last on
// the host too (OpenMP 6.0, 3.2).
// TARGETS: host sm_90,sm_90 gfx90a,gfx90a
// ENV: OMP_NUM_TEAMS_ALL=5 OMP_NUM_TEAMS_DEV=2 OMP_NUM_TEAMS_DEV_1=1 OMP_TEAMS_THREAD_LIMIT_ALL=6
// ENV: OMP_NUM_THREADS_DEV_0=3,1 OMP_THREAD_LIMIT_DEV_1=4 OMP_DYNAMIC_DEV=true KMP_TEAMS_THREAD_LIMIT=64
// STDERR: ignoring OMP_DYNAMIC_DEV
// BUNDLE: no
#include <omp.h>

#include "check.h"

int main(void) {
  need_separate_memory();
  const int on_host = omp_get_max_threads();
  for (int device = 0; device < 2; device++) {
    int teams = 0, threads = 0, most_teams, limit, usual, asked;
#pragma omp target teams distribute parallel for device(device) num_threads(64) reduction(max : teams, threads)
    for (int i = 0; i < 2000; i++)
      teams = omp_get_num_teams(), threads = omp_get_num_threads();
#pragma omp target device(device) map(from : most_teams, limit)
    most_teams = omp_get_max_teams(), limit = omp_get_teams_thread_limit();
    CHECK(teams == 2 - device && most_teams == teams);
    CHECK(threads >= 1 && threads <= (device ? 4 : 6) && (device || limit == 6));
#pragma omp target parallel device(device) map(from : usual)
#pragma omp masked
    usual = omp_get_num_threads();
#pragma omp target parallel device(device) num_threads(5) map(from : asked)
#pragma omp masked
    asked = omp_get_num_threads();
    CHECK(device ? usual <= 4 && asked == 4 : usual == 3 && asked == 5);
  }
  CHECK(omp_get_max_threads() == on_host);
  CHECK(omp_get_max_teams() == 5 && omp_get_teams_thread_limit() == 6);
}

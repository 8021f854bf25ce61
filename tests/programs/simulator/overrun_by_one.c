// Reading one element past a mapped section is reported, although it lies inside a pool.
// TARGETS: sm_90 sm_90-ptx gfx90a
// OPT: O0 O2
// FAILS-WITH: invalid read of 8 bytes
// STDERR: 0 bytes past the end of 'a\[0?:100\]' \(800 bytes\)
// STDERR: overrun_by_one.c:14
// STDERR: kernel __omp_offloading_\w+_main_l12, team 3, thread 3

int main(void) {
  double a[200] = {0}, b[100];
  // The region's 100 iterations fall to four teams of 32 threads.
#pragma omp target teams distribute parallel for num_teams(4) thread_limit(32) map(to : a[0:100]) map(from : b)
  for (int i = 0; i < 100; i++)
    b[i] = a[i + 1];
}

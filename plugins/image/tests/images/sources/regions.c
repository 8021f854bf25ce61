// An SPMD region of at most 64 threads, and a generic one.
void spmd(int *x) {
#pragma omp target teams distribute parallel for thread_limit(64) map(x[0 : 9])
  for (int i = 0; i < 9; i++)
    x[i] = i;
}

void generic(int *x) {
#pragma omp target map(x[0 : 1])
  {
    __asm__ volatile("" ::: "memory");
    x[0] = 1;
  }
}

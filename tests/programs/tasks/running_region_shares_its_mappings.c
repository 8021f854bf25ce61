// A blocking region does not keep its new mappings to itself. While its kernel runs, another
// thread updates one, runs a region on it, and takes a reference that puts off the copy back.
// ARGS: 16
// ARGS: 400000
// TIMEOUT: 60
// ENV[apu]: HSA_XNACK=0
// FINDS: stale-on-host.*'p
#include <omp.h>
#include <pthread.h>

#include "check.h"

void *llvm_omp_target_alloc_host(size_t, int);

static volatile int *phase;
static int *data, n;

static void use_it(int *p, volatile int *phase, int next) {
#pragma omp target map(p[:n]) is_device_ptr(phase)
  p[2] += p[1], *phase = next;
}

static void *run_until_stopped(void *unused) {
  int *p = data;
  volatile int *flag = phase;
#pragma omp target map(p[:n]) is_device_ptr(flag)
  {
    p[0] = 1, *flag = 1;
    while (*flag != 2)
      ;
  }
  return unused;
}

int main(int argc, char **argv) {
  need_separate_memory();
  n = atoi(argv[1]);
  int *p = data = calloc(n, sizeof *p);
  phase = llvm_omp_target_alloc_host(sizeof *phase, 0);
  use_it(p, phase, 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run_until_stopped, NULL) == 0);
  while (*phase != 1)
    ;
  p[1] = 5;
#pragma omp target enter data map(to : p[:n])
#pragma omp target update to(p[1 : 1])
  use_it(p, phase, 2);
  pthread_join(thread, NULL);
  CHECK(p[0] == 0 && p[2] == 0);
#pragma omp target exit data map(from : p[:n])
  CHECK(p[0] == 1 && p[2] == 5);
}

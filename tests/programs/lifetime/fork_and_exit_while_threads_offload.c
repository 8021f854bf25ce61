// Children are forked, and the program ends, while other threads are in the middle of regions.
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static atomic_int running;
static int table[4096] = {[4095] = 3};

static int sum_on_device(void) {
  int sum = 0, local[64] = {[63] = 4};
#pragma omp target map(to : local) map(sum)
  sum = local[63];
  return sum;
}

static void *offload(void *unused) {
  for (;; running = 1) {
#pragma omp target data map(to : table)
    CHECK(sum_on_device() == 4);
  }
  return unused;
}

int main(void) {
  need_separate_memory();
  pthread_t thread;
  for (int t = 0; t < 2; t++)
    CHECK(pthread_create(&thread, NULL, offload, NULL) == 0);
  while (!running)
    usleep(100);
  for (int round = 0; round < 30; round++) {
    pid_t child = fork();
    if (child == 0) {
      alarm(30);
      int last = 0;
#pragma omp target map(always, to : table) map(from : last)
      last = table[4095];
      exit(last != 3 || sum_on_device() != 4);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
}

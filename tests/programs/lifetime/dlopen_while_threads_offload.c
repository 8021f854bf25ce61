// Libraries come and go, one of them offloading from its constructor, while other threads run
// regions and so load each new image too.
// TARGETS: host sm_90 gfx90a
// LIB: counter_lib.c
// LIB: constructor_lib.c
// ENV[apu]: HSA_XNACK=0
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

#include "check.h"

static atomic_int stop;

static void *offload(void *unused) {
  for (long count = 0, expected = 1; !stop; expected++) {
#pragma omp target map(count)
    count++;
    CHECK(count == expected);
  }
  return unused;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  need_separate_memory();
  pthread_t threads[2];
  for (int t = 0; t < 2; t++)
    CHECK(pthread_create(&threads[t], NULL, offload, NULL) == 0);
  for (int round = 0; round < 40; round++) {
    void *library = dlopen(argv[1 + round % 2], RTLD_NOW);
    CHECK(library != NULL);
    int (*result)(void) = dlsym(library, round % 2 ? "constructor_result" : "counter_next");
    CHECK(result() == (round % 2 ? 10 : 101));
    CHECK(dlclose(library) == 0);
  }
  stop = 1;
  for (int t = 0; t < 2; t++)
    pthread_join(threads[t], NULL);
}

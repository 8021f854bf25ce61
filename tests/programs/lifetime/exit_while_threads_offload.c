// A process that ends while its threads offload ends with the status that it asked for: from the
// main thread, from an offloading one, or from a signal handler that interrupts a construct.
// TARGETS: host sm_90 gfx90a
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { FROM_MAIN, FROM_THREAD, FROM_HANDLER, STATUS = 42, ENOUGH = 40 };
static int table[3000], way;
static atomic_int done, started;

static void *work(void *size) {
  int n = (size_t)size, *a = calloc(n, sizeof *a);
  for (int i = 1;; i++) {
#pragma omp target map(to : table) map(tofrom : a[0 : n])
    a[n - 1] += 1 + table[5];
    CHECK(a[n - 1] == i);
    started += i == 1;
    if (++done == ENOUGH && way == FROM_THREAD)
      exit(STATUS);
  }
}

// No program may call `exit` from inside the allocator: libomp's destructor frees memory, and would
// wait for the lock that its own thread holds. A signal that lands there is sent again.
static _Thread_local volatile int is_allocating;
#define WATCH(name, parameters, arguments)                                                         \
  void *__libc_##name parameters;                                                                  \
  void *name parameters {                                                                          \
    is_allocating = 1;                                                                             \
    void *block = __libc_##name arguments;                                                         \
    is_allocating = 0;                                                                             \
    return block;                                                                                  \
  }
WATCH(malloc, (size_t size), (size))
WATCH(calloc, (size_t count, size_t size), (count, size))
WATCH(realloc, (void *old, size_t size), (old, size))
WATCH(memalign, (size_t alignment, size_t size), (alignment, size))

int posix_memalign(void **block, size_t alignment, size_t size) {
  *block = memalign(alignment, size);
  return *block ? 0 : ENOMEM;
}

void __libc_free(void *block);
void free(void *block) {
  is_allocating = 1;
  __libc_free(block);
  is_allocating = 0;
}

static void end(int signal) {
  if (!is_allocating)
    exit(STATUS);
}

int main(void) {
  for (int round = 0; round < 8; round++) {
    way = round % 3;
    pid_t child = fork();
    if (child == 0) {
      alarm(30);
      signal(SIGUSR1, end);
      pthread_t thread;
      for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&thread, NULL, work, (void *)(i % 2 ? 10L : 100000L)) == 0);
      // libomp holds its own lock while it meets a new thread, and takes it again at exit.
      while (way == FROM_THREAD || done < ENOUGH || (way == FROM_HANDLER && started < 4))
        usleep(100);
      while (way == FROM_HANDLER)
        pthread_kill(thread, SIGUSR1), usleep(1000);
      exit(STATUS);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == STATUS << 8);
  }
}

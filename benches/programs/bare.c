// The work of overhead.c's scenarios with no runtime at all: the calls and copies that any
// implementation has to make. It prints in the same form. With an argument it only starts libomp.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Keeps the compiler from merging or dropping work on what `p` points at.
#define USE(p) __asm__ volatile("" : : "r"(p) : "memory")

#define MEASURE(name, reps, ...) \
  do { \
    const double start = omp_get_wtime(); \
    for (long i = 0; i < (reps); i++) { \
      __VA_ARGS__; \
    } \
    printf("%s %.1f\n", name, (omp_get_wtime() - start) * 1e9 / (reps)); \
  } while (0)

enum { LARGE = 64 << 20, BLOCKS = 100000, ROWS = 2000, SIDE = 1024 };

__attribute__((noinline)) static void kernel(long *p) { ++*p; USE(p); }

static void copy(void *to, const void *from, size_t bytes) { memcpy(to, from, bytes); USE(to); }

static void map_small(void) {
  long host[4][32] = {0}, device[4][32];
  for (int k = 0; k < 4; k++)
    copy(device[k], host[k], sizeof host[k]);
  kernel(device[0]);
  for (int k = 0; k < 2; k++)
    copy(host[k], device[k], sizeof host[k]);
}

int main(int argc, char **argv) {
  if (argc > 1)
    return omp_get_default_device();
  long *host = memset(malloc(LARGE), 1, LARGE), *device = memset(malloc(LARGE), 1, LARGE);
  MEASURE("launch_empty", 200000, kernel(device));
  MEASURE("launch_present", 200000, kernel(device));
  MEASURE("map_small", 100000, map_small());
  MEASURE("map_large", 10, copy(device, host, LARGE), kernel(device), copy(host, device, LARGE));
  MEASURE("update_crowded", 200000, long k = i * 7919 % BLOCKS; host[16 * k + 2]++; copy(device + 8 * k + 2, host + 16 * k + 2, 32));
  MEASURE("mapper_deep", 100, for (long k = 0; k < 2 * ROWS; k++) {
    long *from = k < ROWS ? host : device, *to = k < ROWS ? device : host;
    copy(to + k % ROWS * 10, from + k % ROWS * 10, 80);
  });
  MEASURE("copy_column", 300, for (long r = 0; r < SIDE; r++) copy(device + r * SIDE, host + r * SIDE, 8));
}

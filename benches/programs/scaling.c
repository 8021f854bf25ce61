// How costs grow. For SIZE (at least 1000) live mappings or mapper elements it prints nanoseconds per operation
// or element, and the table's bytes per mapping.
//
//   scaling SIZE
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { long length; long *data; } Row;
#pragma omp declare mapper(Row r) map(r, r.data[:r.length])

enum { N = 8, OPERATIONS = 200000 };

// Resident memory. Device storage that nothing has written to is not.
static size_t resident_bytes(void) {
  size_t pages = 0;
  FILE *statm = fopen("/proc/self/statm", "r");
  if (!statm || fscanf(statm, "%*u %zu", &pages) != 1)
    exit(2);
  fclose(statm);
  return pages * 4096;
}

static void report(const char *name, double start, long operations) {
  printf("%s %.1f\n", name, (omp_get_wtime() - start) * 1e9 / operations);
}

// Updates, and maps new data beside, `count` of the mappings that lie `apart` from each other.
static void operate(const char *update, const char *map, long count, long apart, long *pool) {
  double start = omp_get_wtime();
  for (long i = 0; i < OPERATIONS; i++) {
    long *p = pool + i * 7919 % count * apart * 2 * N;
#pragma omp target update to(p[2 : 4])
  }
  report(update, start, OPERATIONS);

  start = omp_get_wtime();
  for (long i = 0; i < OPERATIONS; i++) {
    long *between = pool + i * 7919 % count * apart * 2 * N + N;
#pragma omp target map(between[:N])
    between[0]++;
  }
  report(map, start, OPERATIONS);
}

// With no fixed step, the processor can fetch nothing ahead. Nor can it for `copy_random`, which is
// the bare work of the same updates, one at a time.
static void update_at_random(long size, long *pool) {
  unsigned long state = 1;
#define NEXT ((state = state * 6364136223846793005 + 1) >> 32) * size >> 32
  double start = omp_get_wtime();
  for (long i = 0; i < OPERATIONS; i++) {
    long *p = pool + (NEXT) * 2 * N;
#pragma omp target update to(p[2 : 4])
  }
  report("update_random", start, OPERATIONS);

  long *copies = memset(malloc(size * N * sizeof *pool), 1, size * N * sizeof *pool);
  start = omp_get_wtime();
  for (long i = 0; i < OPERATIONS; i++) {
    const long k = NEXT;
    memcpy(copies + k * N + 2, pool + k * 2 * N + 2, 4 * sizeof *pool);
    __asm__ volatile("mfence" : : "r"(copies) : "memory");
  }
  report("copy_random", start, OPERATIONS);
  free(copies);
}

static void among_live_mappings(long size, long *pool) {
  const size_t before = resident_bytes();
  for (long k = 0; k < size; k++) {
    long *p = pool + k * 2 * N;
#pragma omp target enter data map(alloc : p[:N])
  }
  printf("table_bytes %zu\n", (resident_bytes() - before) / size);

  for (long k = 0; k < size; k++) {
    long *p = pool + k * 2 * N;
    p[0] = k;
#pragma omp target update to(p[:N])
  }

  update_at_random(size, pool);
  operate("update_any", "map_any", size, 1, pool);
  operate("update_same_1000", "map_same_1000", 1000, size / 1000, pool);

  for (long k = 0; k < size; k++) {
    long *p = pool + k * 2 * N;
#pragma omp target exit data map(release : p[:N])
  }
}

static int through_a_mapper(long size, long *pool) {
  Row *rows = malloc(size * sizeof *rows);
  for (long k = 0; k < size; k++)
    rows[k] = (Row){N, pool + k * 2 * N};
  const long rounds = OPERATIONS / size + 1;
  double start = 0;
  for (long round = 0; round <= rounds; round++) {
    if (round == 1)
      start = omp_get_wtime();
#pragma omp target map(rows[:size])
    rows[size - 1].data[1]++;
  }
  report("mapper_element", start, rounds * size);
  return rows[size - 1].data[1] != rounds + 1;
}

int main(int argc, char **argv) {
  const long size = argc == 2 ? atol(argv[1]) : 0;
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  if (size < 1000 || on_host)
    return 2;
  long *pool = calloc(size, 2 * N * sizeof *pool);
  among_live_mappings(size, pool);
  return through_a_mapper(size, pool);
}

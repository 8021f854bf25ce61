// Repeats one kind of region, so that its waits and copies can be counted.
//
//   waits SCENARIO REPS
#include <assert.h>
#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 256 };
static long a[N];
static const char *scenario;
static int reps;

#pragma omp declare target
long global_sum;
#pragma omp end declare target

static int is(const char *name) { return !strcmp(scenario, name); }

static void repeat_plain_region(void) {
  for (int r = 0; r < reps; r++) {
#pragma omp target
    a[0]++;
  }
}

// Memory that another library has page-locked, and that the device can use.
static long *lock_behind_our_back(void) {
  void *cuda = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), *host = aligned_alloc(4096, 4096), *address;
  if (cuda) {
    int (*allocate)(void **, size_t, unsigned) = dlsym(cuda, "cuMemHostAlloc");
    return allocate(&address, 4096, 3) ? NULL : address;
  }
  int (*lock)(void *, size_t, void *, int, void **) = dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), "hsa_amd_memory_lock");
  return lock(host, 4096, NULL, 0, &address) ? NULL : address;
}

static void run_ahead(void) {
  if (is("plain") || is("asked_if_present") || is("with_temporary")) {
    long temporary[N] = {0}, large_value = 1L << 44;
    for (int r = 0; r < reps; r++) {
      if (is("asked_if_present"))
        assert(omp_target_is_present(a, 0));
      if (is("with_temporary")) {
#pragma omp target map(to : temporary)
        a[0] += 1 + temporary[1];
      } else {
#pragma omp target
        assert(large_value), a[0]++;
      }
    }
  } else if (is("printing")) {
    for (int r = 0; r < reps; r++) {
#pragma omp target
      if (++a[0] < 0)
        printf("%ld\n", a[0]);
    }
  } else if (is("use_device_ptr") || is("address_gone")) {
    long *other = calloc(N, sizeof *other);
#pragma omp target data map(other[:N]) use_device_ptr(other)
    if (is("use_device_ptr"))
      repeat_plain_region();
    if (is("address_gone"))
      repeat_plain_region();
  } else if (is("mapped_ptr")) {
    omp_get_mapped_ptr(a, 0);
    repeat_plain_region();
  } else if (is("allocated") || is("freed")) {
    void *memory = omp_target_alloc(8, 0);
    if (is("freed"))
      omp_target_free(memory, 0);
    repeat_plain_region();
  } else if (is("foreign_argument")) {
    long *foreign = lock_behind_our_back();
#pragma omp target is_device_ptr(foreign)
    *foreign = 1;
    repeat_plain_region();
  } else if (is("foreign_member")) {
    struct { long *foreign; } holder = {lock_behind_our_back()};
#pragma omp target enter data map(to : holder)
    repeat_plain_region();
  } else {
    exit(2);
  }
#pragma omp target update from(a[:1])
  assert(a[0] == reps);
}

static void reduce(void) {
  long sum = 3, least = 9, count = 0, pair[2] = {0}, *alias = &sum;
  int narrow = 0, narrow_count = 0;
  for (int r = 0; r < reps; r++) {
    if (is("reduce_two")) {
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(min : least) map(sum)
      for (int i = 0; i < N; i++)
        sum += 1 + a[i], least = i < least ? i : least;
      assert(least == 0);
    } else if (is("reduce_section")) {
#pragma omp target teams distribute parallel for reduction(+ : pair[1 : 1])
      for (int i = 0; i < N; i++)
        pair[1]++;
      sum = 3 + pair[1];
    } else if (is("reduce_beside_counter")) {
#pragma omp target teams distribute parallel for reduction(+ : sum) map(count)
      for (int i = 0; i < N; i++) {
        sum++;
#pragma omp atomic
        count++;
      }
    } else if (is("reduce_beside_counter_in_padding")) {
#pragma omp target teams distribute parallel for reduction(+ : sum, narrow) map(narrow_count)
      for (int i = 0; i < N; i++) {
        sum++, narrow++;
#pragma omp atomic
        narrow_count++;
      }
    } else if (is("reduce_global_beside_counter")) {
#pragma omp target teams distribute parallel for reduction(+ : global_sum) map(sum)
      for (int i = 0; i < N; i++) {
        global_sum++;
#pragma omp atomic
        sum++;
      }
    } else if (is("reduce_with_alias")) {
#pragma omp target teams distribute parallel for reduction(+ : sum)
      for (int i = 0; i < N; i++)
        sum += *alias > 0;
    } else {
      exit(2);
    }
  }
  assert(sum == 3 + (long)N * reps);
}

int main(int count, char **arguments) {
  assert(count == 3 && omp_get_num_devices() > 0);
  scenario = arguments[1], reps = atoi(arguments[2]);
#pragma omp target enter data map(to : a)
  strstr(scenario, "reduce") ? reduce() : run_ahead();
}

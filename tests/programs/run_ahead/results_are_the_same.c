// Nothing that the host does shows that its constructs have returned ahead of their work.
// STDOUT: \Ahost 0\ndevice 0\nhost 1\ndevice 1\nhost 2\ndevice 2\nend\n\z
#include "check.h"
#include <omp.h>
#include <pthread.h>

void *llvm_omp_target_alloc_host(size_t, int);
void llvm_omp_target_free_host(void *, int);

enum { N = 64 };
static long total[N];

static long take_total(void) {
#pragma omp target exit data map(from : total)
  long sum = 0;
  for (int i = 0; i < N; i++)
    sum += total[i], total[i] = 0;
#pragma omp target enter data map(to : total)
  return sum;
}

// More steps than the backlog holds, each with new storage and a source that changes at once.
static void sources_are_captured_and_storage_outlives_its_kernel(void) {
  static long large[20000];
  struct { long first, last; } by_value;
  long resident[4] = {0}, temporary[N];
#pragma omp target data map(to : resident)
  for (long step = 1; step <= 300; step++) {
    resident[3] = temporary[N - 1] = by_value.last = large[19999] = step;
#pragma omp target update to(resident[3 : 1])
#pragma omp target map(to : temporary) firstprivate(by_value)
    total[step % N] += resident[3] + temporary[N - 1] + by_value.last;
    if (step % 100 == 0) {
#pragma omp target map(to : large)
      total[0] += large[19999];
    }
    resident[3] = temporary[N - 1] = by_value.last = large[19999] = -1;
  }
  CHECK(take_total() == 3 * (300 * 301 / 2) + 600);
}

static void *double_and_add(void *term) {
  long value = (long)term;
#pragma omp target
  total[0] = 2 * total[0] + value;
  return NULL;
}

static void threads_and_tasks_keep_their_order(void) {
  for (long bit = 0; bit < 6; bit++) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, double_and_add, (void *)1) && !pthread_join(thread, NULL));
    double_and_add(0);
  }
  CHECK(take_total() == 0xaaa);
  for (long bit = 0; bit < 12; bit++) {
#pragma omp target nowait depend(inout : total[0])
    total[0] = 2 * total[0] + bit % 2;
  }
#pragma omp taskwait
  CHECK(take_total() == 0x555);
}

static void reductions_and_routines_follow(void) {
  long sum = 5, copied = 0;
  int device = omp_get_default_device();
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++)
    total[i] = i;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < N; i++)
    sum += total[i];
  CHECK(sum == 5 + N * (N - 1) / 2);
  double_and_add((void *)7);
  void *address = omp_get_mapped_ptr(total, device);
  CHECK(!omp_target_memcpy(&copied, address, sizeof copied, 0, 0, omp_get_initial_device(), device));
  CHECK(copied == 7);
  take_total();
}

// The second region is given no pointer, but finds one that the first has left.
static void pinned_memory_is_written_on_return(void) {
  long *pinned = llvm_omp_target_alloc_host(sizeof *pinned, omp_get_default_device());
#pragma omp target is_device_ptr(pinned)
  total[0] = (long)pinned, *pinned = 1;
  CHECK(*pinned == 1);
#pragma omp target
  *(long *)total[0] = 2;
  CHECK(*pinned == 2);
  llvm_omp_target_free_host(pinned, omp_get_default_device());
  take_total();
}

#pragma omp begin declare target
__attribute__((noinline)) static void say(int step) { printf("device %d\n", step); }
#pragma omp end declare target

static void output_keeps_its_place(void) {
  for (int step = 0; step < 3; step++) {
    printf("host %d\n", step);
    fflush(stdout);
#pragma omp target
    say(step);
  }
  puts("end");
}

int main(void) {
  need_separate_memory();
#pragma omp target enter data map(to : total)
  sources_are_captured_and_storage_outlives_its_kernel();
  threads_and_tasks_keep_their_order();
  reductions_and_routines_follow();
  pinned_memory_is_written_on_return();
  output_keeps_its_place();
}

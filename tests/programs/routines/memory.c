// The device memory routines, on each device and between them (OpenMP 5.2, 18.8).
#include <omp.h>
#include <string.h>

#include "check.h"

void *llvm_omp_target_alloc_host(size_t, int), *llvm_omp_target_alloc_shared(size_t, int);
void llvm_omp_target_free_host(void *, int), llvm_omp_target_free_shared(void *, int);
void *llvm_omp_target_lock_mem(void *, size_t, int);
void llvm_omp_target_unlock_mem(void *, int);

enum { N = 5000 };
static char in[N], out[N];

static void copies_go_through_every_device(int host) {
  for (int i = 0; i < N; i++)
    in[i] = i % 100;
  char *previous = in;
  for (int d = 0, from = host; d < host; from = d++) {
    char *a = omp_target_alloc(N, d), *b = omp_target_alloc(N + 3, d);
    CHECK(omp_target_memcpy(b, previous, N, 3, 0, d, from) == 0);
    CHECK(omp_target_memcpy(a, b, N, 0, 3, d, d) == 0);
    CHECK(omp_target_memset(a + 1 + 4 * d, -1, 3, d) == a + 1 + 4 * d);
    omp_target_free(b, d);
    if (from != host)
      omp_target_free(previous, from);
    previous = a;
  }
  CHECK(omp_target_memcpy(out, previous, N, 0, 0, host, host - 1) == 0);
  omp_target_free(previous, host - 1);
  for (int i = 0; i < N; i++)
    CHECK(out[i] == (i < 4 * host && i % 4 ? (char)-1 : i % 100));
}

static void a_block_of_five_dimensions(int host) {
  short from[3][3][3][3][3], back[2][2][2][2][2];
  size_t block[] = {2, 2, 2, 2, 2}, shape[] = {3, 3, 3, 3, 3}, at[] = {1, 0, 1, 0, 1}, origin[5] = {0};
  for (int i = 0; i < 243; i++)
    ((short *)from)[i] = i;
  void *device = omp_target_alloc(sizeof back, 0);
  CHECK(omp_target_memcpy_rect(device, from, 2, 5, block, origin, at, block, shape, 0, host) == 0);
  CHECK(omp_target_memcpy(back, device, sizeof back, 0, 0, host, 0) == 0);
  for (int i = 0; i < 32; i++)
    CHECK(((short *)back)[i] == from[1 + i / 16][i / 8 % 2][1 + i / 4 % 2][i / 2 % 2][1 + i % 2]);
  omp_target_free(device, 0);
}

static void both_sides_reach_pinned_and_managed_memory(void) {
  int *pinned = llvm_omp_target_alloc_host(64, 0), *managed = llvm_omp_target_alloc_shared(64, 0);
  int *from_allocator = omp_alloc(64, llvm_omp_target_shared_mem_alloc);
  CHECK(omp_target_is_accessible(managed + 1, 60, 0));
  *pinned = 1, *managed = 2;
#pragma omp target is_device_ptr(pinned, managed, from_allocator)
  *from_allocator = ++*pinned + ++*managed;
  CHECK(*pinned == 2 && *managed == 3 && *from_allocator == 5);
  omp_free(from_allocator, llvm_omp_target_shared_mem_alloc);
  llvm_omp_target_free_host(pinned, 0);
  llvm_omp_target_free_shared(managed, 0);

  char *locked = llvm_omp_target_lock_mem(in, N, 0);
#pragma omp target is_device_ptr(locked)
  locked[9] = 99;
  llvm_omp_target_unlock_mem(in, 0);
  CHECK(in[9] == 99);
}

static void devices_have_names(int host) {
  for (int d = 0; d <= host; d++)
    CHECK(omp_get_device_from_uid(omp_get_uid_from_device(d)) == d);
  CHECK(omp_get_device_from_uid("nothing") == omp_invalid_device && !omp_get_uid_from_device(host + 1));
  CHECK(omp_get_mapped_ptr(in, host + 1) == NULL);
}

static void the_host_can_be_the_default_device(void) {
  int on_host = 0;
  omp_set_default_device(-1); // omp_initial_device
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  CHECK(on_host);
  omp_set_default_device(0);
}

int main(void) {
  need_separate_memory();
  const int host = omp_get_initial_device();
  CHECK(host >= 2);
  copies_go_through_every_device(host);
  a_block_of_five_dimensions(host);
  both_sides_reach_pinned_and_managed_memory();
  devices_have_names(host);
  the_host_can_be_the_default_device();
}

// Under unified_shared_memory maps share the host's storage, unless they say close.
// ENV[gfx90a]: HSA_XNACK=1
// BUNDLE: no
// FINDS: stale-on-host.*'heap
#include <omp.h>

#include "check.h"

#pragma omp requires unified_shared_memory

int global = 1;
#pragma omp declare target enter(global)

int main(void) {
  const int device = omp_get_default_device();
  int *heap = calloc(8, sizeof *heap), on_host = 1;
  struct { int *data; } holder = {heap};
  CHECK(omp_target_is_accessible(heap, 8 * sizeof *heap, device));
  global = 2;
#pragma omp target map(from : on_host) map(to : holder, holder.data[0 : 4])
  on_host = omp_is_initial_device(), holder.data[7] = global++;
  CHECK(!on_host && heap[7] == 2 && global == 3 && holder.data == heap);

  // With nothing to keep apart, overlapping sections are no error.
#pragma omp target data map(heap[0 : 4])
#pragma omp target map(heap[2 : 4])
  heap[5] = 5;
  CHECK(heap[5] == 5 && !omp_target_is_present(heap, device));

#pragma omp target data map(close, tofrom : heap[0 : 4])
  {
    CHECK(omp_get_mapped_ptr(heap, device) != heap);
#pragma omp target
    heap[0] = 9;
    CHECK(heap[0] == 0);
  }
  CHECK(heap[0] == 9);

  // The routines take such storage for the device's, beside what is really the device's.
  const int host = omp_get_initial_device();
  int *own = omp_target_alloc(sizeof *own, device), copied = 0;
#pragma omp target data map(heap[0 : 8]) use_device_ptr(heap)
  {
    CHECK(!omp_target_memcpy(own, heap, sizeof *own, 0, 0, device, device));
    CHECK(omp_target_memset(heap, 0, 4 * sizeof *heap, device) == heap);
    CHECK(!omp_target_memcpy(heap + 1, own, sizeof *own, 0, 0, device, device));
    CHECK(!omp_target_memcpy(&copied, heap + 1, sizeof copied, 0, 0, host, device));
  }
  CHECK(copied == 9 && heap[0] == 0 && heap[5] == 5);
  omp_target_free(own, device);
  free(heap);
}

// Large copies arrive whole through the pipeline, at odd addresses and lengths, blocking or not.
// TARGETS: sm_90 gfx90a
// ENV: OMPTARGET_LARGE_COPIES=staged
// ENV[apu]: HSA_XNACK=0
// FINDS: overwritten-by-copy.*'data
#include "check.h"
#include <omp.h>
#include <string.h>

// More than the ring of pinned chunks holds.
static const size_t BYTES = (21 << 20) + 4099;
static unsigned char *expected;

static void fill(unsigned char *data, int seed) {
  memset(data, seed, BYTES);
  for (size_t at = 0; at < BYTES; at += 4001)
    data[at] = at / 4001 + seed;
  memcpy(expected, data, BYTES);
}

int main(void) {
  need_separate_memory();
  int device = omp_get_default_device(), host = omp_get_initial_device();
  unsigned char *data = (unsigned char *)calloc(BYTES + 8, 1) + 3;
  expected = malloc(BYTES);

  fill(data, 1);
#pragma omp target map(tofrom : data[:BYTES]) nowait
  data[BYTES - 1] = data[4001] + 5;
#pragma omp taskwait
  expected[BYTES - 1] = 7;
  CHECK(!memcmp(data, expected, BYTES));

  fill(data, 2);
#pragma omp target enter data map(to : data[:BYTES])
  memset(data, 0, BYTES);
#pragma omp target update from(data[:BYTES]) nowait
#pragma omp taskwait
  CHECK(!memcmp(data, expected, BYTES));

  fill(data, 3);
  CHECK(!omp_target_memcpy(omp_get_mapped_ptr(data, device), data, BYTES, 0, 0, device, host));
  memset(data, 0, BYTES);
#pragma omp target exit data map(from : data[:BYTES])
  CHECK(!memcmp(data, expected, BYTES));
  CHECK(!data[-1] && !data[BYTES]);
}

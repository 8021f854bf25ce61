// Sends 32 MiB to the device twice, and fetches it.
//
//   large_copies pageable|pinned|overlapped
#include <assert.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

void *llvm_omp_target_alloc_host(size_t, int);

enum { BYTES = 32 << 20 };

// The kernel ends only once the copy has arrived, and one thread starts both.
static void overlap(char *data) {
  data[BYTES - 1] = 1;
#pragma omp parallel num_threads(2)
#pragma omp masked
  {
#pragma omp target nowait
    for (char seen = 0; seen != 1;) {
#pragma omp atomic read
      seen = data[BYTES - 1];
    }
#pragma omp target update to(data[:BYTES]) nowait
  }
}

int main(int count, char **arguments) {
  assert(count == 2 && omp_get_num_devices() > 0);
  char *data = strcmp(arguments[1], "pinned") ? malloc(BYTES) : llvm_omp_target_alloc_host(BYTES, 0);
  memset(data, 7, BYTES);
#pragma omp target data map(tofrom : data[:BYTES])
  if (!strcmp(arguments[1], "overlapped")) {
    overlap(data);
  } else {
#pragma omp target update to(data[:BYTES])
    memset(data, 0, BYTES);
  }
  assert(data[0] == 7 && data[BYTES - 2] == 7);
}

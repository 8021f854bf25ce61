// An exit handler that was registered before any device was used. CUDA has shut down by then:
// releasing data still works there, and a region fails with the remedy.
// TARGETS: host sm_90 gfx90a
// ARGS: release
// ARGS: region-with-remedy
// ARGS[host]: region
// ARGS[gfx90a]: region
// STDOUT: ^cleaned up$
#include <omp.h>
#include <string.h>

#include "check.h"

static int data[1 << 18], runs_region;
static void *scratch;

static void clean_up(void) {
  if (runs_region) {
#pragma omp target map(always, from : data[0 : 1])
    data[0]++;
    CHECK(data[0] == 42);
  }
#pragma omp target exit data map(delete : data)
  omp_target_free(scratch, 0);
  CHECK(!omp_target_is_present(data, 0));
  puts("cleaned up");
}

int main(int argc, char **argv) {
  runs_region = strstr(argv[1], "region") != NULL;
  if (strstr(argv[1], "remedy"))
    omp_get_num_devices();
  atexit(clean_up);
  need_separate_memory();
  scratch = omp_target_alloc(64, 0);
  data[0] = 41;
#pragma omp target enter data map(to : data)
}

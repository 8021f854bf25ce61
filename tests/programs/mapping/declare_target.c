// Variables and functions that the device has from the start (OpenMP 5.2, 7.8).
// FINDS: (stale-on-device|overwritten-by-copy).*'resident'
#include <omp.h>

#include "check.h"

int resident[2] = {1, 2}, linked[4] = {3}, *pointer;
#pragma omp declare target enter(resident, pointer) link(linked)

int which_side(void) { return resident[0]; }
#pragma omp declare target enter(which_side) indirect

#pragma omp begin declare target
static int read_all(void) { return resident[1] + linked[0] + pointer[1]; }
#pragma omp end declare target

int main(void) {
  need_separate_memory();
  const int device = omp_get_default_device();
  int seen = 0, values[2] = {0, 40};
  pointer = values;
  resident[1] = -1;
  CHECK(omp_target_is_present(resident, device) && !omp_target_is_present(linked, device));
  for (int round = 0; round < 2; round++) {
#pragma omp target map(from : seen) map(tofrom : resident, linked, pointer[0 : 2])
    seen = read_all(), linked[0]++;
    CHECK(seen == 45 + round && resident[1] == -1 && pointer == values);
  }
#pragma omp target exit data map(delete : resident)
#pragma omp target update from(resident)
  CHECK(resident[1] == 2 && linked[0] == 5 && !omp_target_is_present(linked, device));

  resident[0] = -1;
  int (*function)(void) = which_side;
#pragma omp target map(from : seen)
  seen = function();
  CHECK(seen == 1);
}

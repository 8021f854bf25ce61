// The host cannot read through a device pointer.
// EXCLUDE[apu]: there it can
#include "check.h"
#include <omp.h>
#include <signal.h>

static void faulted(int number) { _Exit(0); }

int main(void) {
  volatile int *device = omp_target_alloc(sizeof(int), omp_get_default_device());
  CHECK(device != NULL);
  signal(SIGSEGV, faulted);
  signal(SIGBUS, faulted);
  return 1 + (*device != 0);
}

// The clause should be is_device_ptr. The program ends with a message, not with a bare SIGSEGV.
// TARGETS: sm_90 gfx90a
// ARGS: to
// ARGS: from
// ARGS: routine
// FAILS-WITH: cannot copy ('buffer\[:25\]' \()?200 bytes.*that is memory of device 0(?s).*is_device_ptr
// ENV[apu]: HSA_XNACK=0
#include <omp.h>

int main(int argc, char **argv) {
  double *buffer = omp_target_alloc(200, 0), *other = omp_target_alloc(200, 0);
  if (argv[1][0] == 't') {
#pragma omp target map(to : buffer[:25])
    buffer[0] = 1;
  } else if (argv[1][0] == 'f') {
#pragma omp target map(from : buffer[:25])
    buffer[0] = 1;
  } else {
    return omp_target_memcpy(other, buffer, 200, 0, 0, 0, omp_get_initial_device()) != 0;
  }
}

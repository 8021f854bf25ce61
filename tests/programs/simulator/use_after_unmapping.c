// A device pointer is dead once its mapping has ended.
// FAILS-WITH: 8 bytes into 'data' \(64 bytes\), which was unmapped or freed
// STDERR: use_after_unmapping.c:11
#include <omp.h>
int main(void) {
  int data[16] = {0}, *stale;
#pragma omp target data map(data)
  stale = omp_get_mapped_ptr(data, omp_get_default_device());
#pragma omp target is_device_ptr(stale)
  {
    stale[2] = 1;
  }
}

// A kernel cannot read host memory that was not mapped.
// RUNTIMES: ours upstream
// FAILS-WITH: host memory that is not mapped to the device
// STDERR: unmapped_pointer.c:14
#include <stdlib.h>

int main(void) {
  struct {
    int *values, sum;
  } list = {calloc(4, sizeof(int)), 0};
  // This maps the pointer, but not what it points to.
#pragma omp target map(list)
  {
    list.sum = list.values[2];
  }
}

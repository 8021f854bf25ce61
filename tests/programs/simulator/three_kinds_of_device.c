// One binary uses an NVIDIA GPU, an AMD GPU and a host device, and moves data between them.
// TARGETS: sm_90,gfx90a,host
#include "check.h"
#include <omp.h>

enum { N = 300 };
enum Kind { HOST = 1, NVIDIA = 10, AMD = 100 };

#if defined(__NVPTX__)
#define KIND NVIDIA
#elif defined(__AMDGCN__)
#define KIND AMD
#else
#define KIND HOST
#endif

int main(void) {
  int values[N] = {0}, *previous = values, previous_device = omp_get_initial_device(), used = 0;
  for (int device = 0; device < omp_get_num_devices(); device++) {
    int kind = 0, probe = 1;
#pragma omp target device(device) map(from : kind) map(to : probe)
    kind = KIND, probe = 2;
    CHECK(host_value(&probe) == 1);
    if (used / kind % 10)
      continue;
    used += kind;

    int *buffer = omp_target_alloc(sizeof values, device);
    CHECK(!omp_target_memcpy(buffer, previous, sizeof values, 0, 0, device, previous_device));
#pragma omp target teams distribute parallel for device(device) is_device_ptr(buffer)
    for (int i = 0; i < N; i++)
      buffer[i] += KIND * i;
    previous = buffer, previous_device = device;
  }
  CHECK(used == HOST + NVIDIA + AMD);
  CHECK(!omp_target_memcpy(values, previous, sizeof values, 0, 0, omp_get_initial_device(),
                           previous_device));
  for (int i = 0; i < N; i++)
    CHECK(values[i] == used * i);
}

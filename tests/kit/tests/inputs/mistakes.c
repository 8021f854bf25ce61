// Makes the mistake that its argument names.
#include <omp.h>
#include <stdio.h>
#include <string.h>

int llvmLaunchKernel(void), __tgt_activate_record_replay(void);
void ompx_dump_mapping_tables(void);

int main(int argc, char **argv) {
  int grid[64] = {0}, length = -4, *nothing = NULL;
  printf("printed before\n");
#pragma omp target enter data map(to : grid[0 : 8])
  if (!strcmp(argv[1], "extend")) {
#pragma omp target enter data map(to : grid[4 : 8])
  } else if (!strcmp(argv[1], "update")) {
#pragma omp target update to(present : grid[32 : 8])
  } else if (!strcmp(argv[1], "negative")) {
#pragma omp target enter data map(to : grid[32 : length])
  } else if (!strcmp(argv[1], "null")) {
#pragma omp target enter data map(to : nothing[0 : 8])
  } else if (!strcmp(argv[1], "invalid")) {
    omp_target_alloc(8, omp_invalid_device);
  } else if (!strcmp(argv[1], "free")) {
    void *memory = omp_target_alloc(8, 0);
    omp_target_free(memory, 0);
    omp_target_free(memory, 0);
  } else if (!strcmp(argv[1], "cuda")) {
    llvmLaunchKernel();
  } else if (!strcmp(argv[1], "replay")) {
    return __tgt_activate_record_replay() != -1;
  } else if (!strcmp(argv[1], "dump")) {
    ompx_dump_mapping_tables();
  }
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  printf("%d devices, ran on the %s\n", omp_get_num_devices(), on_host ? "host" : "device");
}

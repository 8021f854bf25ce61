// The tables name each variable and its declaration, among the program's own
// output. FLAGS: -g STDOUT: ^before$ STDOUT: ^1 mapping on device 0 STDOUT: ^
// grid\[2:8\]: 64 bytes, .*, count 1, held 0, declared at .*dump_tables.c:12:
// STDOUT: ^after$
#include <stdio.h>

void ompx_dump_mapping_tables(void);

int main(void) {
  double grid[16];
#pragma omp target data map(alloc : grid[2 : 8])
  {
    puts("before");
    ompx_dump_mapping_tables();
    puts("after");
  }
}

// An image with variables but no code has no PTX in its cubin, and still loads.
#include "check.h"
#include <omp.h>

#pragma omp begin declare target
int table[3] = {1, 2, 3}, zeros[2], *second = &table[1];
#pragma omp end declare target

int main(void) {
  table[1] = zeros[1] = 9;
#pragma omp target update from(table, zeros, second)
  CHECK(table[1] == 2 && zeros[1] == 0);
  CHECK(second != &table[1] && second == omp_get_mapped_ptr(&table[1], 0));
}

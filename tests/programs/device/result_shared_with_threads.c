// A returned structure reaches the threads of a callee's region, or else the kernel says why not.
// COMPILERS: 22
// SEEDS: 1
// OPT: O0
// FAILS-WITH[gfx90a 22]: cannot put a function's result straight into an object
#include "check.h"

typedef struct {
  long cells[32];
} Row;

static Row counting(void) {
  Row row;
  for (int i = 0; i < 32; i++)
    row.cells[i] = i;
  return row;
}

static long sum_of(const Row *row) {
  long sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < 32; i++)
    sum += row->cells[i];
  return sum;
}

int main(void) {
  need_separate_memory();
  long sum = 0;
#pragma omp target map(sum)
  {
    Row row = counting();
    sum = sum_of(&row);
  }
  CHECK(sum == 31 * 16);
}

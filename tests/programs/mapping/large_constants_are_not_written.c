// A constant that a region maps `tofrom`, as it does with no clause, is never written to, whatever
// its size, and a variable of the same size is. The larger of each pair is too large for staging.
#include "check.h"

static const double table[20000] = {1, 2, 3}, atlas[300000] = {4, 5, 6};
static double cells[20000], grid[300000];

int main(int argc, char **argv) {
  need_separate_memory();
#pragma omp target
  cells[19999] = table[argc];
#pragma omp target
  grid[299999] = atlas[argc] + table[argc];
  CHECK(cells[19999] == 2 && grid[299999] == 7);

  const double *rows = atlas;
#pragma omp target data map(table)
#pragma omp target map(rows[0 : 300000], grid)
  grid[299999] = rows[argc] * table[argc];
#pragma omp target map(rows[0 : 3], cells)
  cells[19999] = rows[argc];
  CHECK(cells[19999] == 5 && grid[299999] == 10);
}

// A structure that a function returns arrives in a variable whose address is taken. On the heap it
// arrives too, or else the kernel says that it cannot.
// COMPILERS: 22
// SEEDS: 1
// FAILS-WITH[gfx90a 22]: cannot put a function's result straight into an object that is on the heap
// STDERR: ^the variable is right$
#include "check.h"

struct Row {
  long cells[40];
};

[[gnu::noinline]] static Row counting_from(long first) {
  Row row;
  for (long &cell : row.cells)
    cell = first++;
  return row;
}

static Row *volatile latest;
#pragma omp declare target enter(latest)

static long in_variable(int first) {
  Row row = counting_from(first);
  latest = &row;
  return row.cells[39];
}

int main() {
  need_separate_memory();
  long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 70; i++)
    sum += in_variable(i) - i;
  CHECK(sum == 70 * 39);
  fputs("the variable is right\n", stderr);
#pragma omp target map(sum)
  {
    latest = new Row(counting_from(1));
    sum = latest->cells[39];
  }
  CHECK(sum == 40);
}

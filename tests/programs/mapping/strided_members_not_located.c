// Where the compiler does not say which elements a section has, no others are copied instead.
// TARGETS: host
// ARGS[22]: two-sections
// ARGS[22]: between-members
// ARGS[19]: alone
// REPEAT[19]: 20
// FAILS-WITH[22]: strided section .*block\.line.*'target update' of its own
// FAILS-WITH[19]: strided section .*block\.grid.*before clang 22
#include "check.h"

static struct { int first, line[12], grid[4][6], last; } block;

int main(int argc, char **argv) {
  need_separate_memory();
#pragma omp target data map(block)
  if (argv[1][0] == 't') {
#pragma omp target update from(block.line[1 : 3 : 2], block.grid[1 : 2][1 : 2])
  } else if (argv[1][0] == 'b') {
#pragma omp target update from(block.first, block.line[1 : 3 : 2], block.last)
  } else {
#pragma omp target update from(block.grid[1 : 2][1 : 2])
  }
}

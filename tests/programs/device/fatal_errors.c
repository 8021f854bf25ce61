// What the device runtime cannot go on from ends the program with the reason.
// COMPILERS: 22
// OPT: O2
// SEEDS: 1
// ARGS: directive
// ARGS: abort
// ARGS: heap
// FAILS-WITH: (?s)case (directive.*told to stop|abort.*abort was called|heap.*LIBOMPTARGET_HEAP_SIZE)
// NEVER-PRINTS: survived
#include "device.h"

static char through_shared_array(char value, long length) {
  char shared[length];
#pragma omp parallel num_threads(1)
  shared[0] = value;
  return shared[0];
}

int main(int count, char **arguments) {
  need_separate_memory();
  fprintf(stderr, "case %s\n", arguments[1]);
  char which = arguments[1][0];
  long length = which == 'h' ? 1L << 32 : 1;
#pragma omp target
  {
    if (through_shared_array(which, length) == 'a')
      abort();
#pragma omp error at(execution) severity(fatal) message("told to stop")
  }
  puts("survived");
}

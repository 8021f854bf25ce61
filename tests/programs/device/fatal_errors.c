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

static void fill_the_heap(void) {
  for (size_t size = 1 << 23; size > 0; size /= 2)
    for (void *volatile block = &failed_line; block;)
      block = malloc(size);
}

int main(int count, char **arguments) {
  need_separate_memory();
  fprintf(stderr, "case %s\n", arguments[1]);
  char which = arguments[1][0];
#pragma omp target
  {
    if (which == 'h')
      fill_the_heap();
#pragma omp task
    if (which == 'a')
      abort();
#pragma omp error at(execution) severity(fatal) message("told to stop")
  }
  puts("survived");
}

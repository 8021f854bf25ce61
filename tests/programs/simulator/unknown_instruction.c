// An instruction that the simulator lacks is named, but only if it runs.
// STDOUT: the other kernel ran
// FAILS-WITH: does not know the instruction pmevent
#include <stdio.h>

#pragma omp begin declare variant match(device = {kind(gpu)})
static void signal_event(void) { __asm__ volatile("pmevent 1;"); }
#pragma omp end declare variant
static void signal_event(void) {}

int main(void) {
#pragma omp target
  printf("the %s kernel ran\n", "other");
#pragma omp target
  signal_event();
}

// An instruction that the simulator lacks is named, but only if it runs.
// STDOUT: the other kernel ran
// FAILS-WITH[sm_90]: does not know the instruction pmevent
// FAILS-WITH[gfx90a]: does not know the instruction s_ttracedata
#include <stdio.h>

#pragma omp begin declare variant match(device = {kind(gpu)})
#ifdef __AMDGCN__
static void signal_event(void) { __asm__ volatile("s_ttracedata"); }
#else
static void signal_event(void) { __asm__ volatile("pmevent 1;"); }
#endif
#pragma omp end declare variant
static void signal_event(void) {}

int main(void) {
#pragma omp target
  printf("the %s kernel ran\n", "other");
#pragma omp target
  signal_event();
}

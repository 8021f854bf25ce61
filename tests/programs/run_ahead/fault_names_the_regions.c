// A fault is reported by a later construct, by a routine, or at exit.
// BUNDLE: no
// ARGS: update
// ARGS: exit
// ARGS: routine
// SEEDS: 1
// ENV: OMPTARGET_SIM_SCHEDULE=deferred
// ENV[apu]: HSA_XNACK=0
// FAILS-WITH: in flight:\n.*regions.c:16.*main_l16\n.*regions.c:18.*main_l18\n.*OMPTARGET_RUN_AHEAD=off
#include <omp.h>

int main(int count, char **arguments) {
  int data[4] = {0};
#pragma omp target enter data map(to : data)
  for (int step = 0; step < 3; step++) {
#pragma omp target
    data[0]++;
#pragma omp target
    if (data[0] == 2)
      __builtin_trap();
  }
  if (arguments[1][0] == 'u') {
#pragma omp target update from(data)
  } else if (arguments[1][0] == 'r') {
    omp_get_mapped_ptr(data, 0);
  }
}

// A wait for an event that nothing can fulfil ends the program with the reason.
// COMPILERS: 22
// OPT: O2
// SEEDS: 1
// BUNDLE: no
// ARGS: taskwait
// ARGS: dependence
// ARGS: end
// ARGS[sm_90]: parallel
// FAILS-WITH: (?s)case ([tde].*no other thread can fulfil it|parallel.*has waited 10 seconds)
// NEVER-PRINTS: survived
#include "device.h"

int main(int count, char **arguments) {
  need_separate_memory();
  fprintf(stderr, "case %s\n", arguments[1]);
  char which = arguments[1][0];
#pragma omp target parallel num_threads(which == 'p' ? 2 : 1)
#pragma omp masked
  {
    omp_event_handle_t event;
#pragma omp task detach(event) depend(out : failed_line)
    {}
    if (which == 'd') {
#pragma omp task depend(in : failed_line)
      puts("survived");
    } else if (which != 'e') {
#pragma omp taskwait
      puts("survived");
    }
  }
  puts("survived");
}

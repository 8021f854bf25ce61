// A failed assertion ends the program with its text and its place.
// OPT: O2
// SEEDS: 1
// FAILS-WITH: failed_assertion\.c:15: .*Assertion .i != 77. failed
// NEVER-PRINTS: survived
#include <assert.h>

#include "check.h"

int main(void) {
  need_separate_memory();
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 100; i++) {
    assert(i < 100);
    assert(i != 77);
  }
  puts("survived");
}

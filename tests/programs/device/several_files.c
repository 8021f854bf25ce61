// All files of a program share one device runtime, and can call the math library and each other.
// SOURCES: orphaned.c
// STATIC-LIB: archived.c
// FLAGS: -lm
// SEEDS: 1
#include <complex.h>
#include <math.h>

#include "device.h"

#pragma omp begin declare target
int team_size_elsewhere(void);
void fill_in_parallel(int *threads, int count);
int archived_scale(int value);
extern int archived_factor;

extern void *__llvm_omp_indirect_call_lookup(void *function);
#pragma omp end declare target
int archived_sum(int count);

// The host has no such routine, and never runs the region.
#pragma omp begin declare variant match(device = {kind(host)})
void *__llvm_omp_indirect_call_lookup(void *function) { return function; }
#pragma omp end declare variant

int twice(int value) { return 2 * value; }
int negated(int value) { return -value; }
#pragma omp declare target enter(twice, negated) indirect

static void across_files(void) {
  int threads[45];
#pragma omp target parallel num_threads(45)
  EXPECT(team_size_elsewhere() == 45 && archived_scale(2) == 6);
#pragma omp target
  {
    fill_in_parallel(threads, 45);
    archived_factor = 5;
  }
  for (int i = 0; i < 45; i++)
    CHECK(threads[i] == i);
  CHECK(archived_sum(100) == 5 * 4950);
}

// The compiler does not translate a host function's address, so the program asks for it.
static void function_pointers(void) {
  unsigned long from_host[] = {(unsigned long)twice, (unsigned long)negated};
#pragma omp target parallel for num_threads(2)
  for (int i = 0; i < 2; i++) {
    int (*own)(int) = i ? negated : twice;
    int (*translated)(int) = (int (*)(int))__llvm_omp_indirect_call_lookup((void *)from_host[i]);
    EXPECT(own(4) == (i ? -4 : 8) && translated(4) == own(4));
  }
}

#define FUNCTIONS(x)                                                                               \
  {sin(x),                                                                                         \
   cos(x),                                                                                         \
   tan(x),                                                                                         \
   exp(x),                                                                                         \
   log(x),                                                                                         \
   pow(x, 2.5),                                                                                    \
   sqrt(x),                                                                                        \
   atan2(x, 2),                                                                                    \
   tanh(x),                                                                                        \
   erf(x),                                                                                         \
   cbrt(x),                                                                                        \
   fmod(x, 1),                                                                                     \
   sinf(x),                                                                                        \
   expf(x),                                                                                        \
   powf(x, 1.5),                                                                                   \
   logf(x),                                                                                        \
   creal((x + 2 * I) / (1 - x * I))}

static void math(void) {
  enum { POINTS = 8, COUNT = 17, FIRST_FLOAT = 12 };
  double results[POINTS][COUNT];
#pragma omp target teams distribute parallel for
  for (int p = 0; p < POINTS; p++) {
    double x = 0.3 + 1.7 * p, values[] = FUNCTIONS(x);
    for (int f = 0; f < COUNT; f++)
      results[p][f] = values[f];
  }
  for (int p = 0; p < POINTS; p++) {
    double x = 0.3 + 1.7 * p, values[] = FUNCTIONS(x);
    for (int f = 0; f < COUNT; f++)
      CHECK(fabs(results[p][f] - values[f]) <=
            (f < FIRST_FLOAT ? 1e-12 : 1e-5) * (1 + fabs(values[f])));
  }
}

int main(void) {
  need_separate_memory();
  RUN(across_files());
  RUN(function_pointers());
  RUN(math());
}

// The vendor's math functions agree with the host's, to the accuracy that CUDA documents.
// ROCm 6.3's tgammaf adds 3 to the magnitude of any negative argument, which rounds it, and makes
// an intermediate overflow from about -31.5 down. So on AMD it gets only magnitudes.
// FLAGS: -lm
// FLAGS[sm_90]: -DGAMMA_ARGUMENT=x
// FLAGS[gfx90a]: "-DGAMMA_ARGUMENT=fabs(x)"
#define _GNU_SOURCE
#include "check.h"
#include <math.h>

enum { COUNT = 512 };

// Each function, with the error in units of the last place that the comparison allows.
#define FUNCTIONS(F)                                                                            \
  F(sqrt, 0, (x)) F(floor, 0, (x)) F(ceil, 0, (x)) F(trunc, 0, (x)) F(round, 0, (x))            \
  F(rint, 0, (x)) F(logb, 0, (x)) F(fabs, 0, (x)) F(fmod, 0, (x, y)) F(remainder, 0, (x, y))    \
  F(fma, 0, (x, y, x)) F(fdim, 0, (x, y)) F(copysign, 0, (x, y)) F(nextafter, 0, (x, y))        \
  F(fmin, 0, (x, y)) F(fmax, 0, (x, y)) F(ldexp, 0, (x, i % 90 - 45)) F(sin, 3, (x))            \
  F(cos, 3, (x)) F(tan, 5, (x)) F(asin, 3, (x)) F(acos, 3, (x)) F(atan, 3, (x))                 \
  F(atan2, 4, (x, y)) F(sinh, 4, (x)) F(cosh, 3, (x)) F(tanh, 3, (x)) F(asinh, 4, (x))          \
  F(acosh, 5, (x)) F(atanh, 4, (x)) F(exp, 3, (x)) F(exp2, 3, (x)) F(exp10, 3, (x))             \
  F(expm1, 2, (x)) F(log, 2, (x)) F(log2, 2, (x)) F(log10, 3, (x)) F(log1p, 2, (x))             \
  F(pow, 5, (x, y)) F(cbrt, 3, (x)) F(hypot, 4, (x, y)) F(erf, 3, (x)) F(erfc, 6, (x))          \
  F(tgamma, 12, (GAMMA_ARGUMENT)) F(lgamma, 7, (fabs(x) + 3))

static int failures;

#define COMPARE(type, name, ulps, arguments, step)                                        \
  {                                                                                       \
    type results[COUNT];                                                                  \
    _Pragma("omp target teams distribute parallel for map(to : inputs) map(from : results)") \
    for (int i = 0; i < COUNT; i++) {                                                     \
      type x = inputs[i], y = inputs[(7 * i + 3) % COUNT];                                \
      results[i] = name arguments;                                                        \
    }                                                                                     \
    for (int i = 0; i < COUNT; i++) {                                                     \
      type x = inputs[i], y = inputs[(7 * i + 3) % COUNT];                                \
      type wanted = name arguments, got = results[i];                                     \
      type ulp = fabs(wanted - step(wanted, 0)) + step(0, 1);                             \
      if (got != wanted && !(isnan(got) && isnan(wanted)) &&                              \
          !(isfinite(wanted) && fabs(got - wanted) <= ulps * ulp))                        \
        failures++, printf(#name "(%a, %a) = %a, not %a\n", x, y, got, wanted);           \
    }                                                                                     \
  }
#define COMPARE_BOTH(name, ulps, arguments)         \
  COMPARE(double, name, ulps, arguments, nextafter) \
  COMPARE(float, name##f, ulps, arguments, nextafterf)

int main(void) {
  need_separate_memory();
  // The large values take the slow path of argument reduction, which multiplies with carries.
  double inputs[COUNT] = {0, -0.0, 1, -1, 0.5, 2.5, INFINITY, -INFINITY, NAN, 1e-310, 1e-41, 1e22, 1e300};
  srand48(1);
  for (int i = 13; i < COUNT; i++)
    inputs[i] = ldexp(2 * drand48() - 1, lrand48() % (i % 4 ? 8 : 80) - (i % 4 ? 2 : 40));
  FUNCTIONS(COMPARE_BOTH)
  CHECK(failures == 0);
}

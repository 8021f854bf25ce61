// Division and the functions of complex numbers. Each number arrives as its two parts.

#include "helper.h"
#include "power.h"

namespace complex {

#if defined(__NVPTX__)
#define OF_VENDOR(name) asm("__nv_" #name)
#else
#define OF_VENDOR(name) asm("__ocml_" #name "_f64")
#endif
double asinh(double) OF_VENDOR(asinh), atan2(double, double) OF_VENDOR(atan2);
double cos(double) OF_VENDOR(cos), cosh(double) OF_VENDOR(cosh);
double exp(double) OF_VENDOR(exp), hypot(double, double) OF_VENDOR(hypot);
double log(double) OF_VENDOR(log), log1p(double) OF_VENDOR(log1p);
double sin(double) OF_VENDOR(sin), sinh(double) OF_VENDOR(sinh);
inline double sqrt(double x) { return __builtin_elementwise_sqrt(x); }
inline float hypotf(float x, float y) { return hypot(x, y); }
inline float atan2f(float y, float x) { return atan2(y, x); }

#include "../../include/bits/omptarget_complex.h"

} // namespace complex

HELPER(double, complex_abs)(double x, double y) { return complex::hypot(x, y); }

HELPER(_Complex double, complex_div)(double x, double y, double u, double v) {
  return __builtin_complex(x, y) / __builtin_complex(u, v);
}

HELPER(_Complex double, complex_pow)(double x, double y, double u, double v) {
  return complex::cpow(__builtin_complex(x, y), __builtin_complex(u, v));
}

HELPER(_Complex double, complex_powi)(double x, double y, i64 exponent) {
  return integerPower(__builtin_complex(x, y), exponent);
}

#define DEFINE_FUNCTION(name)                                                                      \
  extern "C" _Complex double __omptarget_rs_fortran_complex_##name(double x, double y) {           \
    return complex::c##name(__builtin_complex(x, y));                                              \
  }
#define DEFINE_WITH_HYPERBOLIC(name) DEFINE_FUNCTION(name) DEFINE_FUNCTION(name##h)
DEFINE_FUNCTION(exp)
DEFINE_FUNCTION(log)
DEFINE_FUNCTION(sqrt)
DEFINE_WITH_HYPERBOLIC(sin)
DEFINE_WITH_HYPERBOLIC(cos)
DEFINE_WITH_HYPERBOLIC(tan)
DEFINE_WITH_HYPERBOLIC(asin)
DEFINE_WITH_HYPERBOLIC(acos)
DEFINE_WITH_HYPERBOLIC(atan)

// Numeric intrinsics that flang does not write inline.

#include "descriptor.h"
#include "real_model.h"
#include "remainder.h"

namespace fortran {

/// `x` times two to the power of `exponent`, rounded once.
inline double scaled(double x, i64 exponent) {
  auto power = [](i64 n) { return __builtin_bit_cast(double, u64(n + 1023) << 52); };
  exponent = min<i64>(max<i64>(exponent, -2200), 2200);
  for (; exponent > 1000; exponent -= 1000)
    x *= power(1000);
  // Steps that leave the digits whole, for as long as the result has any.
  for (; exponent < -1022; exponent += 969)
    x *= power(-969);
  return x * power(exponent);
}

template <class Real> static Real modulo(Real x, Real y, bool hasSignOfDivisor) {
  if (y == 0)
    fail("`mod` or `modulo`: the divisor is zero");
  Real left = remainder(x, y);
  return hasSignOfDivisor && left != 0 && (left < 0) != (y < 0) ? left + y : left;
}

template <class Real> static int exponentOf(Real x) {
  return __builtin_isfinite(x) ? Parts(x).modelExponent() : __INT32_MAX__;
}

template <class Real> static Real withExponent(Real x, i64 exponent) {
  return __builtin_isfinite(x) ? scaled(x, max<i64>(exponent, -9999) - exponentOf(x)) : x - x;
}

template <class Real> static Real spacingOf(Real x) {
  constexpr int ofTiny = Parts<Real>::leastExponent + Parts<Real>::digits - 1;
  if (!__builtin_isfinite(x))
    return x - x;
  return scaled(1, x == 0 ? ofTiny : max(exponentOf(x) - Parts<Real>::digits, ofTiny));
}

#define DEFINE_FOR_REAL(kind, Real)                                                                \
  ENTRY(Real, ModReal##kind)(Real x, Real y, PLACE) { return modulo(x, y, false); }                \
  ENTRY(Real, ModuloReal##kind)(Real x, Real y, PLACE) { return modulo(x, y, true); }              \
  ENTRY(i32, Exponent##kind##_4)(Real x) { return exponentOf(x); }                                 \
  ENTRY(i64, Exponent##kind##_8)(Real x) { return exponentOf(x); }                                 \
  ENTRY(Real, Fraction##kind)(Real x) { return withExponent(x, 0); }                               \
  ENTRY(Real, SetExponent##kind)(Real x, i64 exponent) { return withExponent(x, exponent); }       \
  ENTRY(Real, Scale##kind)(Real x, i64 exponent) { return scaled(x, exponent); }                   \
  ENTRY(Real, Spacing##kind)(Real x) { return spacingOf(x); }                                      \
  ENTRY(Real, RRSpacing##kind)(Real x) {                                                           \
    return __builtin_fabs(withExponent(x, Parts<Real>::digits));                                   \
  }
DEFINE_FOR_REAL(4, float)
DEFINE_FOR_REAL(8, double)

// `nearest` and its kin signal exceptions. A GPU has no flags for them, and reading those is
// refused.
ENTRY(u32, MapException)(u32 exceptions) { return exceptions; }
ENTRY(void, feraiseexcept)(u32) {}

} // namespace fortran

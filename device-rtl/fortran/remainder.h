// C's fmod, which is exact, with no need of a vendor's library.
#pragma once

#include "../gpu/basics.h"

namespace fortran {

inline double remainder(double x, double y) {
  double left = __builtin_fabs(x), divisor = __builtin_fabs(y);
  if (!(left < __builtin_inf() && divisor > 0))
    return __builtin_nan("");
  while (left >= divisor) {
    // A multiple of the divisor so near that the quotient is a whole number in a double.
    double step = divisor;
    while (left >= step * 0x1p50)
      step *= 0x1p25;
    // Rounding may make the quotient one too large. Both operations are exact.
    left = __builtin_fma(-__builtin_trunc(left / step), step, left);
    if (left < 0)
      left += step;
  }
  return __builtin_copysign(left, x);
}

} // namespace fortran
